"""Fields, and the matrices that follow from one."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.errors import Disagreement

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]
ROUNDING = 1e-15
STRETCHES = [1, 0.999, 1.001]  # Of a cut-off that rounding could cross: as defined, lowered and raised.


@dataclass(frozen=True)
class Field:
    """A symmetric (n, n) matrix D of distances. Only its n (n - 1) / 2 entries with i < j are held."""

    n: int
    entries: Floats
    rounding: float  # u

    @cached_property
    def size(self) -> float:
        """q, the root mean square of the entries."""
        return root_mean_square(self.entries)

    @cached_property
    def spread(self) -> float:
        """s, their standard deviation."""
        return root_mean_square(self.entries - self.entries.mean())

    @property
    def coarseness(self) -> float:
        return self.rounding / self.spread if self.spread else math.inf

    def constant(self) -> list[bool]:
        """Whether it is constant; and then the opposite, if rounding allows that too."""
        return list(dict.fromkeys(self.spread <= stretch * 1e5 * self.rounding for stretch in STRETCHES))

    def matrix(self) -> Floats:
        matrix, above = np.zeros((self.n, self.n)), _above_diagonal(self.n)
        matrix[above] = matrix.T[above] = self.entries
        return matrix

    def reordered(self, order: Rows) -> "Field":
        """The field whose row i is this one's row `order[i]`."""
        return Field(self.n, entries_of(self.matrix()[np.ix_(order, order)]), self.rounding)

    def gram(self) -> Floats:
        """G = -H D H, (n, n), where H = I - 1 / n."""
        matrix = self.matrix()
        means = matrix.mean(axis=1)
        return np.subtract(np.add.outer(means, means - means.mean()), matrix, out=matrix)

    @cached_property
    def hubs(self) -> Floats:
        """h = (r - the mean of r) / (n - 2), (n,), for the row sums r."""
        sums = self.matrix().sum(axis=1)
        return (sums - sums.mean()) / (self.n - 2)

    def without_hubs(self) -> Floats:
        """The entries D[i, j] - h_i - h_j."""
        return self.entries - entries_of(np.add.outer(self.hubs, self.hubs))

    def zscored(self, constant: bool) -> "Field":
        if constant:
            return Field(self.n, np.zeros_like(self.entries), 0.0)
        return Field(self.n, (self.entries - self.entries.mean()) / self.spread, self.coarseness)


def entries_of(matrix: Floats) -> Floats:
    return matrix[_above_diagonal(len(matrix))]


def root_mean_square(values: Floats) -> float:
    return math.sqrt(np.mean(values**2))


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's r of two vectors of one length: the cosine of the two, each less its mean."""
    first, second = first - first.mean(), second - second.mean()
    return float(np.mean(first * second)) / root_mean_square(first) / root_mean_square(second)


def make_field(array: NDArray[Any], rows: list[int], kind: str, where: str) -> Field:
    """The field among `rows` of a view's array. `kind` is "cosine", "euclidean" or "distances"."""
    values = (array[np.ix_(rows, rows)] if kind == "distances" else array[rows]).astype(np.float64, "C")
    for row, largest in zip(rows, np.abs(values).max(axis=1).tolist(), strict=True):
        if not (1e-100 <= largest <= 1e100 or (largest == 0 and kind != "cosine")):
            problem = f"expected a largest magnitude from 1e-100 to 1e100, found {largest!r}"
            raise Disagreement("field", f"{where}, row {row}", problem)
    n = len(rows)
    if kind == "cosine":
        return Field(n, np.clip(1 - entries_of(_cosines(values)), 0, 2), ROUNDING)
    if kind == "euclidean":
        squares = [np.sum((values[row + 1 :] - values[row]) ** 2, axis=1) for row in range(n)]
        entries = np.sqrt(np.concatenate(squares))
    else:
        entries = (entries_of(values) + entries_of(values.T)) / 2
    return Field(n, entries, ROUNDING * root_mean_square(entries))


def _cosines(rows: Floats) -> Floats:
    """X X', (n, n), for the rows X (n, d) at length 1. It is within u on any BLAS; a plain product is not.

    Products of multiples of 2^-26 sum exactly in any order, up to 2. What is left is too small to add error.
    """
    rows /= np.sqrt(np.sum(rows**2, axis=1, keepdims=True))
    coarse = np.rint(rows * 2.0**26) / 2.0**26
    cosines = (rows + coarse) / 2 @ (rows - coarse).T
    cosines += cosines.T
    cosines += coarse @ coarse.T
    lengths = np.sqrt(cosines.diagonal())  # Of rows that were scaled with some rounding.
    cosines /= np.outer(lengths, lengths)
    return cosines


def _above_diagonal(n: int) -> NDArray[np.bool_]:
    return np.less.outer(np.arange(n), np.arange(n))
