"""An experiment's row sets, as rows of the stored arrays, whether a split or a design made them."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from capsule.analyses.align.experiment import Experiment, Score
from capsule.analyses.align.rows import split
from capsule.analyses.align.rows.checks import FEWEST_WEIGHED_GROUPS
from capsule.analyses.align.rows.copies import PairCopies
from capsule.analyses.align.rows.population import Population
from capsule.analyses.align.rows.settings import TRAINING, UNPAIRED, HeldPart, SplitSettings
from capsule.draws import shuffle
from capsule.errors import InputError
from capsule.solvers.arrays import Indices, numbered
from capsule.study.items import Array, Items
from capsule.study.manifest import SIDES, Side


class RowSets(ABC):
    STREAM: ClassVar[str]  # Names the controls' random numbers.
    MOST_SHUFFLED: ClassVar[int | None] = None

    paired = True
    known: Indices = split.NO_PAIRS  # What a blind fit is told.
    overlapping = False  # Nothing is held out: the scored pairs are the training pairs.
    left_out: int | None = None  # True pairs, or a design's queries, that are copies and so take no part.

    @abstractmethod
    def rows(self, side: Side, name: str) -> Indices:
        """A set's rows of one side. If they are pairs, both sides have them in one order."""

    @abstractmethod
    def column(self, title: str, side: Side, name: str) -> list[str] | None:
        """The `id`, `class`, `group` or `source` of each of those rows, if they have one."""

    def asked(self, score: Score) -> Score:
        """The score, with only those of its queries that are scored."""
        return score

    def in_random_order(self, name: str) -> Indices:
        """A set's pairs, as (row of x, row of y)."""
        return np.column_stack([self.rows(side, name) for side in SIDES])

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
        copies: PairCopies | None,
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
            truth = np.column_stack(items.partners())
            self.split = made = split.paired(*counts, truth, revealed, holdout, seed, arrays, copies)
            self.left_out = len(truth) - len(made.training) - (0 if made.overlapping else len(made.scored))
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

    def __init__(self, experiment: Experiment, items: Items, copies: PairCopies | None) -> None:
        assert experiment.design
        self.population = population = Population(items.tables["population"], experiment.design)
        self._stored = {side: np.array(population.union(experiment.sets_used(side))) for side in SIDES}
        copied = self._copied_queries(experiment, copies) if copies else set()
        self.left_out = len(copied)
        for name, score in experiment.scores.items():
            rows = [row for row in population.sets[score.queries] if row not in copied]
            population.sets[self.asked(score).queries] = rows
            fewest = FEWEST_WEIGHED_GROUPS if score.weigh_groups else 1
            if len({population.groups[row] for row in rows}) < fewest:
                raise InputError(
                    f"Too many queries of the score {name} are near-copies of fitted rows, on one side or "
                    "both. Keep copies in one part or, if a side is meant to repeat its rows, set "
                    'near_copies = "ignore" under [map].'
                )

    def _copied_queries(self, experiment: Experiment, copies: PairCopies) -> set[int]:
        """Those with a near-copy among the rows that any fit gets, so that all fits are asked the same."""
        queries = np.array(self.population.union(score.queries for score in experiment.scores.values()))
        copied = np.zeros(len(queries), bool)
        for side, near in zip(SIDES, copies.sides, strict=True):
            fitted = self.population.union(
                fit.sets[side] for fit in experiment.fits.values() if side in fit.sets
            )
            own, theirs = (np.searchsorted(self._stored[side], rows) for rows in (queries, fitted))
            copied |= near.counts(own, theirs) > 0
        return set(queries[copied].tolist())

    def asked(self, score: Score) -> Score:
        # No set of a manifest has a space in its name.
        return score.model_copy(update={"queries": f"{score.queries} asked"})

    def in_random_order(self, name: str) -> Indices:
        pairs = super().in_random_order(name)
        return pairs[shuffle(self.population.design.seed, "design/graded", 0, len(pairs))]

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
    experiment: Experiment, items: Items, paired: bool, seed: int, copies: PairCopies | None = None
) -> RowSets:
    """Before the features exist there are no `copies` to know of, and the sets keep every row."""
    near = copies if experiment.near_copies == "apart" else None
    if experiment.split:
        return SplitSets(experiment.split, items, paired, seed, copies.features if copies else None, near)
    if (key := ("design's sets", near)) not in items.derived:  # No seed changes them.
        items.derived[key] = DesignSets(experiment, items, near)
    sets: DesignSets = items.derived[key]
    return sets
