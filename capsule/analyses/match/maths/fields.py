"""Fields: one modality's distances D, of shape (n, n), in float64 with a zero diagonal."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.solvers.arrays import Assignment as Assignment
from capsule.solvers.arrays import Matrix as Matrix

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
    """mean_{i != j} a[i, j] b[i, j]. Unlike BLAS, `sum` stays accurate over millions of entries."""
    n = len(a)
    return float((a * b).sum()) / (n * (n - 1))


def mean_square(distances: Matrix) -> float:
    """mean_{i != j} D[i, j]^2."""
    return mean_product(distances, distances)


def _summable(features: NDArray[Any]) -> Matrix:
    """NumPy sums a row pairwise, and so accurately, only if it is contiguous."""
    return features.astype(np.float64, order="C")


def cosine(features: NDArray[Any]) -> Field:
    """D[i, j] = 1 - v_i . v_j / (|v_i| |v_j|), for features of shape (n, d).

    In one matrix product, the roundings of wide rows with few distinct values add up to far more than
    `ROUNDING`. Products of multiples of 2^-26 sum exactly in any order, and what they leave is tiny.
    """
    rows = _summable(features)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    coarse = np.round(rows * 2**26) / 2**26
    distances = 1 - coarse @ coarse.T
    rest = (rows - coarse) @ (rows + coarse).T
    distances -= (rest + rest.T) / 2
    del rest
    return Field.of(distances.clip(0, 2, out=distances), ROUNDING)


def euclidean(features: NDArray[Any]) -> Field:
    """D[i, j] = |v_i - v_j|, for features (n, d). Expanding the square would lose the close pairs."""
    rows = _summable(features)
    below = np.zeros((len(rows), len(rows)))
    for index, row in enumerate(rows):
        below[index, :index] = np.linalg.norm(rows[:index] - row, axis=1)
    return Field.of(below + below.T)


def supplied(distances: NDArray[Any]) -> Field:
    return Field.of(distances.astype(np.float64))


def centred(distances: Matrix) -> Matrix:
    """D less its mean entry, which changes every assignment's cost alike."""
    n = len(distances)
    result = distances - distances.sum() / (n * (n - 1))
    np.fill_diagonal(result, 0)
    return result


def zscored(field: Field) -> Field:
    """(D - its mean entry) / its spread, or zeros if it is constant."""
    if field.constant:
        return Field(np.zeros_like(field.distances), 0, 0)
    return Field(centred(field.distances) / field.spread, field.rounding / field.spread, 1)


def gram(distances: Matrix) -> Matrix:
    """-H D H, with H = I - 11'/n. For cosine distances, the inner products of the centred unit vectors."""
    means = distances.mean(axis=1)
    return np.add.outer(means, means) - means.mean() - distances


def without_hubs(distances: Matrix) -> Matrix:
    """D[i, j] - h[i] - h[j], with h = (r - mean(r)) / (n - 2) for row sums r: a least-squares fit."""
    sums = distances.sum(axis=1)
    hubs = (sums - sums.mean()) / (len(sums) - 2)
    result = distances - np.add.outer(hubs, hubs)
    np.fill_diagonal(result, 0)
    return result


def reordered(distances: Matrix, order: Assignment) -> Matrix:
    """D[order[i], order[j]]."""
    return distances[np.ix_(order, order)]


def cost(a: Matrix, b: Matrix, assignment: Assignment) -> float:
    """The mean over i < j of (a[i, j] - b[p[i], p[j]])^2."""
    return mean_square(a - reordered(b, assignment))


def pearson(a: Field, b: Field, assignment: Assignment) -> float | None:
    """The correlation over i < j of a[i, j] with b[p[i], p[j]]. None if a field is constant."""
    if a.constant or b.constant:
        return None
    left, right = zscored(a).distances, reordered(zscored(b).distances, assignment)
    return float(np.clip(mean_product(left, right), -1, 1))


def tolerance(a: Matrix, b: Matrix, *, unit_scale: bool) -> float:
    """Costs within 1e-12 (mean a^2 + mean b^2) are tied. For cosine and z-scored fields, within 1e-12."""
    return TIE_TOLERANCE * (1 if unit_scale else mean_square(a) + mean_square(b))
