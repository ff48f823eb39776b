"""Row sets, whether of a split or of a design, and how rows are prepared."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.vectors import blocks, unit_rows

Matrix = NDArray[Any]
Indices = NDArray[np.intp]

ROW_FLOOR, MAPPED_FLOOR = 1e-6, 1e-2
CACHED_ROWS = 256  # As many as stay in the processor's cache between passes.


@dataclass(frozen=True)
class Column:
    """Texts as numbers: row i holds names[codes[i]]."""

    codes: Matrix
    names: list[str]

    @classmethod
    def of(cls, texts: list[str]) -> "Column":
        numbers: dict[str, int] = {}
        codes = np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int32)
        return cls(codes, list(numbers))

    def __getitem__(self, rows: Indices | slice) -> "Column":
        return Column(self.codes[rows], self.names)

    def among(self, rows: Indices) -> dict[str, Indices]:
        """Each text of these rows, in order of first appearance, and its places among them."""
        return {self.names[code]: places for code, places in members(self.codes[rows]).items()}

    def count(self, rows: Indices) -> int:
        return len(np.unique(self.codes[rows]))

    def shared(self, rows: Indices, others: Indices) -> Indices:
        """Those of `rows` whose text is that of one of `others`."""
        return rows[np.isin(self.codes[rows], self.codes[others])]


def members(codes: Indices) -> dict[int, Indices]:
    """The places that hold each code, in order of first appearance. There is at least one place."""
    order = np.argsort(codes, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return {int(codes[run[0]]): run for run in sorted(runs, key=lambda run: run[0])}


class RowSets(ABC):
    """Named sets of each side's stored rows. The columns are by side, and have an entry for each row."""

    purpose: str  # `<rows>` in the purposes of draws.
    known: dict[str, Indices]  # The known pairs, by side.
    groups: dict[str, Column]
    classes: dict[str, dict[str, Column]]  # By name. The first is the class.
    most_shuffled: int | None = None  # How many pairs a shuffled fit takes, if not all.
    overlapping = False
    near_copies: int | None = None  # The cell's key.

    @abstractmethod
    def rows(self, name: str, side: str) -> Indices:
        """A set's stored rows, in order, less any known pairs of the set `unpaired`."""

    def queries(self, score: dict[str, Any], side: str) -> Indices:
        """The stored rows of a score's queries that are not left out."""
        return self.rows(score["queries"], side)


def unit(rows: Matrix, floor: float) -> Matrix:
    """v / max(|v|, floor) for each row v of an (n, d) array, in place."""
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), floor)[:, None]
    return rows


@dataclass(frozen=True)
class Prepared:
    """Some rows of a view. Indexing prepares them, so `[:]` is all and no whole view need be in float64."""

    stored: Matrix
    rows: Indices
    mean: Matrix

    @classmethod
    def by(cls, stored: Matrix, rows: Indices) -> "Prepared":
        """These rows, prepared by themselves."""
        sums = (unit_rows(stored[rows[block]]).sum(axis=0) for block in blocks(len(rows), CACHED_ROWS))
        return cls(stored, rows, sum(sums, np.zeros(stored.shape[1])) / len(rows))

    def of(self, rows: Indices) -> "Prepared":
        """Other stored rows, prepared as these are."""
        return Prepared(self.stored, rows, self.mean)

    def as_stored(self, most: int | None = None) -> Matrix:
        """A copy of these rows, or of the first `most`, not prepared. It leads back to no other row."""
        return self.stored[self.rows[:most]]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Indices | slice) -> Matrix:
        rows = self.rows[places]
        prepared = np.empty((len(rows), len(self.mean)))
        for block in blocks(len(rows), CACHED_ROWS):
            prepared[block] = unit(unit_rows(self.stored[rows[block]]) - self.mean, ROW_FLOOR)
        return prepared


def in_blocks(*sides: Prepared | Matrix) -> Iterator[list[Matrix]]:
    """Rows that belong together, a block of each side at a time."""
    return ([rows[block] for rows in sides] for block in blocks(len(sides[0]), 4_096))
