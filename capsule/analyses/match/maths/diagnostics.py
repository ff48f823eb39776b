"""Numbers that describe two fields. None of them decides whether the pairing is recoverable.

`docs/match-format.md` defines each so that it does not depend on a choice among tied eigenvectors or
tied neighbours.
"""

import math
from typing import NamedTuple

import numpy as np

from capsule.analyses.match.maths.fields import (
    Field,
    Matrix,
    centred,
    entries,
    gram,
    mean_product,
    mean_square,
    without_hubs,
)
from capsule.draws import shuffle

COARSEST = 1e-10  # Rounding over spread. Beyond it, eigenvectors would differ between machines.
TIED = 1e-6
SMALLEST_RESIDUAL = 1e-3
MOST_DIRECTIONS = 32
SHARED_COSINE = 0.7
NULL_SHUFFLES = 9
FEWEST_FOR_THIRDS = 12
RIDGE = 1e-4
MOST_NEIGHBOURS = 10


class Diagnostics(NamedTuple):
    critical_correlation: float  # sqrt(4 ln n / n)
    effective_rank_x: float | None = None
    effective_rank_y: float | None = None
    directions_x: int | None = None
    directions_y: int | None = None
    hubness_x: float | None = None
    hubness_y: float | None = None
    hubless_pearson: float | None = None
    cka: float | None = None
    shared_directions: int | None = None
    shared_null: float | None = None
    shared_dimension: float | None = None
    neighbour_overlap: float | None = None


def describe(x: Field, y: Field, *, paired: bool, euclidean: bool, seed: int) -> Diagnostics:
    """If `paired`, row i of x belongs to row i of y."""
    a, b, n = x.distances, y.distances, len(x.distances)
    critical = math.sqrt(4 * math.log(n) / n)
    if any(field.constant or field.rounding > COARSEST * field.spread for field in (x, y)):
        return Diagnostics(critical)
    (x_rank, u), (y_rank, v) = spectrum(a), spectrum(b)
    apart = Diagnostics(critical, x_rank, y_rank, u.shape[1], v.shape[1], hubness(a), hubness(b))
    if not paired:
        return apart
    nulls = [shared_directions(u, v[shuffle(seed, "match/null", k, n)]) for k in range(NULL_SHUFFLES)]
    fit, score = shuffle(seed, "match/thirds", 0, n)[: n // 3 * 2].reshape(2, -1)
    hubless = hubless_pearson(a, b)
    return apart._replace(
        hubless_pearson=hubless,
        # The unbiased HSIC estimator is the inner product of two residuals, and it ignores additive
        # terms. So a linear kernel may be replaced by cosine distances, or by squared Euclidean ones.
        cka=_cka_of_euclidean(x, y) if euclidean else hubless,
        shared_directions=shared_directions(u, v),
        shared_null=float(np.mean(nulls)),
        shared_dimension=None
        if n < FEWEST_FOR_THIRDS
        else float(np.sum(_canonical(u[fit], v[fit]) * _canonical(u[score], v[score]))),
        neighbour_overlap=neighbour_overlap(x, y),
    )


def spectrum(distances: Matrix) -> tuple[float, Matrix]:
    """The effective rank, and a basis of the leading space, which never splits tied eigenvalues."""
    values, vectors = np.linalg.eigh(gram(distances))
    values, vectors = values[::-1], vectors[:, ::-1]
    shares = np.abs(values) / np.abs(values).sum()
    shares = shares[shares > 0]
    cuts = 1 + np.flatnonzero(np.minimum(values[:-1], -np.diff(values)) > TIED * np.abs(values).max())
    wide_enough = cuts[cuts >= min(MOST_DIRECTIONS, max(2, len(values) // 8))]
    width = wide_enough[0] if len(wide_enough) else cuts.max(initial=0)
    return float(np.exp(-shares @ np.log(shares))), vectors[:, :width].copy()


def hubness(distances: Matrix) -> float:
    """The share of the variance that the additive row-and-column model explains."""
    return 1 - mean_square(centred(without_hubs(distances))) / mean_square(centred(distances))


def hubless_pearson(a: Matrix, b: Matrix) -> float | None:
    residuals = []
    for distances in (a, b):
        residual = centred(without_hubs(distances))
        size = mean_square(residual) ** 0.5
        if size <= SMALLEST_RESIDUAL * mean_square(centred(distances)) ** 0.5:
            return None
        residuals.append(residual / size)
    return float(np.clip(mean_product(*residuals), -1, 1))


def _cka_of_euclidean(x: Field, y: Field) -> float | None:
    squares = [(field.distances / field.spread) ** 2 for field in (x, y)]
    varied = all(values.std() > TIED * values.mean() for values in map(entries, squares))
    return hubless_pearson(*squares) if varied else None


def shared_directions(u: Matrix, v: Matrix) -> int:
    """How many principal angles between two spaces have a cosine above 0.7."""
    if not (u.size and v.size):
        return 0
    return int(np.count_nonzero(np.linalg.svd(u.T @ v, compute_uv=False) > SHARED_COSINE))


def _canonical(u: Matrix, v: Matrix) -> Matrix:
    """The whitened cross-covariance, whose singular values are the canonical correlations."""

    def whitened(rows: Matrix) -> Matrix:
        rows = rows - rows.mean(axis=0)
        values, vectors = np.linalg.eigh(rows.T @ rows)
        return rows @ (vectors / np.sqrt(values + RIDGE)) @ vectors.T

    return whitened(u).T @ whitened(v)


def neighbour_overlap(x: Field, y: Field) -> float:
    """The share of nearest neighbours that the fields have in common, expected over ties."""
    n = len(x.distances)
    count = min(MOST_NEIGHBOURS, (n - 1) // 2)

    def credit(field: Field, row: int) -> Matrix:
        others = np.delete(field.distances[row], row)
        beyond = others - np.partition(others, count - 1)[count - 1]
        tied = np.abs(beyond) <= TIED * field.spread
        inside = (beyond < 0) & ~tied
        return inside + tied * ((count - inside.sum()) / tied.sum())

    return float(np.mean([credit(x, row) @ credit(y, row) for row in range(n)]) / count)
