"""One generation's clusters of a side, each described by how it ranks among the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capsule.analyses.align.population.sides import LENGTH, Rows
from capsule.solvers import exact
from capsule.solvers.arrays import Indices, Matrix, double, product, single

LLOYD_STEPS = 3
SIGN_STEPS = 10
RIDGE = 2.0**12
RANKS = 1.5  # Their weight in the kernel, against that of the cosines.


def sums(rows: Rows | Matrix, labels: Indices) -> Matrix:
    """The sum of each cluster's rows. Every label up to the largest is used."""
    order = np.argsort(labels, kind="stable")
    firsts = np.searchsorted(labels[order], np.arange(labels.max() + 1))
    return np.add.reduceat(double(rows[order]), firsts)


def cluster(rows: Rows, firsts: Indices) -> tuple[Indices, Rows]:
    """Spherical k-means from the rows `firsts`: each row's label, and the centres. Empty clusters go."""
    centres = rows[firsts]
    for _ in range(LLOYD_STEPS):
        labels = np.unique(product(rows, centres.T).argmax(1), return_inverse=True)[1]
        centres = single(exact.unit(sums(rows, labels), LENGTH))
    return labels, centres


@dataclass(frozen=True)
class Centres:
    """k clusters. Their `features`, (k, r), have nearly the inner products of their centred kernel."""

    labels: Indices
    sizes: Matrix
    directions: Rows
    features: Matrix
    duals: Matrix  # (k, r). duals' features is a multiple of the identity.
    known: Matrix  # The features of the known rows.

    @cached_property
    def weighted(self) -> Matrix:
        return self.features * self.sizes[:, None]

    def regression(self, rows: Rows | Matrix) -> Matrix:
        """The matrix (r, d) that best predicts `rows`, one for each label, from their clusters' features."""
        return exact.whole(self.duals.T @ (sums(rows, self.labels) / self.sizes[:, None]).round())


def described(rows: Rows, known: Rows, firsts: Indices, count: int) -> Centres:
    """The clusters of `rows` from `firsts`, with at most `count` features."""
    labels, directions = cluster(rows, firsts)
    sizes, k = double(np.bincount(labels)), len(directions)
    kernel = _kernel(product(np.vstack([directions, known]), directions.T), sizes)
    start = np.hstack([directions, np.eye(k)]).T[: min(k, count)]
    features, duals, positive_duals = _factored(kernel[:k], start, sizes)
    if len(known):  # Nystrom's extension, at the scale that it would give the centres.
        extended = exact.whole(product(kernel, positive_duals))
        gain = exact.dot(features, extended[:k]) / max(exact.dot(extended[:k], extended[:k]), 1)
        features = exact.whole(np.vstack([features, extended[k:] * gain]))
    longest = np.sqrt(max((features * features).sum(1).max(), 1))
    features = (features / longest * LENGTH).round()
    return Centres(labels, sizes, directions, features[:k], duals, features[k:])


def _factored(kernel: Matrix, start: Matrix, sizes: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Features, from a Cholesky factor of the kernel within the span of K `start`'; their duals; and the
    part of those that the kernel takes back to the features."""
    roots = np.sqrt(sizes)
    weighted = exact.whole(kernel * roots[:, None] * roots)
    basis = exact.orthonormal(product(exact.whole_rows(start * roots), weighted))
    gram = exact.whole(exact.whole(product(basis, weighted)) @ basis.T)
    # Ranks give the kernel negative eigenvalues. sign(G) + I projects onto the others.
    identity = np.eye(len(gram))
    positive = exact.polar(gram, SIGN_STEPS) + exact.FINE * identity
    gram = exact.whole(positive @ gram)
    gram = exact.whole(gram + gram.T + RIDGE * identity)
    whitener = exact.whole(exact.whitener(gram))
    return (
        exact.whole((exact.whole(whitener @ gram) @ basis).T / roots[:, None]),
        exact.whole((whitener @ basis).T * roots[:, None]),
        exact.whole((exact.whole(whitener @ positive) @ basis).T * roots[:, None]),
    )


def _kernel(products: Rows, sizes: Matrix) -> Matrix:
    """Cosines mixed with their ranks, and centred: (k + p, k), for k centres and then p known rows.

    Under cosines alone a few tight groups outweigh all other structure, and wrong maps fit best.
    """
    k = len(sizes)
    cosines = (products * 2.0**-12).round().astype(np.intp)
    cosines -= cosines.min()
    counts = np.bincount(cosines[:k].ravel(), minlength=cosines.max() + 1)
    ranks = ((np.cumsum(counts) - counts / 2) / k**2 * 2.0**11).round()
    parts = [_standard(part, sizes) for part in (double(cosines), ranks[cosines])]
    return exact.whole(parts[0] + RANKS * parts[1])


def _standard(kernel: Matrix, sizes: Matrix) -> Matrix:
    k, rows = len(sizes), sizes.sum()
    kernel = kernel - (kernel @ sizes / rows).round()[:, None]
    kernel -= (sizes @ kernel[:k] / rows).round()
    return kernel / np.sqrt(max(sizes @ (kernel[:k] * kernel[:k]) @ sizes, 1))
