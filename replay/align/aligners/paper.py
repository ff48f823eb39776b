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
    def __init__(self, given: Given) -> None:
        self.solver, self.witnesses = given.solver, given.witnesses
        self.size, clusters = min(self.solver["batch"], len(given.x), len(given.y)), self.solver["clusters"]
        expected = f"a batch of at least {clusters} rows, one for each cluster"
        require(self.size >= clusters, "rows", self.witnesses.where("batch"), expected, self.size)
        self.space = Space([given.x[:], given.y[:]], given.known, given.seed, given.witnesses)

    def run(self) -> Run:
        space, restarts, clusters = self.space, self.solver["restarts"], self.solver["clusters"]
        labels = space.labels("restart", (restarts, self.size))
        starts = (
            space.cluster_start("restart", labels, (i,), clusters, weighted=False) for i in range(restarts)
        )
        mean = sum(starts, np.zeros_like(space.pull)) / restarts
        return self.refine("paper", self._opening(mean / max(float(np.linalg.norm(mean)), 1e-6)))

    def refine(self, name: str, mapping: Matrix) -> Run:
        """The chain (`step`, B, R) from a map."""
        may_settle = max(map(len, self.space.rows)) == self.size
        witness = self.witnesses.chain(name, self.solver["steps"], self.size, may_settle)
        return self.space.chain(witness, "step", mapping)

    def gate(self, x: Prepared, y: Prepared) -> Run:
        product = sum((a.T @ d for a, d in in_blocks(x, y)), np.zeros_like(self.space.pull))
        return self.refine("gate", polar(product / len(x)))

    def _opening(self, mapping: Matrix) -> Matrix:
        """W_0 = polar(cross + P), over all the rows that the opening's blocks match under a map (a, b)."""
        space, (x, y) = self.space, self.space.rows
        count = min(len(x), len(y))
        witness = self.witnesses.assignments("opening", (count,), self.size)
        x_order = shuffle(len(x), space.seed, "map/opening/x")
        y_order = shuffle(len(y), space.seed, "map/opening/y")
        target = space.pull.copy()
        for block in blocks(count, self.size):
            batches = [x[x_order[block]], y[y_order[block]]]
            target += space.assignment(witness[block], batches, mapping) * (len(batches[0]) / count)
        return space.polar(target)


def paper(given: Given) -> Rebuilt:
    method = Paper(given)
    run = method.run()
    return Rebuilt(run.mapping, {"objectives": {"paper": run.objective}, "chosen": "paper"}, method.gate)


ALIGNERS = {"paper": Aligner("blind", paper)}
