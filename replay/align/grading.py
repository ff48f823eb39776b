"""A blind fit's `grading`: the evidence for its grade."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from replay.align.agreement import MARGIN, Agreement
from replay.align.distances import SLACK, squared_distances
from replay.align.groups import group_keys
from replay.align.metrics import Ranks
from replay.align.metrics.foscttm import foscttm
from replay.align.near_copies import Views, thin
from replay.align.retrieval import TIE, Embedded, rank
from replay.align.rows import MAPPED_FLOOR, Indices, Matrix, Prepared, RowSets, unit
from replay.align.settings import Experiment
from replay.deadline import Deadline
from replay.draws import shuffle
from replay.shapes import agree, require_keys
from replay.vectors import unit_rows

MOST_GRADED, FEWEST_GRADED = 1_000, 5
CLOSEST_ONE_IN = (3, 12)
PEARSON_MARGIN = 1e-6


class GradedPairs:
    """Only the shares swapped depend on the map. The rest is computed once, when first asked for."""

    def __init__(
        self, experiment: Experiment, sets: RowSets, views: Views, seed: int, deadline: Deadline
    ) -> None:
        """`seed` is the cell's with a split, and the design's otherwise."""
        self._experiment, self._sets, self._views = experiment, sets, views
        self._seed, self._deadline, self._unmapped = seed, deadline, dict[float, float | None]()

    def check(
        self, found: Any, sides: dict[str, Prepared], mapping: Matrix, agreement: Agreement, name: str
    ) -> dict[str, Any] | None:
        """The recomputed `grading` of a map, whose rows `sides` prepare."""
        if len(self._pairs) < FEWEST_GRADED:
            agree(found, None, name, agreement.where)
            return None
        keys = ("swapped", "closest_swapped", *self._keys, "unmapped_foscttm")
        require_keys(found, keys, f"{agreement.where}, {name}")
        for key, value in self._keys.items():
            margin = PEARSON_MARGIN if key == "groups_pearson" else MARGIN
            agree(found[key], value, f"{name}.{key}", agreement.where, margin)
        x, y = (own.of(rows)[:] for own, rows in zip(sides.values(), self._pairs.T, strict=True))
        take = partial(swapped, unit(x @ mapping, MAPPED_FLOOR) @ y.T)
        return {
            "swapped": agreement.banded(found["swapped"], partial(take, self._kin), f"{name}.swapped"),
            "closest_swapped": agreement.banded(
                found["closest_swapped"],
                lambda shift: [take(comparisons, shift) for comparisons in self._closest],
                f"{name}.closest_swapped",
            ),
            **self._keys,
            "unmapped_foscttm": agreement.banded(
                found["unmapped_foscttm"], self._unmapped_foscttm, f"{name}.unmapped_foscttm"
            ),
        }

    @cached_property
    def _pairs(self) -> Indices:
        score = self._experiment.scores[self._experiment.graded_score]
        pairs = np.column_stack([self._sets.queries(score, side) for side in self._views])
        if self._experiment.design:
            pairs = pairs[shuffle(len(pairs), self._seed, "design/graded")]
        pairs = pairs[:MOST_GRADED]
        return pairs[thin(self._views, pairs)]

    def _sides(self) -> list[Prepared]:
        """Each side's graded rows, prepared by themselves."""
        views = self._views.values()
        return [Prepared.by(view.stored, rows) for view, rows in zip(views, self._pairs.T, strict=True)]

    @cached_property
    def _kin(self) -> Indices:
        x, y = self._sides()
        return kin(x[:], y[:])

    @cached_property
    def _closest(self) -> list[Indices]:
        x, y = self._sides()
        return closest(x[:], y[:], self._kin)

    @cached_property
    def _keys(self) -> dict[str, Any]:
        x, y = (unit_rows(own.stored[own.rows]) for own in self._sides())
        self._deadline.check()
        return {
            "pairs": len(x),
            "comparisons": len(self._kin),
            "standard_error": standard_error(self._kin),
            "closest_standard_error": list(map(standard_error, self._closest)),
            **group_keys(x, y, self._seed),
        }

    def _unmapped_foscttm(self, shift: float) -> float | None:
        if len({view.stored.shape[1] for view in self._views.values()}) > 1:
            return None
        if shift not in self._unmapped:
            x, y = (Embedded(own[:]) for own in self._sides())
            counts = rank(x, y, np.arange(len(self._pairs)), shift, self._deadline)
            self._unmapped[shift] = float(foscttm(Ranks(*counts["partner"])).mean())
        return self._unmapped[shift]


def swapped(similarities: Matrix, comparisons: Indices, shift: float) -> float:
    """The share of comparisons (e, 2) with S[i, i] + S[j, j] < S[i, j] + S[j, i]. A tie counts half."""
    i, j = comparisons.T
    leads = similarities[i, i] + similarities[j, j] - similarities[i, j] - similarities[j, i] + shift
    return float(np.mean(leads < -TIE) + np.mean(leads <= TIE)) / 2


def standard_error(comparisons: Indices) -> float:
    """sqrt(e + sum of k_i (k_i - 1) / 6) / (2 e), where pair i is in k_i of the comparisons (e, 2)."""
    count, degrees = len(comparisons), np.bincount(comparisons.ravel())
    return math.sqrt(count + int(degrees @ (degrees - 1)) / 6) / (2 * count)


def closest(x: Matrix, y: Matrix, comparisons: Indices) -> list[Indices]:
    """The closest third and twelfth of the comparisons (e, 2) among prepared pairs. Ties stay together."""
    i, j = comparisons.T
    squares = (squared_distances(x, x) + squared_distances(y, y))[i, j]  # All q^2 / 2 may be kin.
    bars = np.sort(squares)[[math.ceil(len(squares) / share) - 1 for share in CLOSEST_ONE_IN]]
    return [comparisons[squares <= bar + SLACK] for bar in bars]


def kin(x: Matrix, y: Matrix) -> Indices:
    """The comparisons (e, 2) among prepared pairs x (q, a) and y (q, b).

    With Hx = A A', Hy = B B' and C = A'B, G is the Gram matrix of A (C C')^2 beside B (C'C)^2.
    """
    a, b = (_whitened(rows - rows.mean(axis=0)) for rows in (x, y))
    cross, squares = a.T @ b, np.zeros((len(x), len(x)))
    if np.vdot(cross, cross) > 1e-6:
        left, right = cross @ cross.T, cross.T @ cross
        coordinates = np.hstack([a @ left @ left, b @ right @ right])
        squares = squared_distances(coordinates, coordinates)
        squares /= squares.mean()
    np.fill_diagonal(squares, np.inf)
    last = max(2, len(x) // 50) - 1
    near = squares <= np.partition(squares, last, axis=1)[:, [last]] + SLACK
    return np.argwhere(np.triu(near & near.T))


def _whitened(rows: Matrix) -> Matrix:
    """A (q, min(q, d)) with A A' = K (K + r I)^-1, where K = R R' for R (q, d), and r = 3 trace(K) / d.

    With R'R + r I = L L', that is R L'^-1. Wide rows are first given coordinates in their own span.
    """
    ridge = 3 * np.vdot(rows, rows) / rows.shape[1]
    if rows.shape[1] > len(rows):
        rows = np.transpose(np.linalg.qr(rows.T, mode="r"))
    return np.linalg.solve(np.linalg.cholesky(rows.T @ rows + ridge * np.eye(rows.shape[1])), rows.T).T
