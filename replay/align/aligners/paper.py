"""The paper's run: cluster starts, an opening assignment, and a chain of Wasserstein-Procrustes steps."""

import numpy as np

from replay.align.aligners import Aligner, Given, Rebuilt
from replay.align.certificates import polar
from replay.align.chains import Run, Space
from replay.align.rows import Matrix, Prepared, in_blocks
from replay.draws import shuffle
from replay.shapes import require
from replay.vectors import blocks


class Paper:
    def __init__(self, given: Given, is_cut: bool) -> None:
        self.solver, self.witnesses = given.solver, given.witnesses
        self.size, clusters = min(self.solver["batch"], len(given.x), len(given.y)), self.solver["clusters"]
        expected = f"a batch of at least {clusters} rows, one for each cluster"
        require(self.size >= clusters, "rows", self.witnesses.where("batch"), expected, self.size)
        known = [pairs[:] for pairs in given.known]
        self.space = Space([given.x[:], given.y[:]], known, given.seed, given.witnesses)
        self.is_cut, self.limit = is_cut, self.size if is_cut else self.solver["batch"]  # b*; `size` is B.

    def run(self) -> Run:
        space, restarts, clusters = self.space, self.solver["restarts"], self.solver["clusters"]
        starts = space.starts("restart", (restarts,), self.limit)
        matrices = (space.cluster_start(starts, (i,), clusters, weighted=False) for i in range(restarts))
        mean = sum(matrices, np.zeros_like(space.pull)) / restarts
        return self.refine("paper", self._opening(mean / max(float(np.linalg.norm(mean)), 1e-6)))

    def refine(self, name: str, mapping: Matrix) -> Run:
        """The chain (`step`, b*, R) from a map."""
        may_settle = max(map(len, self.space.rows)) <= self.limit
        witness = self.witnesses.chain(name, self.solver["steps"], self.space.sizes(self.limit), may_settle)
        return self.space.chain(witness, "step", self.limit, mapping)

    def gate(self, x: Prepared, y: Prepared) -> Run:
        product = sum((a.T @ d for a, d in in_blocks(x, y)), np.zeros_like(self.space.pull))
        return self.refine("gate", polar(product / len(x)))

    def _opening(self, mapping: Matrix) -> Matrix:
        """W_0 = polar(cross + P), over all the rows that the opening's blocks match under a map (a, b)."""
        space, (x, y) = self.space, self.space.rows
        count = min(len(x), len(y))
        witness = self.witnesses.assignments("opening", (count,), max(space.sizes(self.limit)))
        kept = count if self.is_cut else None
        x_order = shuffle(len(x), space.seed, "map/opening/x")[:kept]
        y_order = shuffle(len(y), space.seed, "map/opening/y")[:kept]
        target = space.pull.copy()
        for block in blocks(count, self.limit):
            whole = slice(block.start, block.start + self.limit)  # The longer side's last block runs past k.
            batches = [x[x_order[whole]], y[y_order[whole]]]
            target += space.assignment(witness[block], batches, mapping) * (min(map(len, batches)) / count)
        return space.polar(target)


def paper(given: Given) -> Rebuilt:
    method = Paper(given, is_cut="unequal_sides" in given.solver)
    run = method.run()
    return Rebuilt(run.mapping, {"objectives": {"paper": run.objective}, "chosen": "paper"}, method.gate)


ALIGNERS = {"paper": Aligner("blind", paper)}
