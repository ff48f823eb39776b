"""Starting maps, from clustering each side and matching the clusters by their geometry."""

from typing import NamedTuple

import numpy as np

from capsule.analyses.align.aligners import Problem
from capsule.analyses.align.wasserstein.refine import batches
from capsule.solvers import kmeans, tabu
from capsule.solvers.arrays import Indices, Matrix, on_host
from capsule.solvers.linear import cross


class Start(NamedTuple):
    """Clusters with the same label are matched."""

    matrix: Matrix
    x_labels: Indices
    y_labels: Indices


class Geometry(NamedTuple):
    """One side's c centres, and their inner products: (c, c) with each other, (c, p) with known rows."""

    labels: Indices
    centres: Matrix
    gram: Matrix
    to_known: Matrix


def geometries(
    problem: Problem, stage: str, index: int, size: int, clusters: int, *, weighted: bool = False
) -> list[Geometry]:
    """The paper's centres count equally. `weighted` ones also match large clusters with large ones."""
    found = []
    sides = zip("xy", (problem.x, problem.y), (problem.known_x, problem.known_y), strict=True)
    for (side, all_rows, known), batch in zip(sides, batches(problem, stage, index, size), strict=True):
        rows = all_rows[batch]
        labels = kmeans.cluster(rows, clusters, problem.seed, f"map/{stage}/{side}/k-means", index)
        centres = on_host(kmeans.centres(rows, labels))
        if weighted:
            centres *= np.sqrt(clusters * np.bincount(labels) / len(rows))[:, None]
        points = np.vstack([centres, on_host(known)])
        if not weighted:
            points -= points.mean(axis=0)
        products = points[:clusters] @ points.T
        found.append(Geometry(labels, centres, products[:, :clusters], products[:, clusters:]))
    return found


def cluster_start(
    problem: Problem, stage: str, index: int, size: int, clusters: int, effort: int, *, weighted: bool = False
) -> Start:
    """E'F[q] / c, for c centres E and F and the permutation q that maximises <EE', (FF')[q, q]>.

    Known pairs add a linear term to that quadratic assignment.
    """
    x, y = geometries(problem, stage, index, size, clusters, weighted=weighted)
    linear = 2 * x.to_known @ y.to_known.T
    partner = tabu.search(x.gram, y.gram, linear=linear, steps=effort, seed=problem.seed, run=index)
    matrix = cross(x.centres, y.centres[partner])
    return Start(matrix, x.labels.astype(np.uint8), np.argsort(partner)[y.labels].astype(np.uint8))
