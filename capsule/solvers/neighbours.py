"""Distances among rows, and choices by distance that rounding cannot sway."""

import numpy as np

from capsule.solvers.arrays import Indices, Matrix

# Squared distances of unit rows that are this close count as equal, and the first of them is taken.
EQUAL = 1e-9


def squared_distances(a: Matrix, b: Matrix) -> Matrix:
    """|a_i - b_j|^2, of shape (n, m), for rows of shapes (n, d) and (m, d)."""
    return (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * (a @ b.T)


def from_gram(gram: Matrix) -> Matrix:
    """G[i, i] + G[j, j] - G[i, j] - G[j, i]: the squared distances of points with the inner products G."""
    return np.add.outer(gram.diagonal(), gram.diagonal()) - gram - gram.T


def nearest_of(distances: Matrix) -> Indices:
    """For each row of squared distances, the column of the least."""
    return (distances <= distances.min(axis=1, keepdims=True) + EQUAL).argmax(axis=1)


def farthest_first(distances: Matrix, count: int) -> tuple[list[int], Matrix]:
    """Row 0, and then each time the row farthest from those taken, by their (n, n) squared distances.

    It also returns how far each row after the first was, squared. Those never grow.
    """
    taken, radii, left = [0], [], distances[0]
    for _ in range(count - 1):
        radii.append(left.max())
        taken.append(int((left >= radii[-1] - EQUAL).argmax()))
        left = np.minimum(left, distances[taken[-1]])
    return taken, np.array(radii)
