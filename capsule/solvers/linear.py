"""Preparing rows, and the linear maps between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsule import draws
from capsule.errors import InputError, listed
from capsule.solvers.arrays import Array, Matrix, on_host

MOST_COLUMNS = 8_192
# Rows shorter than these have no direction to speak of. They stay short, so rounding is never magnified.
SHORTEST_ROW = 1e-6
SHORTEST_IMAGE = 1e-2
# Centring rows that are closer together than this magnifies rounding past what replay allows.
LEAST_SPREAD = 3e-3


def check_rows(rows: NDArray[Any], name: str, ids: Sequence[str] | None = None) -> None:
    """Refuse what cannot be scaled to unit length."""
    if rows.shape[1] > MOST_COLUMNS:
        raise InputError(
            f"{name} has {rows.shape[1]:,} columns, and a map takes at most {MOST_COLUMNS:,}. "
            "Reduce it first, say to its principal components."
        )
    faults = {
        "holds NaN or an infinity": ~np.isfinite(rows).all(axis=1),
        "is all zeros, so it has no direction": ~rows.any(axis=1),
    }
    for fault, faulty in faults.items():
        if faulty.any():
            named = listed([ids[row] if ids else str(row) for row in np.flatnonzero(faulty).tolist()])
            raise InputError(f"{name}: row {named} {fault}. Remove such rows.")


def check_spread(rows: NDArray[Any], name: str) -> None:
    mean = mean_direction(rows)
    distances = [lengths(directions(rows[block]) - mean, 0) for block in _blocks(rows)]
    if np.median(np.vstack(distances)) < LEAST_SPREAD:
        raise InputError(
            f"{name}: the rows point almost the same way, so there is no geometry to align. If they share a "
            "large offset, subtract it first."
        )


def lengths(rows: Array, floor: float) -> Array:
    return ((rows * rows).sum(1) ** 0.5).clip(floor)[:, None]


def unit(rows: Array, floor: float = SHORTEST_ROW) -> Array:
    return rows / lengths(rows, floor)


def directions(rows: NDArray[Any]) -> Matrix:
    """Non-zero rows of any magnitude, at length 1."""
    scaled = np.divide(rows, np.abs(rows).max(axis=1, keepdims=True), dtype=np.float64)
    scaled /= lengths(scaled, 1.0)
    return scaled


def mean_direction(rows: NDArray[Any]) -> Matrix:
    return np.sum([directions(rows[block]).sum(axis=0) for block in _blocks(rows)], axis=0) / len(rows)


def prepare(rows: NDArray[Any], mean: Matrix) -> Matrix:
    """Scale to unit length, subtract a training mean, and scale again."""
    prepared = np.empty(rows.shape)
    for block in _blocks(rows):
        prepared[block] = unit(directions(rows[block]) - mean)
    return prepared


def _blocks(rows: NDArray[Any], size: int = 1_024) -> list[slice]:
    """Keeps temporary arrays small."""
    return [slice(first, first + size) for first in range(0, len(rows), size)]


def cross(x: Array, y: Array) -> Matrix:
    """The cross-covariance of matched rows; zero if there are none."""
    return on_host(x.T @ y) / max(len(x), 1)


def polar(matrix: Matrix) -> Matrix:
    """The nearest semi-orthogonal matrix, faded to zero where `matrix` lacks rank, to be continuous."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    if values[0] < 1e-100:
        return np.zeros_like(matrix)
    faint = 1e-6 * max(values[0], 1e-4 / values[0])
    return (left * (values / np.hypot(values, faint))) @ right


def spanned(rows: Matrix) -> tuple[Matrix | None, Matrix]:
    """Few wide rows as an orthonormal basis and their coordinates, where decompositions are far cheaper."""
    if len(rows) >= rows.shape[1]:
        return None, rows
    basis, coordinates = np.linalg.qr(rows.T)
    return basis, np.ascontiguousarray(coordinates.T)


def random_map(seed: int, purpose: str, index: int, height: int, width: int) -> Matrix:
    return polar(draws.normal(seed, purpose, index, height * width).reshape(height, width))


def ridge(gram: Matrix, products: Matrix) -> Array:
    """Ridge regression with alpha = 1 and no intercept, from X'X and X'Y."""
    return np.linalg.solve(gram + np.eye(len(gram)), products)


def principal_axes(rows: Array, count: int) -> Matrix:
    return np.linalg.eigh(cross(rows, rows)).eigenvectors[:, : -count - 1 : -1].copy()
