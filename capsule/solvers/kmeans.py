"""k-means with a k-means++ start.

scikit-learn's runs only on the CPU, draws from NumPy's generator and varies with the thread count.
"""

import numpy as np

from capsule import draws
from capsule.solvers.arrays import Array, Indices, like, on_host, single

# Lloyd's iteration stops when moving every row to its nearest centre would save less than this a row.
SETTLED = 1e-5


def cluster(rows: Array, count: int, seed: int, purpose: str, index: int) -> Indices:
    """A label for each row. Every label is used, even where rows repeat, so `count` <= rows."""
    rows = single(rows)
    everyone = np.arange(len(rows))
    lengths = on_host((rows * rows).sum(1))

    def squared_distances(points: Array) -> Array:
        return on_host((points * points).sum(1) - 2 * (rows @ points.T)) + lengths[:, None]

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

    labels = _nearest_labels(squared_distances(rows[seeds]))
    one_hot = np.eye(count, dtype=np.float32)
    sums = like(one_hot[labels], rows).T @ rows
    while True:
        distances = squared_distances(sums / like(np.bincount(labels), rows)[:, None])
        moved = _nearest_labels(distances)
        if (distances[everyone, labels] - distances[everyone, moved]).mean() <= SETTLED:
            return labels
        changed = np.flatnonzero(moved != labels)
        sums += like(one_hot[moved[changed]] - one_hot[labels[changed]], rows).T @ rows[changed]
        labels = moved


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
    members = np.eye(labels.max() + 1)[labels]
    return like(members / members.sum(0), rows).T @ rows
