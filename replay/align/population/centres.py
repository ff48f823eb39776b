"""One side's centres for a stage and a generation, and the features whose products imitate their kernel."""

from math import sqrt

import numpy as np

from replay.align.population.arithmetic import (
    FULL,
    LENGTH,
    dot,
    double,
    rounded,
    single,
    unit,
    whole,
    whole_rows,
)
from replay.align.population.draws import Draws
from replay.align.population.factors import orthonormal, sign, whitener
from replay.align.population.side import Side
from replay.align.population.stages import Stage
from replay.align.rows import Indices, Matrix

CLUSTER_STEPS = 3
FEWEST_CENTRES = 40
RANK_WEIGHT = 1.5
RIDGE = 2.0**12


class Centres:
    """`features` U, `weighted` Ua and `duals` Z are (k, r), and the `known` rows' features Up are (p, r)."""

    def __init__(self, side: Side, stage: Stage, generation: int, draws: Draws) -> None:
        rows, known = side.described(stage.components, stage.whitening)
        count = min(stage.centres, max(FEWEST_CENTRES, len(rows) // stage.rows_a_centre))
        firsts = draws.shuffle(f"{stage.name}/centres/{side.name}", generation, len(rows))[:count]
        self.labels, self.directions = cluster(rows, firsts)
        self.sizes = double(np.bincount(self.labels))
        kernel, own = _kernel(self.directions, known, self.sizes), len(self.sizes)
        features, self.duals, positive_duals = _factor(
            kernel[:own], self.directions, self.sizes, stage.features
        )
        if len(known):
            extended = whole(kernel @ positive_duals)
            ratio = dot(features, extended[:own]) / max(dot(extended[:own], extended[:own]), 1)
            features = whole(np.vstack([features, extended[own:] * ratio]))
        features = np.rint(features / sqrt(max((features * features).sum(axis=1).max(), 1)) * LENGTH)
        self.features, self.known = features[:own], features[own:]
        self.weighted = self.features * self.sizes[:, None]

    def means(self, rows: Matrix) -> Matrix:
        """Of rows that describe the searched rows, one for each."""
        return rounded(_sums(rows, self.labels), self.sizes[:, None])

    def regression(self, rows: Matrix) -> Matrix:
        """The matrix that takes a centre's features to the mean of its rows, up to scale."""
        return whole(self.duals.T @ self.means(rows))


def cluster(rows: Matrix, firsts: Indices) -> tuple[Indices, Matrix]:
    """Spherical k-means: the labels and the directions."""
    directions = rows[firsts]
    for _ in range(CLUSTER_STEPS):
        nearest = (rows @ directions.T).argmax(axis=1)
        labels = (np.cumsum(np.bincount(nearest) > 0) - 1)[nearest]
        directions = single(unit(_sums(rows, labels), LENGTH))
    return labels, directions


def _sums(rows: Matrix, labels: Indices) -> Matrix:
    """The sum of each label's rows. Every label is used."""
    sizes = np.bincount(labels)
    return np.add.reduceat(rows[np.argsort(labels)], np.cumsum(sizes) - sizes, dtype=np.float64)


def _kernel(directions: Matrix, known: Matrix, sizes: Matrix) -> Matrix:
    """K (k + p, k): cosines with the centres, plus the ranks of those cosines."""
    own = len(directions)
    cosines = rounded(np.vstack([directions, known]) @ directions.T, 2**12).astype(np.intp)
    cosines -= cosines.min()
    equal = np.bincount(cosines[:own].ravel(), minlength=cosines.max() + 1)
    below = np.cumsum(equal) - equal
    ranks = np.rint((below + equal / 2) / own**2 * 2**11)[cosines]
    return whole(_standard(double(cosines), sizes) + RANK_WEIGHT * _standard(ranks, sizes))


def _standard(matrix: Matrix, sizes: Matrix) -> Matrix:
    """Centred both ways and scaled, in place, with each centre counted by its size."""
    own = matrix[: len(sizes)]
    matrix -= rounded(matrix @ sizes, sizes.sum())[:, None]
    matrix -= rounded(sizes @ own, sizes.sum())
    matrix /= sqrt(max(sizes @ (own * own) @ sizes, 1))
    return matrix


def _factor(kernel: Matrix, directions: Matrix, sizes: Matrix, most: int) -> tuple[Matrix, ...]:
    """U, Z and Zp, at most `most` wide. U U' is near the positive part of K*, and U'Z near diagonal."""
    roots, count = np.sqrt(sizes), len(sizes)
    weighted = whole(kernel * roots[:, None] * roots)
    probes = np.vstack([directions.T, np.eye(min(count, most), count)])[: min(count, most)] * roots
    basis = orthonormal(whole_rows(probes) @ weighted)
    gram = whole(whole(basis @ weighted) @ basis.T)
    positive = sign(gram) + FULL * np.eye(len(gram))
    gram = whole(positive @ gram)
    gram = whole(gram + gram.T + RIDGE * np.eye(len(gram)))
    inverse_root = whole(whitener(gram))
    features = whole((whole(inverse_root @ gram) @ basis).T / roots[:, None])
    rows = inverse_root, whole(inverse_root @ positive)
    duals, positive_duals = (whole((own @ basis).T * roots[:, None]) for own in rows)
    return features, duals, positive_duals
