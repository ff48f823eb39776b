"""A picture's patch features, grouped into segments. Each function returns one vector for each segment."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh
from sklearn.cluster import k_means
from sklearn.exceptions import ConvergenceWarning

from capsule.solvers.arrays import Matrix
from capsule.solvers.linear import unit

Box = tuple[float, float, float, float]  # Left, top, right and bottom, as shares of the picture.


def spectral(grid: Matrix, count: int, seed: int) -> Matrix:
    """Ng, Jordan and Weiss's spectral clustering of a (side, side, width) grid, on its positive cosines."""
    patches = unit(grid.reshape(-1, grid.shape[-1]))
    affinity = np.maximum(patches @ patches.T, 0)
    np.fill_diagonal(affinity, 1)
    scale = affinity.sum(axis=1) ** -0.5
    leading = [len(patches) - count, len(patches) - 1]
    _, vectors = eigh(affinity * np.outer(scale, scale), subset_by_index=leading)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # A flat picture has fewer.
        _, labels, _ = k_means(unit(vectors), count, n_init=1, random_state=seed)
    return np.array([patches[labels == label].mean(axis=0) for label in np.unique(labels)])


def boxed(grid: Matrix, boxes: Sequence[Box]) -> Matrix:
    """Each box's patches, weighted by how much of them it covers."""
    edges = np.linspace(0, 1, len(grid) + 1)

    def covered(low: float, high: float) -> Matrix:
        return np.diff(np.clip(edges, low, high))

    weights = np.array([np.outer(covered(top, end), covered(left, right)) for left, top, right, end in boxes])
    weights = weights.reshape(len(boxes), -1)
    return weights / weights.sum(axis=1, keepdims=True) @ unit(grid.reshape(-1, grid.shape[-1]))
