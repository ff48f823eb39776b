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
    """`size` rows of each side, drawn without replacement, in order."""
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
    """The permutation p that maximises sum_i x_i W . y_p(i), for k rows a side, with its certificate."""
    left, right = factors(single(x), single(y), matrix)
    return auction.assign(lambda rows: on_host(product(left[rows], right.T)), len(x), warm)


def refine(problem: Problem, matrix: Matrix, stage: str, size: int, steps: int) -> Chain:
    """W <- polar(X'Y[p] / k + P), `steps` times on fresh batches of k = `size` rows.

    One more assignment then measures the map: its objective is <W, X'Y[p] / k + P>.
    """
    one_batch = len(problem.x) == len(problem.y) == size
    found: list[auction.PricedAssignment] = []
    for step in range(steps + 1):
        x_rows, y_rows = batches(problem, stage, step, size)
        x, y = problem.x[x_rows], problem.y[y_rows]
        # Prices from another batch are no help: they follow that batch's share of each cluster.
        previous = found[-1] if found and one_batch else None
        found.append(answer := assign(x, y, matrix, previous))
        covariance = cross(x, y[answer.columns]) + problem.known
        if step == steps or (previous is not None and np.array_equal(answer.columns, previous.columns)):
            break
        matrix = polar(covariance)
    columns, prices = map(np.stack, zip(*found, strict=True))
    return Chain(matrix, float((covariance * matrix).sum()), compact(columns), prices)


def opening(problem: Problem, start: Matrix, size: int) -> tuple[Matrix, auction.PricedAssignment]:
    """W = polar(X'Y[p] / k + P) over k = min(n, m) rows, assigned block by block under `start`."""
    count = problem.size()
    x_order = shuffle(problem.seed, "map/opening/x", 0, len(problem.x))[:count]
    y_order = shuffle(problem.seed, "map/opening/y", 0, len(problem.y))[:count]
    # Scaling changes no optimum, and gives the certificate's tolerance its meaning.
    start = start / max(float(np.linalg.norm(start)), SHORTEST_ROW)
    covariance, found = problem.known, []
    for first in range(0, count, size):
        x, y = problem.x[x_order[first : first + size]], problem.y[y_order[first : first + size]]
        found.append(answer := assign(x, y, start))
        covariance = covariance + cross(x, y[answer.columns]) * (len(x) / count)
    return polar(covariance), auction.PricedAssignment(*map(np.concatenate, zip(*found, strict=True)))
