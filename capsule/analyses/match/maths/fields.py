"""Fields: one modality's n x n distances, in float64 with a zero diagonal."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Assignment = NDArray[np.intp]

TIE_TOLERANCE = 1e-12
# An entry is right to this share of its field's scale.
ROUNDING = 1e-15
# A field whose entries spread by no more than this many roundings varies by rounding alone.
CONSTANT_SPREAD = 1e5


class Field(NamedTuple):
    distances: Matrix
    rounding: float  # A bound on an entry's error.
    spread: float  # The entries' standard deviation.

    @classmethod
    def of(cls, distances: Matrix, rounding: float | None = None) -> "Field":
        distances = (distances + distances.T) / 2
        np.fill_diagonal(distances, 0)
        rounding = ROUNDING * mean_square(distances) ** 0.5 if rounding is None else rounding
        return cls(distances, rounding, float(entries(distances).std()))

    @property
    def constant(self) -> bool:
        return self.spread <= CONSTANT_SPREAD * self.rounding


def entries(distances: Matrix) -> Matrix:
    """The n(n - 1)/2 entries with i < j."""
    return distances[~np.tri(len(distances), dtype=bool)]


def mean_product(a: Matrix, b: Matrix) -> float:
    """Over i != j, given a zero diagonal. Unlike BLAS, `sum` stays accurate over millions of entries."""
    n = len(a)
    return float((a * b).sum()) / (n * (n - 1))


def mean_square(distances: Matrix) -> float:
    return mean_product(distances, distances)


def _summable(features: NDArray[Any]) -> Matrix:
    """NumPy sums a row pairwise, and so accurately, only if it is contiguous."""
    return features.astype(np.float64, order="C")


def cosine(features: NDArray[Any]) -> Field:
    """In one matrix product, the roundings of wide rows with few distinct values add up to far more than
    `ROUNDING`. Products of multiples of 2^-26 sum exactly in any order, and what they leave is tiny."""
    rows = _summable(features)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    coarse = np.round(rows * 2**26) / 2**26
    distances = 1 - coarse @ coarse.T
    rest = (rows - coarse) @ (rows + coarse).T
    distances -= (rest + rest.T) / 2
    del rest
    return Field.of(distances.clip(0, 2, out=distances), ROUNDING)


def euclidean(features: NDArray[Any]) -> Field:
    """From differences: expanding the square would lose close pairs to cancellation."""
    rows = _summable(features)
    below = np.zeros((len(rows), len(rows)))
    for index, row in enumerate(rows):
        below[index, :index] = np.linalg.norm(rows[:index] - row, axis=1)
    return Field.of(below + below.T)


def supplied(distances: NDArray[Any]) -> Field:
    return Field.of(distances.astype(np.float64))


def centred(distances: Matrix) -> Matrix:
    """Less the mean entry, which changes every assignment's cost alike."""
    n = len(distances)
    result = distances - distances.sum() / (n * (n - 1))
    np.fill_diagonal(result, 0)
    return result


def zscored(field: Field) -> Field:
    if field.constant:
        return Field(np.zeros_like(field.distances), 0, 0)
    return Field(centred(field.distances) / field.spread, field.rounding / field.spread, 1)


def gram(distances: Matrix) -> Matrix:
    """-H D H. For cosine distances, these are the inner products of the centred unit vectors."""
    means = distances.mean(axis=1)
    return np.add.outer(means, means) - means.mean() - distances


def without_hubs(distances: Matrix) -> Matrix:
    """Less the least-squares fit of h[i] + h[j], with the mean entry kept."""
    sums = distances.sum(axis=1)
    hubs = (sums - sums.mean()) / (len(sums) - 2)
    result = distances - np.add.outer(hubs, hubs)
    np.fill_diagonal(result, 0)
    return result


def reordered(distances: Matrix, order: Assignment) -> Matrix:
    return distances[np.ix_(order, order)]


def cost(a: Matrix, b: Matrix, assignment: Assignment) -> float:
    """The mean over i < j of (a[i, j] - b[p[i], p[j]])^2."""
    return mean_square(a - reordered(b, assignment))


def pearson(a: Field, b: Field, assignment: Assignment) -> float | None:
    if a.constant or b.constant:
        return None
    left, right = zscored(a).distances, reordered(zscored(b).distances, assignment)
    return float(np.clip(mean_product(left, right), -1, 1))


def tolerance(a: Matrix, b: Matrix, *, unit_scale: bool) -> float:
    """Costs this close are tied. Cosine and z-scored fields have a scale of about one already."""
    return TIE_TOLERANCE * (1 if unit_scale else mean_square(a) + mean_square(b))
