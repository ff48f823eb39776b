"""Which stored rows take part in a cell, and assignments among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.draws import shuffle
from replay.match.fields import Rows
from replay.shapes import require

FEWEST_ROWS, MOST_ROWS = 3, 10_000


@dataclass(frozen=True)
class Pairing:
    """The stored rows that take part on each side, and the truth as an assignment among them."""

    x_rows: list[int]
    y_rows: list[int]
    x_stored: int
    truth: Rows | None

    @property
    def n(self) -> int:
        return len(self.x_rows)

    def size_under(self, condition: dict[str, Any], where: str) -> int:
        n = condition.get("items", self.n)
        require(n <= self.n, "items", where, f"at most the {self.n} rows that have a partner", n)
        expected = f"{FEWEST_ROWS} to {MOST_ROWS:,} rows that take part"
        require(FEWEST_ROWS <= n <= MOST_ROWS, "items", where, expected, n)
        return n

    def subsample(self, n: int, seed: int) -> "Pairing":
        if self.truth is None or n == self.n:
            return self
        x_kept = np.sort(shuffle(self.n, seed, "match/items")[:n])
        y_kept = np.sort(self.truth[x_kept])
        x_rows, y_rows = [self.x_rows[row] for row in x_kept], [self.y_rows[row] for row in y_kept]
        return Pairing(x_rows, y_rows, self.x_stored, np.searchsorted(y_kept, self.truth[x_kept]))

    def correct(self, assignment: Rows) -> int:
        return int(np.count_nonzero(assignment == self.truth))

    def stored(self, assignment: Rows) -> list[int | None]:
        partners = {row: self.y_rows[place] for row, place in zip(self.x_rows, assignment, strict=True)}
        return [partners.get(row) for row in range(self.x_stored)]

    def numbered(self, stored: Any, where: str) -> Rows:
        """The inverse of `stored`, for a list that the record reports."""
        valid = type(stored) is list and len(stored) == self.x_stored
        partners = [stored[row] for row in self.x_rows if type(stored[row]) is int] if valid else []
        require(sorted(partners) == self.y_rows, "assignment", where, "a one-to-one assignment", stored)
        return np.searchsorted(self.y_rows, partners)


def pair_rows(x_ids: list[str], y_ids: list[str], paired: bool) -> Pairing:
    x_rows, y_rows = list(range(len(x_ids))), list(range(len(y_ids)))
    if paired:
        shared = set(x_ids) & set(y_ids)
        x_rows = [row for row in x_rows if x_ids[row] in shared]
        y_rows = [row for row in y_rows if y_ids[row] in shared]
    n = len(x_rows)
    require(len(y_rows) == n, "items", "items.json, y", f"{n} rows, as x has", len(y_rows))
    places = {y_ids[row]: place for place, row in enumerate(y_rows)}
    truth = np.array([places[x_ids[row]] for row in x_rows]) if paired else None
    return Pairing(x_rows, y_rows, len(x_ids), truth)


def witnessed_assignments(witness: NDArray[Any], shape: tuple[int, ...], where: str) -> Rows:
    """A witness whose last axis holds assignments."""
    found = f"{witness.dtype} {witness.shape}"
    require(witness.dtype == np.int32 and witness.shape == shape, "witness", where, f"int32 {shape}", found)
    for assignment in witness.reshape(-1, shape[-1]).tolist():
        one_to_one = sorted(assignment) == list(range(shape[-1]))
        require(one_to_one, "witness", where, "a one-to-one assignment", assignment)
    return witness.astype(np.intp)
