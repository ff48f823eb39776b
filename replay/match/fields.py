"""Fields, and the tolerance, rounding band and margins that follow from a pair of them."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.errors import Disagreement

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Field:
    matrix: Floats  # n x n and symmetric, after any z-scoring.
    rounding: float  # u, after any z-scoring.
    relative_rounding: float | None  # u / s before any z-scoring; None if the field is constant.


def entries(matrix: Floats) -> Floats:
    return matrix[np.triu_indices(len(matrix), 1)]


def make_field(array: NDArray[Any], rows: list[int], kind: str, zscore: bool, where: str) -> Field:
    """The field among `rows` of a view's array. `kind` is "cosine", "euclidean" or "distances"."""
    values = (array[np.ix_(rows, rows)] if kind == "distances" else array[rows]).astype(np.float64)
    for row, largest in zip(rows, np.abs(values).max(axis=1).tolist(), strict=True):
        if not (1e-100 <= largest <= 1e100 or (largest == 0 and kind != "cosine")):
            problem = f"expected a largest magnitude from 1e-100 to 1e100, found {largest!r}"
            raise Disagreement("field", f"{where}, row {row}", problem)
    if kind == "cosine":
        values /= np.sqrt(np.sum(values**2, axis=1, keepdims=True))
    pairs = combinations(range(len(rows)), 2)
    if kind == "cosine":
        distances = np.clip([1 - np.sum(values[i] * values[j]) for i, j in pairs], 0, 2)
    elif kind == "euclidean":
        distances = np.sqrt([np.sum((values[i] - values[j]) ** 2) for i, j in pairs])
    else:
        distances = entries((values + values.T) / 2)

    rounding = 1e-15 * (1 if kind == "cosine" else math.sqrt(np.mean(distances**2)))
    spread = float(np.std(distances))
    relative_rounding = None if spread <= 1e5 * rounding else rounding / spread
    if zscore and relative_rounding is None:
        distances, rounding = np.zeros_like(distances), 0.0
    elif zscore:
        distances, rounding = (distances - np.mean(distances)) / spread, rounding / spread
    matrix = np.zeros((len(rows), len(rows)))
    matrix[np.triu_indices(len(rows), 1)] = distances
    return Field(matrix + matrix.T, rounding, relative_rounding)


def tolerance_and_band(a: Field, b: Field, absolute: bool) -> tuple[float, float]:
    """tol and b. The tolerance is `absolute` for cosine distances and for z-scores."""
    scale = float(np.mean(entries(a.matrix) ** 2) + np.mean(entries(b.matrix) ** 2))
    rounding = a.rounding + b.rounding
    band = 1e-14 * scale + 2 * math.sqrt(scale) * rounding + rounding**2
    return 1e-12 * (1 if absolute else scale), band


def pearson(a: Field, b: Field, assignment: Rows) -> float | None:
    if a.relative_rounding is None or b.relative_rounding is None:
        return None
    first, second = entries(a.matrix), entries(b.matrix[np.ix_(assignment, assignment)])
    return float(np.mean((first - first.mean()) / first.std() * ((second - second.mean()) / second.std())))


def pearson_margin(a: Field, b: Field) -> float:
    return 1e-12 + 100 * ((a.relative_rounding or 0) + (b.relative_rounding or 0))
