"""The better of the paper's run and a challenger, which races many trials on reduced rows."""

from dataclasses import replace

import numpy as np

from replay.align.agreement import OBJECTIVE_MARGIN
from replay.align.aligners import Aligner, Given, Rebuilt
from replay.align.aligners.paper import Paper
from replay.align.certificates import check_basis, polar
from replay.align.chains import Run, Starts
from replay.align.rows import MAPPED_FLOOR, Matrix, Prepared, in_blocks, unit
from replay.align.witnesses import Assignments
from replay.manifest import SIDES
from replay.shapes import require, require_keys


class Challenger:
    def __init__(self, paper: Paper) -> None:
        self.paper, self.witnesses, self.settings = paper, paper.witnesses, paper.solver["search"]
        rows, components = list(paper.space.rows), self.settings["components"]
        self.bases: list[Matrix | None] = [None, None]
        for index, side in enumerate(SIDES):
            if (width := rows[index].shape[1]) > components:
                self.bases[index] = basis = self.witnesses.read(
                    f"{side}-basis", "float64", (width, components)
                )
                where = self.witnesses.where(f"{side}-basis")
                rows[index] = unit(check_basis(rows[index], basis, where), MAPPED_FLOOR)
        self.reduced = replace(paper.space, rows=rows, known=self._reduce(paper.space.known))

    def run(self) -> Run:
        settings = self.settings
        starts = self.reduced.starts(
            "trial", (settings["trials"], settings["restarts"]), self._size(settings)
        )
        maps = {trial: self._trial(trial, starts) for trial in range(settings["trials"])}
        for number, entry in enumerate(settings["rounds"]):
            name, size = f"round{number}", self._size(entry)
            witness = self._round(name, entry, len(maps))
            runs = {t: self.reduced.chain(witness[i], name, size, maps[t]) for i, t in enumerate(maps)}
            maps = {trial: runs[trial].mapping for trial in self._kept(f"{name}-kept", runs, entry["keep"])}
        [winner] = maps.values()
        return self.paper.refine("challenger", self._lift(winner))

    def gate(self, x: Prepared, y: Prepared) -> Run:
        products = (a.T @ d for a, d in map(self._reduce, in_blocks(x, y)))
        mapping = polar(sum(products, np.zeros_like(self.reduced.pull)) / len(x))
        for number, entry in enumerate(self.settings["rounds"]):
            witness = self._round(f"gate-round{number}", entry)
            mapping = self.reduced.chain(witness, f"round{number}", self._size(entry), mapping).mapping
        return self.paper.refine("gate", self._lift(mapping))

    def _size(self, entry: dict[str, int]) -> int:
        return min(self.paper.size, entry["batch"])

    def _reduce(self, sides: list[Matrix]) -> list[Matrix]:
        """unit(v Q, 1e-2) for each row v of each side that has a basis Q."""
        both = zip(sides, self.bases, strict=True)
        return [rows if basis is None else unit(rows @ basis, MAPPED_FLOOR) for rows, basis in both]

    def _lift(self, mapping: Matrix) -> Matrix:
        """Qx w Qy', for a map w between the reduced rows."""
        x, y = self.bases
        mapping = mapping if x is None else x @ mapping
        return mapping if y is None else mapping @ y.T

    def _trial(self, trial: int, starts: Starts) -> Matrix:
        """polar(the mean of the matrices of the trial's starts + P)."""
        space, counts, restarts = self.reduced, self.settings["clusters"], self.settings["restarts"]
        count = min(starts.size, counts[trial % len(counts)])
        matrices = (space.cluster_start(starts, (trial, i), count, weighted=True) for i in range(restarts))
        return space.polar(sum(matrices, np.zeros_like(space.pull)) / restarts + space.pull)

    def _round(self, name: str, entry: dict[str, int], *trials: int) -> Assignments:
        size = self._size(entry)
        return self.witnesses.assignments(name, (*trials, entry["steps"] + 1, size), size)

    def _kept(self, name: str, runs: dict[int, Run], keep: int) -> list[int]:
        kept = self.witnesses.read(name, "integers", (min(keep, len(runs)),)).tolist()
        where, valid = self.witnesses.where(name), kept == sorted(runs.keys() & kept)
        require(valid, "kept", where, "trials that are still in, in increasing order", kept)
        worst = min(runs[trial].objective for trial in kept)
        better = [trial for trial, run in runs.items() if run.objective > worst + OBJECTIVE_MARGIN]
        dropped = sorted(set(better) - set(kept))
        require(not dropped, "kept", where, "no dropped trials that are better than a kept one", dropped)
        return kept


def search(given: Given) -> Rebuilt:
    paper = Paper(given, is_cut=True)
    challenger = Challenger(paper)
    runs = {"paper": paper.run(), "challenger": challenger.run()}
    objectives = {name: run.objective for name, run in runs.items()}
    where = given.witnesses.where("details")
    require_keys(given.details, ("objectives", "chosen"), where)
    best = [name for name in runs if max(objectives.values()) - objectives[name] <= OBJECTIVE_MARGIN]
    chosen = given.details["chosen"]
    require(chosen in best, "chosen", where, f"the best run, {' or '.join(map(repr, best))}", chosen)
    return Rebuilt(runs[chosen].mapping, {"objectives": objectives, "chosen": chosen}, challenger.gate)


ALIGNERS = {"search": Aligner("blind", search)}
