"""The building blocks of a fit, as functions on arrays. Each checks a witness, and none searches."""

from collections.abc import Callable, Iterator

import numpy as np

from replay.align.rows import Indices, Matrix, Prepared
from replay.shapes import agree, require
from replay.vectors import blocks

ASSIGNMENT_GAP = 1e-3
CLUSTER_EXCESS = 1e-4
BASIS_MARGIN = 1e-9
TILE = (256, 1_280)  # It stays in the processor's cache for the passes that follow its product.


def tiles(left: Matrix, right: Matrix) -> Iterator[tuple[slice, slice, Matrix]]:
    """L R' for L (n, d) and R (m, d), as its rows, its columns and a tile. Each overwrites the last."""
    height, length = TILE
    room = np.empty(min(height, len(left)) * min(length, len(right)), left.dtype)
    for columns in blocks(len(right), length):
        for rows in blocks(len(left), height):
            a, d = left[rows], right[columns]
            yield rows, columns, np.matmul(a, d.T, out=room[: len(a) * len(d)].reshape(len(a), len(d)))


def polar(matrix: Matrix) -> Matrix:
    """polar(K) = (K K' + d^2 I)^(-1/2) K, for K (a, b): by a symmetric eigenproblem, with no SVD."""
    if matrix.shape[0] > matrix.shape[1]:
        return polar(matrix.T).T
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)
    top = np.sqrt(squares.max(initial=0))
    if top < 1e-100:
        return np.zeros_like(matrix)
    damping = 1e-6 * max(top, 1e-4 / top)
    damped = squares + damping**2
    # The error is about 1e-16 times the ratio of the extreme eigenvalues, so 1e-10 at this limit.
    if damped[0] >= 1e-6 * damped[-1]:
        return (vectors / np.sqrt(damped)) @ vectors.T @ matrix
    # K K' has rounded the small singular values away, but its eigenvectors V make the rows of T = V'K nearly
    # orthogonal. So T T' + d^2 I is diag(r)^2 + E, with E under 1e-3 d^2. Its square root is diag(r) + F,
    # where F[i, j] (r[i] + r[j]) = (E - F F)[i, j], and each step towards that gains three digits.
    turned = vectors.T @ matrix
    excess = turned @ turned.T
    roots = np.sqrt(excess.diagonal() + damping**2)
    np.fill_diagonal(excess, 0)
    sums = np.add.outer(roots, roots)
    first = excess / sums
    return vectors @ np.linalg.solve(np.diag(roots) + (excess - first @ first.T) / sums, turned)


def polar_within(parts: list[Prepared | Matrix], shape: tuple[int, ...]) -> Callable[[Matrix], Matrix]:
    """`polar`, for matrices K of this shape (a, b) whose columns are combinations of these k rows in all.

    With Q (a, k) a basis of the rows, polar(K) = Q polar(Q'K), which is small if k is.
    """
    if sum(map(len, parts)) > 0.7 * min(shape):
        return polar
    basis = np.linalg.qr(np.vstack([rows[:] for rows in parts]).T)[0]
    return lambda matrix: basis @ polar(basis.T @ matrix)


def cross(x: Matrix, y: Matrix) -> Matrix:
    """A'D / k, for A (k, a) and D (k, b). Zero if k is 0."""
    return x.T @ y / max(len(x), 1)


def check_assignment(
    x: Matrix, y: Matrix, mapping: Matrix, columns: Indices, prices: Matrix, where: str
) -> Matrix:
    """K = cross of the matched rows, for A (h, a), D (l, b) and W (a, b). The matched score is sum(K * W).

    The shorter side chooses, so `columns` are rows of A if h > l. No price may be negative.
    """
    if len(x) > len(y):
        return check_assignment(y, x, mapping.T, columns, prices, where).T
    last = int(columns.max())  # The opening's last block may be narrower than the others in its witness.
    require(last < len(y), "witness", where, f"columns from 0 to {len(y) - 1}", last)
    taken = np.flatnonzero(np.bincount(columns))
    require(len(taken) == len(x), "permutation", where, f"{len(x)} distinct columns", len(taken))
    every_price = np.zeros(len(y), np.float32)
    every_price[taken] = prices
    matched = cross(x, y.take(columns, axis=0))
    gap = _price_bound(x, y, mapping, every_price) - float(np.vdot(matched, mapping))
    require(gap <= ASSIGNMENT_GAP, "assignment", where, f"at most {ASSIGNMENT_GAP} from optimal", gap)
    return matched


