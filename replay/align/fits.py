"""A fit: the rows that its aligner's role gives it, and the map that is rebuilt from them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from replay.align.aligners import UNKNOWN, Given, Rebuilt
from replay.align.rows import Column, Indices, Matrix, Prepared, RowSets, in_blocks, members
from replay.align.settings import Experiment
from replay.align.witnesses import Witnesses
from replay.draws import shuffle
from replay.manifest import SIDES
from replay.record import Cell, Record

FOLDS = 5
Sides = dict[str, Prepared]


@dataclass
class Workspace:
    """What the fits of one cell share."""

    record: Record
    experiment: Experiment
    cell: Cell
    stored: dict[str, Matrix]
    sets: RowSets
    certified: Counter[str]
    _prepared: dict[tuple[str, str, int | None], Prepared] = field(default_factory=dict)

    def prepared(self, name: str, side: str, fold: int | None = None) -> Prepared:
        """A set's rows, less those of one fold, prepared by themselves."""
        if (name, side, fold) not in self._prepared:
            rows = self.sets.rows(name, side)
            if fold is not None:  # The scored pairs come first, and the known pairs are in no fold.
                rows = np.delete(rows, slice(fold, len(self.sets.rows("scored", side)), FOLDS))
            self._prepared[name, side, fold] = Prepared.by(self.stored[side], rows)
        return self._prepared[name, side, fold]


class Fit:
    def __init__(self, workspace: Workspace, name: str, prefix: str, details: Any) -> None:
        """`prefix` starts the names of its witnesses, and `details` are as reported."""
        self.workspace, self.name, self._details = workspace, name, details
        experiment, self.sets = workspace.experiment, workspace.sets
        self.settings, self.aligner = (
            experiment.fits[name],
            experiment.aligners.get(name),
        )  # None for a probe.
        self.witnesses = Witnesses(workspace.record, workspace.cell, prefix, workspace.certified)
        self.is_stored = bool(experiment.design) or name in experiment.blind
        told = self.settings.get("known") if name in experiment.blind else 0
        self.known = {side: rows[:told] for side, rows in self.sets.known.items()}  # Those that it gets.
        self.is_cross_fitted = self.sets.overlapping and not experiment.seeded[name]
        has_nulls = experiment.split and name in experiment.decision.get("controls", ())
        self.draw = experiment.decision["controls"].index(name) if has_nulls else 0
        self.classes: dict[str, Column] | None = (
            next(iter(self.sets.classes.values()), None)
            if self.aligner
            else self.sets.classes[self.settings["classes"]]
        )

    def sides(self, fold: int | None = None) -> Sides:
        """Its own rows, for the sides that it has."""
        settings = self.settings
        return {
            side: self.workspace.prepared(settings[side], side, fold) for side in SIDES if side in settings
        }

    def rebuild(self, draw: int, fold: int | None = None) -> Rebuilt:
        """A probe's map has p as one more row."""
        sides = self.sides(fold)
        if self.aligner is not UNKNOWN:
            self.witnesses.count("maps")
        if self.aligner is None:
            return Rebuilt(self._probe(*sides.values()))
        return self.aligner.rebuild(self._given(sides, draw))

    @cached_property
    def targets(self) -> dict[int, Indices]:
        """A probe's classes, as in the columns of T, and the places of each one's rows."""
        [(side, own)] = self.sides().items()
        return members(self.sets.classes[self.settings["classes"]][side].codes[own.rows])

    def _given(self, sides: Sides, draw: int) -> Given:
        seed, experiment = self.workspace.cell.seed, self.workspace.experiment
        rows: list[Prepared | Matrix] = list(sides.values())
        if self.name in experiment.blind:
            rows = [own.of(own.rows[shuffle(len(own), seed, f"map/{side}")]) for side, own in sides.items()]
        elif self.settings["shuffled"]:
            x, y = self._pairs_to_shuffle
            rows = [x, y.take(self._shuffled_partners(len(x), draw), axis=0)]
        known = [own.of(self.known[side]) for side, own in sides.items()]
        a, b = (len(own.mean) for own in sides.values())
        stream, solver = (seed, f"{self.sets.purpose}/random", draw), experiment.solver
        return Given(rows[0], rows[1], known, (a, b), seed, stream, solver, self.witnesses, self._details)

    @cached_property
    def _pairs_to_shuffle(self) -> list[Matrix]:
        return [own[: self.sets.most_shuffled] for own in self.sides().values()]

    def _shuffled_partners(self, count: int, draw: int) -> Indices:
        """For each pair, the next one of its group in a shuffled order."""
        order = shuffle(count, self.workspace.cell.seed, f"{self.sets.purpose}/shuffled", draw)
        partners = np.empty_like(order)
        for places in self.sets.groups["x"].among(self.sides()["x"].rows[order]).values():
            partners[order[places]] = np.roll(order[places], -1)
        return partners

    def _probe(self, own: Prepared) -> Matrix:
        """(R'R + I)^-1 R'(T - p) over p, for rows R (n, a). R'T sums each class's rows, so no T is made."""
        gram, sums = np.eye(len(own.mean)), np.zeros((len(own.mean), len(self.targets)))
        for column, places in enumerate(self.targets.values()):
            for [rows] in in_blocks(own.of(own.rows[places])):
                sums[:, column] += rows.sum(axis=0)
        for [rows] in in_blocks(own):
            gram += rows.T @ rows
        priors = (
            np.array([len(places) for places in self.targets.values()]) / len(own) * self.settings["priors"]
        )
        return np.vstack([np.linalg.solve(gram, sums - np.outer(sums.sum(axis=1), priors)), priors])
