"""Assign rows under a map, then fit the map to the assignment."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.analyses.align.aligners import Problem
from capsule.draws import shuffle
from capsule.solvers import auction
from capsule.solvers.arrays import Array, Indices, Matrix, compact, on_host, product, single
from capsule.solvers.linear import SHORTEST_ROW, cross, factors, polar


def batches(problem: Problem, stage: str, index: int, size: int) -> tuple[Indices, Indices]:
    """`size` rows of each side, or all of a side that has fewer: drawn without replacement, in order."""
    return (
        _batch(problem.seed, f"map/{stage}/x", index, len(problem.x), size),
        _batch(problem.seed, f"map/{stage}/y", index, len(problem.y), size),
    )


@lru_cache(maxsize=64)  # The trials of a round share their batches.
def _batch(seed: int, purpose: str, index: int, count: int, size: int) -> Indices:
    return np.sort(shuffle(seed, purpose, index, count)[:size])


class Chain(NamedTuple):
    """A refined map, its blind objective, and the assignments that certify both."""

    map: Matrix
    objective: float
    columns: Indices
    prices: NDArray[np.float32]


def assign(
    x: Array, y: Array, matrix: Matrix, warm: auction.PricedAssignment | None = None
) -> auction.PricedAssignment:
    """A partner for each row of the shorter side, or else of x, so that the sum of x W . y is greatest."""
    short, long = sorted(factors(single(x), single(y), matrix), key=len)
    spare = len(long) - len(short)
    return auction.assign(lambda rows: on_host(product(short[rows], long.T)), len(short), warm, spare=spare)


def matched_cross(x: Array, y: Array, columns: Indices) -> Matrix:
    """The cross-covariance of the pairs that `assign` made."""
    return cross(x, y[columns]) if len(x) <= len(y) else cross(x[columns], y)


def refine(problem: Problem, matrix: Matrix, stage: str, size: int, steps: int) -> Chain:
    """W <- polar(X'Y[p] / k + P), `steps` times on fresh batches of up to `size` rows, the shorter of k.

    One more assignment then measures the map: its objective is <W, X'Y[p] / k + P>.
    """
    one_batch = max(len(problem.x), len(problem.y)) <= size
    found: list[auction.PricedAssignment] = []
    for step in range(steps + 1):
        x_rows, y_rows = batches(problem, stage, step, size)
        x, y = problem.x[x_rows], problem.y[y_rows]
        # Prices from another batch are no help: they follow that batch's share of each cluster.
        previous = found[-1] if found and one_batch else None
        found.append(answer := assign(x, y, matrix, previous))
        covariance = matched_cross(x, y, answer.columns) + problem.known
        if step == steps or (previous is not None and np.array_equal(answer.columns, previous.columns)):
            break
        matrix = polar(covariance)
    columns, prices = map(np.stack, zip(*found, strict=True))
    return Chain(matrix, float((covariance * matrix).sum()), compact(columns), prices)


def opening(
    problem: Problem, start: Matrix, size: int, *, cut: bool
) -> tuple[Matrix, auction.PricedAssignment]:
    """W = polar(X'Y[p] / k + P) over k = min(n, m) pairs, assigned block by block under `start`.

    The shorter side's last block chooses from a whole block of the other, unless that is `cut` to k rows.
    """
    count = problem.size()
    most = count if cut else None
    x_order = shuffle(problem.seed, "map/opening/x", 0, len(problem.x))[:most]
    y_order = shuffle(problem.seed, "map/opening/y", 0, len(problem.y))[:most]
    # Scaling changes no optimum, and gives the certificate's tolerance its meaning.
    start = start / max(float(np.linalg.norm(start)), SHORTEST_ROW)
    covariance, found = problem.known, []
    for first in range(0, count, size):
        x, y = problem.x[x_order[first : first + size]], problem.y[y_order[first : first + size]]
        found.append(answer := assign(x, y, start))
        covariance = covariance + matched_cross(x, y, answer.columns) * (len(answer.columns) / count)
    return polar(covariance), auction.PricedAssignment(*map(np.concatenate, zip(*found, strict=True)))
