"""Giving each fit its rows. An aligner gets copies of them, with nothing that says which they are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.analyses.align.aligners import Aligner, Alignment, Problem, aligners
from capsule.analyses.align.experiment import Fit
from capsule.analyses.align.fitted import FittedMap
from capsule.analyses.align.rows.sets import RowSets
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.draws import shuffle
from capsule.solvers.arrays import Array, Indices, Matrix, numbered, place
from capsule.solvers.linear import check_spread, mean_direction, prepare
from capsule.study.manifest import Side

PAIRS_AT_ONCE = 8_192

Features = dict[Side, NDArray[Any]]


class Prepared(NamedTuple):
    """A problem, and the means that prepared its rows."""

    problem: Problem
    x_mean: Matrix
    y_mean: Matrix

    def fitted(self, matrix: Matrix) -> FittedMap:
        return FittedMap(matrix, self.x_mean, self.y_mean)


def _mean(rows: NDArray[Any], side: Side) -> Matrix:
    check_spread(rows, f"The fitted rows of {side}")
    return mean_direction(rows)


def centred(rows: NDArray[Any], side: Side) -> tuple[Matrix, Matrix]:
    """A fit's own rows of one side, prepared by their mean, and that mean."""
    mean = _mean(rows, side)
    return prepare(rows, mean), mean


def _given(rows: NDArray[Any], mean: Matrix, device: str, aligner: Aligner) -> Array:
    return rows if aligner.stored_rows else place(prepare(rows, mean), device)


def blind_order(side: Side, rows: Indices, seed: int) -> Indices:
    """The shuffle that keeps the stored order, and so the truth, from a blind aligner."""
    return rows[shuffle(seed, f"map/{side}", 0, len(rows))]


def blind_problem(
    features: Features, rows: dict[Side, Indices], known: Indices, seed: int, device: str, aligner: Aligner
) -> Prepared:
    """`known` lists pairs, as (row of x, row of y)."""

    def of_side(side: Side, known_rows: Indices) -> tuple[Array, Array, Matrix]:
        own = features[side][blind_order(side, rows[side], seed)]
        mean = _mean(own, side)
        return (
            _given(own, mean, device, aligner),
            _given(features[side][known_rows], mean, device, aligner),
            mean,
        )

    (x, known_x, x_mean), (y, known_y, y_mean) = of_side("x", known[:, 0]), of_side("y", known[:, 1])
    return Prepared(Problem(x, y, known_x, known_y, seed, device=device), x_mean, y_mean)


def paired_problem(features: Features, rows: dict[Side, Indices], seed: int, device: str) -> Prepared:
    """Every row is in a known pair."""
    (x, x_mean), (y, y_mean) = (centred(features[side][rows[side]], side) for side in rows)
    x, y = place(x, device), place(y, device)
    return Prepared(Problem(x, y, x, y, seed), x_mean, y_mean)


def wrong_partners(groups: Indices, order: Indices) -> Indices:
    """A cycle through each group, in this order, so that no row keeps its partner or leaves its group."""
    order = order[np.argsort(groups[order], kind="stable")]
    partners = np.empty_like(order)
    for members in np.split(order, np.cumsum(np.bincount(groups))[:-1]):
        partners[members] = np.roll(members, -1)
    return partners


@dataclass
class Fitter:
    """Makes the fits of one cell."""

    settings: SolverSettings
    sets: RowSets
    features: Features
    seed: int
    device: str
    begin: Callable[[str], None]
    # Fits on the same rows follow one another, and a problem is as large as the features.
    _last: dict[object, Prepared] = field(default_factory=dict)

    def prepared(self, fit: Fit, withheld: Indices | None = None) -> Prepared:
        """`withheld` has the rows of x whose pairs a cross-fitted fold leaves out."""
        aligner, left_out = aligners()[fit.aligner], None if withheld is None else withheld.tobytes()
        key = fit.x, fit.y, fit.part == "blind", aligner.stored_rows, left_out
        if key not in self._last:
            self._last.clear()
            rows = {side: self.sets.rows(side, name) for side, name in fit.sets.items()}
            if withheld is not None:
                kept = ~np.isin(rows["x"], withheld)
                rows = {side: own[kept] for side, own in rows.items()}
            if fit.part == "blind":
                self._last[key] = blind_problem(
                    self.features, rows, self.sets.known, self.seed, self.device, aligner
                )
            else:
                self._last[key] = paired_problem(self.features, rows, self.seed, self.device)
        return self._last[key]

    def align(self, fit: Fit, problem: Problem, draw: int = 0) -> Alignment:
        if fit.shuffled:
            x = problem.known_x[: self.sets.MOST_SHUFFLED]
            groups, _ = numbered(self.sets.column("group", "x", fit.sets["x"]) or [""] * len(x))
            order = shuffle(self.seed, f"{self.sets.STREAM}/shuffled", draw, len(x))
            problem = replace(problem, known_x=x, known_y=problem.known_y[wrong_partners(groups, order)])
        if (count := fit.known) is not None:
            problem = replace(problem, known_x=problem.known_x[:count], known_y=problem.known_y[:count])
        problem = replace(problem, stream=self.sets.STREAM, draw=draw, begin=self.begin)
        return aligners()[fit.aligner].align(problem, self.settings)

    def pairs(self, name: str, means: Prepared, aligner: Aligner) -> Iterator[tuple[Array, Array]]:
        """A set's pairs, a block at a time, as a blind aligner with these means gets its rows."""
        x_rows, y_rows = self.sets.rows("x", name), self.sets.rows("y", name)
        for first in range(0, len(x_rows), PAIRS_AT_ONCE):
            block = slice(first, first + PAIRS_AT_ONCE)
            yield (
                _given(self.features["x"][x_rows[block]], means.x_mean, self.device, aligner),
                _given(self.features["y"][y_rows[block]], means.y_mean, self.device, aligner),
            )
