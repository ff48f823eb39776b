"""Preparing rows, and the linear maps between them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.errors import InputError, listed
from capsule.parallel import blocks, each
from capsule.solvers.arrays import Array, Matrix, like, on_host, product

MOST_COLUMNS = 8_192
# Rows shorter than these have no direction to speak of. They stay short, so rounding is never magnified.
SHORTEST_ROW = 1e-6
SHORTEST_IMAGE = 1e-2
# Centring rows that are closer together than this magnifies rounding past what replay allows.
LEAST_SPREAD = 3e-3
FEWEST_COLUMNS_FOR_QR = 128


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
    distances = _by_block(lambda block: lengths(directions(rows[block]) - mean, 0), rows)
    if np.median(np.vstack(distances)) < LEAST_SPREAD:
        raise InputError(
            f"{name}: the rows point almost the same way, so there is no geometry to align. If they share a "
            "large offset, subtract it first."
        )


def lengths(rows: Array, floor: float) -> Array:
    """max(|v|, floor) for each of the rows v, of shape (n, 1)."""
    return ((rows * rows).sum(1) ** 0.5).clip(floor)[:, None]


def unit(rows: Array, floor: float = SHORTEST_ROW) -> Array:
    """v / max(|v|, floor) for each of the rows v, of shape (n, d)."""
    return rows / lengths(rows, floor)


def directions(rows: NDArray[Any]) -> Matrix:
    """v / |v| in float64 for each of the rows v, of shape (n, d). None is zero, and no square overflows."""
    scaled = np.divide(rows, np.abs(rows).max(axis=1, keepdims=True), dtype=np.float64)
    scaled /= lengths(scaled, 1.0)
    return scaled


def mean_direction(rows: NDArray[Any]) -> Matrix:
    """mean_i rows[i] / |rows[i]|, of shape (d,) for rows of shape (n, d)."""
    return np.sum(_by_block(lambda block: directions(rows[block]).sum(axis=0), rows), axis=0) / len(rows)


def prepare(rows: NDArray[Any], mean: Matrix) -> Matrix:
    """unit(v / |v| - mean) for each of the rows v, of shape (n, d). `mean` is a fit's `mean_direction`."""
    prepared = np.empty(rows.shape)
    _by_block(lambda block: np.copyto(prepared[block], unit(directions(rows[block]) - mean)), rows)
    return prepared


def _by_block(function: Callable[[slice], Any], rows: NDArray[Any]) -> list[Any]:
    """Keeps temporary arrays small."""
    return each(function, blocks(len(rows), 1_024))


def cross(x: Array, y: Array) -> Matrix:
    """X'Y / k, the (a, d) cross-covariance of k matched rows of widths a and d. Zero if k = 0."""
    return on_host(product(x.T, y)) / max(len(x), 1)


def polar(matrix: Matrix) -> Matrix:
    """The semi-orthogonal W of K's shape that maximises <W, K>: U V' for the thin SVD K = U diag(s) V'.

    It fades where K lacks rank, to be continuous:
    W = U diag(s / sqrt(s^2 + f^2)) V', with f about 1e-6 max(s).
    """
    if _is_tall(matrix.T):
        return polar(matrix.T).T.copy()
    if tall := _is_tall(matrix):  # LAPACK has one thread, so it is spared U: U diag(s) is K V.
        _, values, right = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
        left = product(matrix, right.T)
    else:
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
    if values[0] < 1e-100:
        return np.zeros_like(matrix)
    faint = 1e-6 * max(values[0], 1e-4 / values[0])
    return product(left * ((1 if tall else values) / np.hypot(values, faint)), right)


def _is_tall(matrix: Matrix) -> bool:
    return len(matrix) >= 2 * matrix.shape[1] and matrix.shape[1] >= FEWEST_COLUMNS_FOR_QR


class Subspace(NamedTuple):
    """An orthonormal basis Q for each side, as columns, or None where the side keeps its own."""

    x_basis: Matrix | None
    y_basis: Matrix | None

    def lift(self, matrix: Matrix) -> Matrix:
        """Qx W Qy': a map between the subspaces, as one between the whole spaces."""
        matrix = matrix if self.x_basis is None else product(self.x_basis, matrix)
        return matrix if self.y_basis is None else product(matrix, self.y_basis.T)


def ridge(gram: Matrix, products: Matrix) -> Array:
    """(X'X + I)^-1 X'Y, from X'X of shape (a, a) and X'Y of shape (a, d): alpha = 1, and no intercept."""
    return np.linalg.solve(gram + np.eye(len(gram)), products)


def factors(x: Array, y: Array, matrix: Matrix) -> tuple[Array, Array]:
    """L and R with L R' = X W Y', for X (n, a), W (a, d) and Y (m, d). Both have min(a, d) columns."""
    matrix = like(matrix, x)
    return (x, product(y, matrix.T)) if x.shape[1] < y.shape[1] else (product(x, matrix), y)


def principal_axes(rows: Array, count: int) -> Matrix:
    """The leading `count` eigenvectors of X'X, as the columns of a (d, count) matrix."""
    return np.linalg.eigh(cross(rows, rows)).eigenvectors[:, : -count - 1 : -1].copy()
