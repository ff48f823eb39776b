"""Whether some pairs' groups lie alike on the two sides, so that more than their sizes can match them."""

from typing import NamedTuple

import numpy as np

from capsule.draws import shuffle
from capsule.solvers.arrays import Indices, Matrix
from capsule.solvers.neighbours import EQUAL, farthest_first, nearest_of, squared_distances

MOST_CLUSTERS, PAIRS_PER_CLUSTER, STEPS = 30, 5, 5
SMALLEST_GROUP, FEWEST_GROUPS = 3, 4
DISTINCT = 0.25  # Of the mean squared distance between groups.
NEGLIGIBLE = 1e-6  # Of a side's variance. One-hot rows have groups at no distance, but for rounding.
SHUFFLES = 199
LEAST_SPREAD = 1e-3  # Of distances, over their mean.


class GroupGeometry(NamedTuple):
    """How many groups there are, the correlation of their distances, and its p-value under relabelling."""

    groups: int
    groups_pearson: float | None = None
    groups_p: float | None = None


def group_geometry(x: Matrix, y: Matrix, seed: int) -> GroupGeometry:
    """For q pairs of unit rows. They are not centred, since the mean lies nearer to the larger groups."""
    x, y = (rows / np.sqrt(rows.var(axis=0).sum()) for rows in (x, y))
    labels = _groups(x, y)
    large = np.flatnonzero(np.bincount(labels) >= SMALLEST_GROUP)
    if len(large) < FEWEST_GROUPS:
        return GroupGeometry(len(large))
    a, b = (_between(rows, labels)[np.ix_(large, large)] for rows in (x, y))
    upper = np.triu_indices(len(large), 1)
    if any(own[upper].std() <= LEAST_SPREAD * abs(own[upper].mean()) + NEGLIGIBLE for own in (a, b)):
        return GroupGeometry(len(large))
    orders = [np.arange(len(large)), *(shuffle(seed, "map/groups", k, len(large)) for k in range(SHUFFLES))]
    found, *nulls = (np.corrcoef(a[upper], b[np.ix_(order, order)][upper])[0, 1] for order in orders)
    return GroupGeometry(len(large), float(found), float(np.mean([found, *nulls] >= found - EQUAL)))


def _groups(x: Matrix, y: Matrix) -> Indices:
    """Many clusters of the pairs, less each that is one with a larger on either side."""
    rows = np.hstack([x, y])
    count = min(MOST_CLUSTERS, len(rows) // PAIRS_PER_CLUSTER)
    centres = rows[farthest_first(squared_distances(rows, rows), count)[0]]
    for _ in range(STEPS):
        centres = _centres(rows, labels := _labels(rows, centres))
    sizes = np.bincount(labels)
    apart = np.ones((len(sizes), len(sizes)), bool)
    for own in (x, y):
        between = _between(own, labels)
        apart &= between > DISTINCT * (sizes @ between @ sizes) / len(rows) ** 2 + NEGLIGIBLE
    kept: list[int] = []
    for cluster in np.argsort(-sizes, kind="stable").tolist():
        if not kept or (sizes[cluster] > 1 and apart[cluster, kept].all()):
            kept.append(cluster)
    return _labels(rows, centres[kept])


def _labels(rows: Matrix, centres: Matrix) -> Indices:
    """Each row's nearest centre, numbered with no gaps."""
    return np.unique(nearest_of(squared_distances(rows, centres)), return_inverse=True)[1]


def _centres(rows: Matrix, labels: Indices) -> Matrix:
    members = np.eye(labels.max() + 1)[labels]
    return members.T @ rows / members.sum(axis=0)[:, None]


def _between(rows: Matrix, labels: Indices) -> Matrix:
    """|c_g - c_h|^2 - v (1 / n_g + 1 / n_h): the centres' squared distances, less what the rows' noise adds.

    Without that, small groups would seem far from the others on both sides.
    """
    centres, sizes = _centres(rows, labels), np.bincount(labels)
    variance = ((rows - centres[labels]) ** 2).sum() / (len(rows) - len(sizes))
    between = squared_distances(centres, centres) - variance * np.add.outer(1 / sizes, 1 / sizes)
    np.fill_diagonal(between, 0)
    return between
