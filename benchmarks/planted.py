"""Two views of planted clusters, with a known pairing."""

import numpy as np
from numpy.typing import NDArray


def planted(
    rows: int,
    *,
    clusters: int = 12,
    latent: int = 24,
    widths: tuple[int, int] = (32, 48),
    distortion: float = 0.25,
    decay: float = 0.0,
    seed: int = 0,
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int64]]:
    """Returns x, y and each row's cluster. Clusters differ in size.

    Each view moves every cluster by `distortion`, adds noise, and rotates into its own width.
    Latent direction i is scaled by i^-decay.
    """
    random = np.random.default_rng(seed)
    labels = random.choice(clusters, rows, p=random.dirichlet(np.full(clusters, 4.0)))
    shared = random.normal(size=(clusters, latent))[labels] + 0.5 * random.normal(size=(rows, latent))
    views = []
    for width in widths:
        own = distortion * random.normal(size=(clusters, latent))[labels]
        points = (shared + own) * np.arange(1, latent + 1) ** -decay
        rotation = np.linalg.qr(random.normal(size=(width, latent))).Q
        view = points.astype(np.float32) @ rotation.T.astype(np.float32)
        view += 0.3 * view.std() * random.standard_normal(view.shape, np.float32)
        views.append(view)
    return views[0], views[1], labels


def equal_clusters(
    rows: int, clusters: int, seed: int
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]]:
    """The same for equally likely clusters, so that any difference in their sizes is sampling."""
    random, latent = np.random.default_rng(seed), 12
    labels = random.integers(clusters, size=rows)
    shared = random.normal(size=(clusters, latent))[labels] + 0.4 * random.normal(size=(rows, latent))
    x, y = (
        shared @ np.linalg.qr(random.normal(size=(width, latent))).Q.T
        + 0.1 * random.normal(size=(rows, width))
        for width in (32, 48)
    )
    return x, y, labels
