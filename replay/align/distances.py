"""The two choices by distance of docs/grade-format.md, which rounding cannot sway."""

from collections.abc import Callable

import numpy as np

from replay.align.rows import Indices, Matrix

SLACK = 1e-9


def squared_distances(left: Matrix, right: Matrix) -> Matrix:
    """|u|^2 + |v|^2 - 2 u . v as (n, m), for the rows u of (n, d) and v of (m, d)."""
    lengths = [np.einsum("ij,ij->i", rows, rows) for rows in (left, right)]
    return np.maximum(np.add.outer(*lengths) - 2 * (left @ right.T), 0)


def nearest(rows: Matrix, points: Matrix) -> Indices:
    """For each row of (n, d), the first of the points (m, d) within 1e-9 of the least squared distance."""
    squares = squared_distances(rows, points)
    return (squares <= squares.min(axis=1, keepdims=True) + SLACK).argmax(axis=1)


def farthest_first(squares_from: Callable[[int], Matrix], count: int) -> tuple[list[int], Matrix]:
    """The first `count` rows taken, and their spacings, of which the first is infinite.

    `squares_from` gives one row's squared distances to all.
    """
    taken, greatest, gaps = [0], [np.inf], squares_from(0)
    while len(taken) < count:
        greatest.append(gaps.max())
        taken.append(int((gaps >= greatest[-1] - SLACK).argmax()))
        gaps = np.minimum(gaps, squares_from(taken[-1]))
    return taken, np.sqrt(greatest)
