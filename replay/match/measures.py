"""The diagnostics as functions on arrays. `stretch` scales a cut-off that rounding could cross."""

import math

import numpy as np

from replay.draws import shuffle
from replay.match.fields import STRETCHES, Field, Floats

MOST_DIRECTIONS, NULL_SHUFFLES, RIDGE, MOST_NEIGHBOURS = 32, 9, 1e-4, 10


def effective_rank(eigenvalues: Floats) -> float:
    """exp(-sum of t_i ln t_i), where t_i = |e_i| / sum of |e|, for eigenvalues e of shape (n,)."""
    magnitudes = np.abs(eigenvalues)
    shares = magnitudes[magnitudes > 0] / magnitudes.sum()
    return math.exp(-np.sum(shares * np.log(shares)))


def directions(eigenvalues: Floats, stretch: float) -> int:
    """The size of the leading space: a j at which e_j and e_j - e_(j+1) exceed 1e-6 L. e (n,) decreases."""
    cutoff = stretch * 1e-6 * np.abs(eigenvalues).max()
    cuts = np.flatnonzero((eigenvalues[:-1] > cutoff) & (-np.diff(eigenvalues) > cutoff)) + 1
    wanted = min(MOST_DIRECTIONS, max(2, len(eigenvalues) // 8))
    return int(next((cut for cut in cuts if cut >= wanted), cuts.max(initial=0)))


def principal_cosines(u: Floats, v: Floats, seed: int) -> Floats:
    """The singular values of U' V, for U (n, a) and V (n, b): in row 0, and below with V's rows shuffled."""
    orders = [np.arange(len(v)), *(shuffle(len(v), seed, "match/null", k) for k in range(NULL_SHUFFLES))]
    return np.array([np.linalg.svd(u.T @ v[order], compute_uv=False) for order in orders])


def shared_dimension(u: Floats, v: Floats, seed: int) -> float:
    """The sum of M_1 * M_2, where M = whitened(U)' whitened(V), (a, b), on each of two thirds of the rows."""
    third, order = len(u) // 3, shuffle(len(u), seed, "match/thirds")
    fit, score = (
        _whitened(u[rows]).T @ _whitened(v[rows]) for rows in (order[:third], order[third : 2 * third])
    )
    return float(np.sum(fit * score))


def _whitened(rows: Floats) -> Floats:
    """X (X' X + ridge I)^(-1/2) for the centred rows X, (m, a), by shrinking each singular value of X."""
    left, values, right = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    return left * (values / np.sqrt(values**2 + RIDGE)) @ right


def neighbour_overlaps(x: Field, y: Field) -> list[float]:
    """The sum of W_x * W_y, divided by n k, for each stretch."""
    k = min(MOST_NEIGHBOURS, (x.n - 1) // 2)
    x_offsets, y_offsets = _offsets(x, k), _offsets(y, k)
    products = (
        _weights(x_offsets, k, stretch * 1e-6 * x.spread) * _weights(y_offsets, k, stretch * 1e-6 * y.spread)
        for stretch in STRETCHES
    )
    return [float(total) / (x.n * k) for total in map(np.sum, products)]


def _offsets(field: Field, k: int) -> Floats:
    """Each distance, less the k-th smallest of its row: (n, n)."""
    matrix = field.matrix()
    np.fill_diagonal(matrix, np.inf)
    return matrix - np.partition(matrix, k - 1, axis=1)[:, [k - 1]]


def _weights(offsets: Floats, k: int, width: float) -> Floats:
    """W, (n, n): 1 for a neighbour that is inside, and for each tied one an equal share of the rest of k."""
    inside, tied = offsets < -width, np.abs(offsets) <= width
    return inside + tied * ((k - inside.sum(axis=1)) / tied.sum(axis=1))[:, np.newaxis]
