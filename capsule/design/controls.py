"""The fits that are not blind: from pairs, from wrong pairs, from nothing, and probes."""

import numpy as np

from capsule import draws
from capsule.solvers.arrays import Indices, Matrix
from capsule.solvers.linear import ridge


def wrong_partners(groups: Indices, seed: int) -> Indices:
    """A cycle through each group, so that no row keeps its partner or leaves its group."""
    order = draws.shuffle(seed, "design/shuffled", 0, len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    partners = np.empty_like(order)
    for members in np.split(order, np.cumsum(np.bincount(groups))[:-1]):
        partners[members] = np.roll(members, -1)
    return partners


def intercept(classes: Indices, *, priors: bool) -> Matrix:
    return np.bincount(classes) / len(classes) * priors


def probe(rows: Matrix, classes: Indices, offset: Matrix) -> Matrix:
    """Ridge onto one-hot classes less `offset`, without forming them."""
    sums = np.zeros((len(offset), rows.shape[1]))
    np.add.at(sums, classes, rows)
    return ridge(rows.T @ rows, sums.T - np.outer(rows.sum(axis=0), offset))
