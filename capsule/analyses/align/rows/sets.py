"""An experiment's row sets, as rows of the stored arrays, whether a split or a design made them."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from capsule.analyses.align.experiment import Experiment
from capsule.analyses.align.rows import split
from capsule.analyses.align.rows.population import Population
from capsule.analyses.align.rows.settings import TRAINING, UNPAIRED, HeldPart, SplitSettings
from capsule.solvers.arrays import Indices, numbered
from capsule.study.items import Array, Items
from capsule.study.manifest import SIDES, Side


class RowSets(ABC):
    STREAM: ClassVar[str]  # Names the controls' random numbers.
    MOST_SHUFFLED: ClassVar[int | None] = None

    paired = True
    known: Indices = split.NO_PAIRS  # What a blind fit is told.
    overlapping = False  # Nothing is held out: the scored pairs are the training pairs.

    @abstractmethod
    def rows(self, side: Side, name: str) -> Indices:
        """A set's rows of one side. If they are pairs, both sides have them in one order."""

    @abstractmethod
    def column(self, title: str, side: Side, name: str) -> list[str] | None:
        """The `id`, `class`, `group` or `source` of each of those rows, if they have one."""

    def partners(self, side: Side, queries: str, gallery: str) -> Indices | None:
        """For each query of this side, its partner's place in the other side's gallery."""
        if not self.paired:
            return None
        place = {name: row for row, name in enumerate(self.column("id", other(side), gallery) or ())}
        return np.array([place[name] for name in self.column("id", side, queries) or ()])

    def classes(self, side: Side, queries: str, gallery: str) -> tuple[Indices, Indices] | None:
        """Those of this side's queries and of the other side's gallery, numbered alike."""
        own, theirs = self.column("class", side, queries), self.column("class", other(side), gallery)
        if own is None or theirs is None:
            return None
        numbers, _ = numbered([*own, *theirs])
        return numbers[: len(own)], numbers[len(own) :]


def other(side: Side) -> Side:
    return "y" if side == "x" else "x"


class SplitSets(RowSets):
    STREAM = "map"
    MOST_SHUFFLED = 2_048  # The nulls only need to show what chance scores, and there are many of them.

    def __init__(
        self,
        settings: SplitSettings,
        items: Items,
        paired: bool,
        seed: int,
        arrays: tuple[Array, Array] | None,
    ) -> None:
        self._columns, self.paired = items.columns, paired
        counts, listed = (len(items.ids("x")), len(items.ids("y"))), isinstance(settings.pairs, str)
        known = _listed_pairs(items) if listed else split.NO_PAIRS
        if paired:
            held = settings.holdout
            holdout = (
                np.array(items.columns["x"]["part"]) == held.part if isinstance(held, HeldPart) else held
            )
            revealed = known if listed else int(settings.pairs)
            self.split = split.paired(
                *counts, np.column_stack(items.partners()), revealed, holdout, seed, arrays
            )
        else:
            self.split = split.unpaired(*counts, known)
        self.known, self.overlapping = self.split.known, self.split.overlapping

    def rows(self, side: Side, name: str) -> Indices:
        if name == UNPAIRED:
            return getattr(self.split, side)
        if not self.paired:
            return np.arange(len(self._columns[side]["id"]))
        return (self.split.training if name == TRAINING else self.split.scored)[:, SIDES.index(side)]

    def column(self, title: str, side: Side, name: str) -> list[str] | None:
        entries = self._columns[side].get(title)
        return entries and [entries[row] for row in self.rows(side, name).tolist()]


def _listed_pairs(items: Items) -> Indices:
    row_of = [
        {number: row for row, number in enumerate(items.columns[side]["pair"]) if number is not None}
        for side in SIDES
    ]
    return np.array([[rows[number] for rows in row_of] for number in range(len(row_of[0]))])


class DesignSets(RowSets):
    STREAM = "design"

    def __init__(self, experiment: Experiment, items: Items) -> None:
        assert experiment.design
        self.population = population = Population(items.tables["population"], experiment.design)
        self._stored = {side: np.array(population.union(experiment.sets_used(side))) for side in SIDES}

    def rows(self, side: Side, name: str) -> Indices:
        return np.searchsorted(self._stored[side], self.population.sets[name])

    def column(self, title: str, side: Side, name: str) -> list[str] | None:
        """`class verb` is the column of classes that is named `verb`, and `class` is the first."""
        population = self.population
        columns = {"id": population.ids, "group": population.groups, "source": population.sources}
        for key, classes in population.classes.items():
            columns.setdefault("class", classes)
            columns[f"class {key}"] = classes
        entries = columns.get(title)
        return entries and [entries[row] for row in population.sets[name]]


def row_sets(
    experiment: Experiment, items: Items, paired: bool, seed: int, arrays: tuple[Array, Array] | None = None
) -> RowSets:
    """Without the `arrays`, a split keeps the pairs that only repeat others."""
    if experiment.split:
        return SplitSets(experiment.split, items, paired, seed, arrays)
    return DesignSets(experiment, items)
