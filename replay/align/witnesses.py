"""One fit's witnesses, held to their types, shapes and ranges.

Each is read before its loop starts, so a setting can only ask for as many steps as the record holds.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from replay.align.rows import Matrix
from replay.record import Cell, Record
from replay.shapes import agree, require

Shape = tuple[int, ...]
HIGHEST_PRICE = 3
ENTRY_MARGIN = 1e-7


@dataclass(frozen=True)
class Assignments:
    """Certified assignments along the last axis of two arrays of one shape."""

    where: str
    columns: Matrix
    prices: Matrix

    def __getitem__(self, place: int | slice) -> "Assignments":
        label = f"{place.start}:{place.stop}" if isinstance(place, slice) else place
        return Assignments(f"{self.where}[{label}]", self.columns[place], self.prices[place])


@dataclass(frozen=True)
class Witnesses:
    record: Record
    cell: Cell
    prefix: str
    certified: Counter[str]  # How much of the whole record has been checked.

    def where(self, name: str) -> str:
        return f"cell {self.cell.name}, {self.prefix}{name}"

    def count(self, kind: str) -> None:
        self.certified[kind] += 1
        self.record.deadline.check()

    def read(self, name: str, kind: str, shape: Shape, highest: int | None = None) -> Matrix:
        """`kind` is "integers" or the name of a floating type. `highest` bounds the values, and so does 0."""
        array, where = self.record.witness(self.cell, self.prefix + name), self.where(f"{name}.npy")
        found = "integers" if array.dtype.kind in "iu" else array.dtype.name
        fits = (found, array.shape) == (kind, shape)
        require(fits, "witness", where, f"{kind} of shape {shape}", f"{found} of shape {array.shape}")
        if highest is not None:
            low, high = array.min().item(), array.max().item()
            require(0 <= low <= high <= highest, "witness", where, f"values from 0 to {highest}", [low, high])
        return array

    def assignments(self, name: str, shape: Shape, choices: int) -> Assignments:
        """`choices` is the number of rows in the longer batch."""
        columns = self.read(f"{name}-columns", "integers", shape, choices - 1)
        prices = self.read(f"{name}-prices", "float32", shape, HIGHEST_PRICE)
        return Assignments(self.where(name), columns, prices)

    def chain(self, name: str, steps: int, sizes: list[int], may_settle: bool) -> Assignments:
        rows, columns = steps + 1, self.record.witness(self.cell, f"{self.prefix}{name}-columns")
        if may_settle and columns.ndim == 2 and 2 <= len(columns) < rows:
            changes = int(np.count_nonzero(columns[-1] != columns[-2]))
            expected = "0 changes in the last step of a chain that stops early"
            require(changes == 0, "chain", self.where(f"{name}-columns.npy"), expected, changes)
            rows = len(columns)
        return self.assignments(name, (rows, min(sizes)), max(sizes))

    def check_entries(self, name: str, expected: Matrix) -> None:
        """For the map and the means, which are there for people who apply the map."""
        found = self.read(name, "float64", expected.shape)
        worst = tuple(map(int, np.unravel_index(np.abs(found - expected).argmax(), found.shape)))
        where = self.where(f"{name}{list(worst)}")
        agree(float(found[worst]), float(expected[worst]), "witness", where, ENTRY_MARGIN)