def _price_bound(x: Matrix, y: Matrix, mapping: Matrix, prices: Matrix) -> float:
    """(sum_i max_j (s[i, j] - p[j]) + sum_j p[j]) / h, for s (h, l), in float32 and a tile at a time.

    The prices are one more column of the product, so each score is visited only once.
    """
    count, width = len(x), min(mapping.shape)
    left, right = (np.empty((len(side), width + 1), np.float32) for side in (x, y))
    left[:, width], right[:, width] = -1, prices
    if mapping.shape[1] == width:
        left[:, :width], right[:, :width] = x.astype(np.float32) @ mapping.astype(np.float32), y
    else:
        left[:, :width], right[:, :width] = x, y.astype(np.float32) @ mapping.T.astype(np.float32)
    best = np.full(count, -np.inf, np.float32)
    for _, rows, tile in tiles(right, left):
        np.maximum(best[rows], tile.max(axis=0), out=best[rows])
    return float(best.sum(dtype=np.float64) + prices.sum(dtype=np.float64)) / count


def check_clusters(rows: Matrix, labels: Indices, count: int, where: str) -> tuple[Matrix, Matrix]:
    """The centres (c, d) of rows (k, d), and their shares (c,), if the labels are a k-means optimum."""
    sizes = np.bincount(labels)
    used = np.flatnonzero(sizes).tolist()
    require(used == list(range(count)), "labels", where, f"each label from 0 to {count - 1}", used)
    members = np.zeros((count, len(rows)))
    members[labels, np.arange(len(rows))] = 1
    centres, shares = members @ rows / sizes[:, None], sizes / len(rows)
    # |v - e|^2 = |v|^2 - (2 v.e - |e|^2), and the bracket's mean over the rows of centre e is |e|^2.
    squares = np.einsum("ij,ij->i", centres, centres)
    closeness = 2 * centres @ rows.T
    closeness -= squares[:, None]
    excess = float(closeness.max(axis=0).mean() - shares @ squares)
    expected = f"rows within {CLUSTER_EXCESS} of their nearest centre, on average"
    require(excess <= CLUSTER_EXCESS, "k-means", where, expected, excess)
    return centres, shares


def check_matching(x: Matrix, y: Matrix, known_x: Matrix, known_y: Matrix, where: str) -> None:
    """No swap raises sum(G * H) + trace(L), for centres E* (c, a), F* (c, b) and pairs (p, a), (p, b).

    A swap is the reflection I - d d', with d = e_a - e_b. So it changes the value by
    (d'Gd)(d'Hd) - d'(2GH + L)d, and one product gives that for all swaps.
    """
    g, h, linear = x @ x.T, y @ y.T, 2 * (x @ known_x.T) @ (y @ known_y.T).T
    gain = float((_forms(g) * _forms(h) - _forms(2 * g @ h + linear)).max())
    most = 1e-12 + 1e-9 * len(x) * (np.abs(g).max() * np.abs(h).max() + np.abs(linear).max())
    require(gain <= most, "cluster matching", where, f"no swap to gain over {most:.1e}", gain)


def _forms(matrix: Matrix) -> Matrix:
    """d'Md for every d = e_a - e_b, as a (c, c) matrix like M."""
    half = matrix.diagonal() - matrix
    return half + half.T


def check_basis(rows: Matrix, basis: Matrix, where: str) -> Matrix:
    """X Q for rows X (n, d) and Q (d, r), if Q'Q = I and |X Q|^2 is the sum of X'X's top r eigenvalues."""
    rank = basis.shape[1]
    error = float(np.abs(basis.T @ basis - np.eye(rank)).max())
    require(error <= BASIS_MARGIN, "basis", where, f"orthonormal columns, within {BASIS_MARGIN}", error)
    coordinates = rows @ basis
    # X X' has the same eigenvalues as X'X, zeros aside, so the smaller one serves.
    gram = rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows
    most = float(np.linalg.eigvalsh(gram)[-rank:].sum()) / len(rows)
    kept = float(np.vdot(coordinates, coordinates)) / len(rows)
    agree(kept, most, "basis", f"{where}, the variance kept", BASIS_MARGIN)
    return coordinates
