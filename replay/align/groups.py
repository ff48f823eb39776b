"""The groups that both sides of the graded pairs show, and whether they are laid out alike."""

from typing import Any

import numpy as np

from replay.align.distances import SLACK, farthest_first, nearest, squared_distances
from replay.align.rows import Indices, Matrix
from replay.draws import shuffle

MOST_CENTRES, STEPS, SHUFFLES = 30, 5, 199
FLOOR = 1e-6  # Separations that are exactly 0, as those of one-hot rows, come out as noise below this.


def group_keys(x: Matrix, y: Matrix, seed: int) -> dict[str, Any]:
    """`groups`, `groups_pearson` and `groups_p`, for rows of length 1: x (q, a) and y (q, b)."""
    # Centring changes no distance, and keeps the digits of rows that all point one way.
    sides = [rows - rows.mean(axis=0) for rows in (x, y)]
    sides = [rows / np.sqrt(np.vdot(rows, rows) / len(rows)) for rows in sides]
    labels = _labels(sides)
    groups = np.flatnonzero(np.bincount(labels) >= 3)
    first, second = (separations(rows, labels)[np.ix_(groups, groups)] for rows in sides)
    pearson, p = _likeness(first, second, seed)
    return {"groups": len(groups), "groups_pearson": pearson, "groups_p": p}


def separations(rows: Matrix, labels: Indices) -> Matrix:
    """|c_g - c_h|^2 - v (1 / n_g + 1 / n_h) as (k, k), 0 for g = h, for rows (q, d) in k clusters."""
    centres, sizes = _means(rows, labels), np.bincount(labels)
    noise = np.square(rows - centres[labels]).sum() / (len(rows) - len(sizes)) / sizes
    table = squared_distances(centres, centres) - np.add.outer(noise, noise)
    np.fill_diagonal(table, 0)
    return table


def _labels(sides: list[Matrix]) -> Indices:
    """Steps 1 to 3."""
    joint = np.hstack(sides)
    count = min(MOST_CENTRES, len(joint) // 5)
    centres = joint[farthest_first(lambda row: squared_distances(joint[[row]], joint)[0], count)[0]]
    for _ in range(STEPS):
        labels = _label(joint, centres)
        centres = _means(joint, labels)
    sizes = np.bincount(labels)
    shares, tables = sizes / len(joint), [separations(rows, labels) for rows in sides]
    apart = np.all([table > shares @ table @ shares / 4 + FLOOR for table in tables], axis=0)
    largest, *others = np.argsort(-sizes, kind="stable")
    kept = [largest]
    for cluster in others:
        if sizes[cluster] >= 2 and apart[cluster, kept].all():
            kept.append(cluster)
    return _label(joint, centres[kept])


def _label(rows: Matrix, centres: Matrix) -> Indices:
    return np.unique(nearest(rows, centres), return_inverse=True)[1]


def _means(rows: Matrix, labels: Indices) -> Matrix:
    sizes = np.bincount(labels)
    return np.eye(len(sizes))[labels].T @ rows / sizes[:, None]


def _likeness(x: Matrix, y: Matrix, seed: int) -> tuple[float | None, float | None]:
    """Pearson's r of two symmetric (k, k) tables over g < h, and its p under relabellings of the second.

    A relabelling keeps the mean and the deviation, so each r is a mean of products of standard scores.
    """
    g, h = np.triu_indices(len(x), 1)
    if len(x) < 4 or any(table[g, h].std() <= 1e-3 * abs(table[g, h].mean()) + FLOOR for table in (x, y)):
        return None, None
    x, y = ((table - table[g, h].mean()) / table[g, h].std() for table in (x, y))
    orders = np.array([np.arange(len(x)), *(shuffle(len(x), seed, "map/groups", i) for i in range(SHUFFLES))])
    correlations = y[orders[:, g], orders[:, h]] @ x[g, h] / len(g)
    return float(correlations[0]), float(np.mean(correlations >= correlations[0] - SLACK))
