"""Near-copies: rows of one side that are far closer to each other than distinct things are."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsule.draws import shuffle
from capsule.solvers.arrays import Indices, Matrix
from capsule.solvers.linear import mean_direction, prepare
from capsule.solvers.neighbours import EQUAL, farthest_first, squared_distances

SAMPLE = 1_000
# Fewer clumps than this are kinds of thing, such as cell types, unless they are very tight.
FEWEST_THINGS = 50
LEAST_RADIUS, SHARE_OF_SPACING = 1e-3, 0.05
NOT_A_GAP = 1e-6  # Rows on a lattice can be exactly half as far.
SCREENED_COLUMNS, SCREEN_SLACK = 32, 1e-4
BLOCK = 2**21  # distances

Mask = NDArray[np.bool_]


def copy_radius(rows: Matrix) -> float:
    """The distance within which prepared rows, of shape (n, d), are near-copies.

    Taken farthest first, the rows come ever closer to those before. The radius is a twentieth of that
    distance at the 50th row or, if it ever collapses in one step, half of it before the step. From the
    50th row on, to halve is to collapse; before it, the distance must fall to a twentieth.
    """
    spacings = np.sqrt(farthest_first(squared_distances(rows, rows), len(rows))[1].clip(0))
    many = np.arange(len(spacings)) >= FEWEST_THINGS - 2  # The first spacing is the second row's.
    collapses = spacings[1:] < (spacings * np.where(many, 1 / 2, SHARE_OF_SPACING))[:-1] - NOT_A_GAP
    typical, before_a_collapse = spacings[many].max(initial=0), spacings[:-1][collapses].max(initial=0)
    return max(LEAST_RADIUS, SHARE_OF_SPACING * typical, before_a_collapse / 2)


class NearCopies:
    """Those among one side's stored rows."""

    def __init__(self, features: NDArray[Any]) -> None:
        sample = features[shuffle(0, "map/copies", 0, len(features))[:SAMPLE]]
        self._features, self._mean = features, mean_direction(sample)
        self._reach = copy_radius(prepared := prepare(sample, self._mean)) ** 2 + EQUAL
        self._screened = np.argsort(-prepared.var(axis=0))[:SCREENED_COLUMNS]

    def _prepared(self, rows: Indices) -> Matrix:
        return prepare(self._features[rows], self._mean)

    def near(self, rows: Indices, others: Indices) -> Mask:
        """Whether each of the `rows` is a near-copy of each of the `others`. It is for few of them."""
        return squared_distances(self._prepared(rows), self._prepared(others)) <= self._reach

    def suspects(self, rows: Indices, others: Indices) -> Mask:
        """Which `rows` may have a near-copy among the `others`, but for themselves. None is missed.

        A distance in a few columns is no more than the whole, and it rules most rows out at a small cost.
        """
        a, b = (self._screen(own) for own in (rows, others))
        a, b = np.column_stack([a, np.ones(len(a), a.dtype)]), np.column_stack([-2 * b, (b * b).sum(1)])
        place = np.full(len(self._features), -1)
        place[others] = np.arange(len(others))
        least = np.empty(len(rows), a.dtype)
        for block in _blocks(len(rows), len(others)):
            distances, own = a[block] @ b.T, place[rows[block]]
            distances[own >= 0, own[own >= 0]] = np.inf
            least[block] = distances.min(axis=1, initial=np.inf)
        return least + (a[:, :-1] ** 2).sum(1) <= self._reach + SCREEN_SLACK

    def _screen(self, rows: Indices) -> NDArray[np.float32]:
        screen = np.empty((len(rows), len(self._screened)), np.float32)
        for block in _blocks(len(rows), self._features.shape[1]):
            screen[block] = self._prepared(rows[block])[:, self._screened]
        return screen

    def counts(self, rows: Indices, others: Indices) -> Indices:
        """How many near-copies each of the `rows` has among the `others`, not counting itself."""
        counts, suspects = np.zeros(len(rows), int), np.flatnonzero(self.suspects(rows, others))
        if len(suspects):
            others = others[self.suspects(others, rows[suspects])]
            theirs = self._prepared(others)
            for block in _blocks(len(suspects), len(others)):
                own = rows[suspects[block]]
                near = squared_distances(self._prepared(own), theirs) <= self._reach
                counts[suspects[block]] = (near & (own[:, None] != others)).sum(axis=1)
        return counts


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    height = max(64, BLOCK // max(columns, 1))
    return (slice(first, first + height) for first in range(0, rows, height))


class PairCopies:
    """Near-copies among pairs, which are arrays of (row of x, row of y). Either side makes one."""

    AT_ONCE = 1_024

    def __init__(self, x: NDArray[Any], y: NDArray[Any]) -> None:
        self.features = x, y

    @cached_property
    def sides(self) -> list[NearCopies]:
        return [NearCopies(features) for features in self.features]

    def counts(self, pairs: Indices, others: Indices) -> Indices:
        """Each pair's near-copies among the `others` on x, plus those on y."""
        x, y = (side.counts(pairs[:, k], others[:, k]) for k, side in enumerate(self.sides))
        return x + y

    def distinct(self, pairs: Indices, taken: Indices) -> Mask:
        """Going through the pairs, those that are no near-copy of one that was `taken` or is distinct."""
        found = np.zeros(len(pairs), bool)
        for first in range(0, len(pairs), self.AT_ONCE):
            block = pairs[first : first + self.AT_ONCE]
            free = self.counts(block, np.vstack([taken, pairs[found]])) == 0
            near = np.logical_or(*(side.near(block[:, k], block[:, k]) for k, side in enumerate(self.sides)))
            for row in np.flatnonzero(np.triu(near, 1).any(axis=1)):
                if free[row]:
                    free[row + 1 :] &= ~near[row, row + 1 :]
            found[first : first + self.AT_ONCE] = free
        return found
