"""Fields: one modality's n x n distances, in float64 with a zero diagonal."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Assignment = NDArray[np.intp]

TIE_TOLERANCE = 1e-12
# A field whose entries spread by no more than this share of its scale varies by rounding alone.
CONSTANT_SPREAD = 1e-10


class Field(NamedTuple):
    distances: Matrix
    constant: bool


def entries(distances: Matrix) -> Matrix:
    """The n(n - 1)/2 entries with i < j."""
    return distances[~np.tri(len(distances), dtype=bool)]


def mean_square(distances: Matrix) -> float:
    n = len(distances)
    return float(np.vdot(distances, distances)) / (n * (n - 1))


def _field(distances: Matrix, scale: float | None = None) -> Field:
    distances = (distances + distances.T) / 2
    np.fill_diagonal(distances, 0)
    scale = mean_square(distances) ** 0.5 if scale is None else scale
    return Field(distances, bool(entries(distances).std() <= CONSTANT_SPREAD * scale))


def cosine(features: NDArray[Any]) -> Field:
    rows = features.astype(np.float64)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return _field(np.clip(1 - rows @ rows.T, 0, 2), scale=1)


def euclidean(features: NDArray[Any]) -> Field:
    """From differences: expanding the square would lose close pairs to cancellation."""
    rows = features.astype(np.float64)
    return _field(np.stack([np.linalg.norm(rows - row, axis=1) for row in rows]))


def supplied(distances: NDArray[Any]) -> Field:
    return _field(distances.astype(np.float64))


def zscored(field: Field) -> Field:
    if field.constant:
        return Field(np.zeros_like(field.distances), True)
    values = entries(field.distances)
    scores = (field.distances - values.mean()) / values.std()
    np.fill_diagonal(scores, 0)
    return Field(scores, False)


def reordered(distances: Matrix, order: Assignment) -> Matrix:
    return distances[np.ix_(order, order)]


def cost(a: Matrix, b: Matrix, assignment: Assignment) -> float:
    """The mean over i < j of (a[i, j] - b[p[i], p[j]])^2."""
    return mean_square(a - reordered(b, assignment))


def pearson(a: Field, b: Field, assignment: Assignment) -> float | None:
    if a.constant or b.constant:
        return None
    left, right = (entries(zscored(a).distances), entries(reordered(zscored(b).distances, assignment)))
    return float(np.clip(np.mean(left * right), -1, 1))


def tolerance(a: Matrix, b: Matrix, *, unit_scale: bool) -> float:
    """Costs this close are tied. Cosine and z-scored fields have a scale of about one already."""
    return TIE_TOLERANCE * (1 if unit_scale else mean_square(a) + mean_square(b))
