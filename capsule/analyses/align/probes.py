"""Linear probes, which predict classes from one side alone. They show what the features hold."""

import numpy as np

from capsule.solvers.arrays import Indices, Matrix, product
from capsule.solvers.linear import ridge


def intercept(classes: Indices, *, priors: bool) -> Matrix:
    """p: each class's share of the rows, or zeros."""
    return np.bincount(classes) / len(classes) * priors


def probe(rows: Matrix, classes: Indices, offset: Matrix) -> Matrix:
    """(R'R + I)^-1 R'(T - p), of shape (d, c), for rows R and one-hot classes T, which are not formed."""
    sums = np.zeros((len(offset), rows.shape[1]))
    np.add.at(sums, classes, rows)
    return ridge(product(rows.T, rows), sums.T - np.outer(rows.sum(axis=0), offset))
