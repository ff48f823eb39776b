"""Wasserstein Procrustes: assign rows under a map, then fit the map to the assignment."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.draws import shuffle
from capsule.solvers import auction
from capsule.solvers.arrays import Array, Indices, Matrix, beside, compact, on_host, single
from capsule.solvers.linear import SHORTEST_ROW, cross, polar


@dataclass(frozen=True)
class Problem:
    """All that a solver sees: prepared rows in shuffled order, any known pairs, and a seed."""

    x: Array
    y: Array
    known_x: Array
    known_y: Array
    seed: int

    @cached_property
    def known(self) -> Matrix:
        return cross(self.known_x, self.known_y)

    def size(self, *limits: int) -> int:
        return min(len(self.x), len(self.y), *limits)

    def batches(self, stage: str, index: int, size: int) -> tuple[Indices, Indices]:
        return (
            _batch(self.seed, f"map/{stage}/x", index, len(self.x), size),
            _batch(self.seed, f"map/{stage}/y", index, len(self.y), size),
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


def factors(x: Array, y: Array, matrix: Matrix) -> tuple[Array, Array]:
    """Two arrays whose rows' dot products are x W y', in the narrower of the two spaces."""
    matrix = beside(matrix, x)
    return (x, y @ matrix.T) if x.shape[1] < y.shape[1] else (x @ matrix, y)


def assign(x: Array, y: Array, matrix: Matrix, warm: auction.Assignment | None = None) -> auction.Assignment:
    left, right = factors(single(x), single(y), matrix)
    return auction.assign(lambda rows: on_host(left[rows] @ right.T), len(x), warm)


def refine(problem: Problem, matrix: Matrix, stage: str, size: int, steps: int) -> Chain:
    """`steps` steps on fresh batches, then one more assignment that only measures the map."""
    one_batch = len(problem.x) == len(problem.y) == size
    found: list[auction.Assignment] = []
    for step in range(steps + 1):
        x_rows, y_rows = problem.batches(stage, step, size)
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


def opening(problem: Problem, start: Matrix, size: int) -> tuple[Matrix, auction.Assignment]:
    """The first map: one pass over the rows, assigned block by block under `start`."""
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
    return polar(covariance), auction.Assignment(*map(np.concatenate, zip(*found, strict=True)))
