"""k-means with a k-means++ start.

scikit-learn's runs only on the CPU, draws from NumPy's generator and varies with the thread count.
"""

from collections.abc import Callable

import numpy as np

from capsule import draws
from capsule.solvers.arrays import Array, Indices, like, on_host, single

# Lloyd's iteration stops when moving every row to its nearest centre would save less than this a row.
SETTLED = 1e-5


def cluster(rows: Array, count: int, seed: int, purpose: str, index: int) -> Indices:
    """Labels l, of shape (n,), at a local minimum of sum_i |rows[i] - centre[l(i)]|^2, for rows (n, d).

    Every label is used, even where rows repeat, so `count` <= n.
    """
    rows = single(rows)
    squared_distances = _distances_from(rows)
    tries = 2 + int(np.log(count))
    chances = draws.uniform(seed, purpose, index, count * tries).reshape(count, tries)
    seeds = [int(chances[0, 0] * len(rows))]
    nearest = squared_distances(rows[seeds])[:, 0]
    for chance in chances[1:]:
        weights = np.cumsum(nearest.clip(0), dtype=np.float64)
        tried = np.searchsorted(weights, chance * weights[-1])
        after = np.minimum(squared_distances(rows[tried]), nearest[:, None])
        best = after.sum(0).argmin()
        seeds.append(int(tried[best]))
        nearest = after[:, best]
    return cluster_from(rows, rows[seeds])


def cluster_from(rows: Array, start: Array) -> Indices:
    """As `cluster`, by Lloyd's iteration from these centres, of shape (count, d)."""
    rows, everyone = single(rows), np.arange(len(rows))
    squared_distances = _distances_from(rows)
    labels = _nearest_labels(squared_distances(single(start)))
    one_hot = np.eye(len(start), dtype=np.float32)
    sums = like(one_hot[labels], rows).T @ rows
    while True:
        distances = squared_distances(sums / like(np.bincount(labels), rows)[:, None])
        moved = _nearest_labels(distances)
        if (distances[everyone, labels] - distances[everyone, moved]).mean() <= SETTLED:
            return labels
        changed = np.flatnonzero(moved != labels)
        sums += like(one_hot[moved[changed]] - one_hot[labels[changed]], rows).T @ rows[changed]
        labels = moved


def _distances_from(rows: Array) -> Callable[[Array], Array]:
    lengths = on_host((rows * rows).sum(1))
    return lambda points: on_host((points * points).sum(1) - 2 * (rows @ points.T)) + lengths[:, None]


def _nearest_labels(distances: Array) -> Indices:
    """An empty cluster takes the row that is farthest from its centre, and is then at distance zero."""
    labels = distances.argmin(1)
    count = distances.shape[1]
    for empty in np.flatnonzero(np.bincount(labels, minlength=count) == 0):
        spare = np.bincount(labels, minlength=count)[labels] > 1
        row = np.where(spare, distances.min(1), -np.inf).argmax()
        labels[row], distances[row, empty] = empty, 0
    return labels


def centres(rows: Array, labels: Indices) -> Array:
    """The mean of each cluster's rows, of shape (clusters, d)."""
    members = np.eye(labels.max() + 1)[labels]
    return like(members / members.sum(0), rows).T @ rows
