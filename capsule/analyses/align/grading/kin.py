"""Whether a map tells an item from its kin: the pairs that are most like it in what the sides share."""

import numpy as np
from numpy.typing import NDArray

from capsule.analyses.align.ranks import TIE
from capsule.solvers.arrays import Matrix
from capsule.solvers.neighbours import EQUAL, from_gram

RIDGE = 3  # In mean variances.
PAIRS_PER_NEIGHBOUR, FEWEST_NEIGHBOURS = 50, 2
NOTHING_SHARED = 1e-6
# Two comparisons that have a pair in common are correlated by about this much, when there is no signal.
CORRELATION = 1 / 6

Kin = NDArray[np.bool_]


def kin_of(x: Matrix, y: Matrix) -> Kin:
    """A symmetric (q, q) mask, for q pairs of prepared rows: each is among the other's nearest fiftieth.

    Nearness is in the sides' regularised canonical coordinates, each scaled by its correlation to the
    fourth power. That leaves the strongest shared directions, which are those of groups and gradients.
    With H = K (K + ridge I)^-1 for a side's centred Gram matrix K, their inner products are
    (Hx Hy)^4 Hx + (Hy Hx)^4 Hy.
    """
    x_hat, y_hat = _hat(x), _hat(y)
    shared = x_hat @ y_hat
    fourth = np.linalg.matrix_power(shared, 4)
    distances = from_gram(fourth @ x_hat + fourth.T @ y_hat)
    distances = distances / distances.mean() if np.trace(shared) > NOTHING_SHARED else 0 * distances
    np.fill_diagonal(distances, np.inf)
    count = max(FEWEST_NEIGHBOURS, len(x) // PAIRS_PER_NEIGHBOUR)
    near = distances <= np.partition(distances, count - 1, axis=1)[:, count - 1, None] + EQUAL
    return near & near.T


def _hat(rows: Matrix) -> Matrix:
    rows = rows - rows.mean(axis=0)
    gram = rows @ rows.T
    return np.linalg.solve(gram + RIDGE * np.trace(gram) / rows.shape[1] * np.eye(len(gram)), gram)


def closest(kin: Kin, x: Matrix, y: Matrix, share: int) -> Kin:
    """The one in `share` of the comparisons whose rows are closest, by |x_i - x_j|^2 + |y_i - y_j|^2.

    Where groups are smaller than a neighbourhood, kin cross them, but these still lie within one.
    """
    distances = from_gram(x @ x.T + y @ y.T)
    ordered = np.sort(distances[np.triu(kin)])
    return kin & (distances <= ordered[(len(ordered) - 1) // share] + EQUAL)


def swapped(kin: Kin, similarities: Matrix) -> float:
    """The share of kin i and j for which S[i, j] + S[j, i] exceeds S[i, i] + S[j, j]. A tie counts a half.

    If the sides share only which group a row is in, it is 0.5, however well the groups are matched.
    """
    leads = from_gram(similarities)[np.triu(kin)]
    return float(np.mean((leads < -TIE) / 2 + (leads <= TIE) / 2))


def standard_error(kin: Kin) -> float:
    """That of `swapped` with no signal: sqrt(e + sum_i k_i (k_i - 1) / 6) / 2e, for e comparisons."""
    degrees = kin.sum(axis=1)
    return float(np.sqrt(degrees.sum() / 2 + CORRELATION * degrees @ (degrees - 1)) / degrees.sum())
