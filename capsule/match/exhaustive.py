"""The blind solver, and the later step that scores against the truth. Both try every assignment."""

from typing import NamedTuple

import numpy as np

from capsule.match.enumeration import Enumeration
from capsule.match.fields import Assignment, Matrix, cost


class Solution(NamedTuple):
    answer: Assignment  # The lexicographically first optimum.
    best_cost: float
    optima: int
    gap: float | None


class Standing(NamedTuple):
    """Where the truth stands among all assignments, and how many rows the optima get right."""

    truth_rank: int
    truth_rank_high: int
    correct_min: int
    correct_mean: float
    correct_max: int


def solve(a: Matrix, b: Matrix, tolerance: float) -> Solution:
    """It sees two bare fields and nothing else."""
    blocks = Enumeration(a, b)
    minima = np.array([blocks.block(index).costs.min() for index in range(len(blocks))])
    limit = minima.min() + tolerance
    runner_up = minima.min(where=minima > limit, initial=np.inf)
    firsts, cheapest, optima = [], [], 0
    for index in np.flatnonzero(minima <= limit).tolist():
        block = blocks.block(index)
        optimal = block.costs <= limit
        optima += int(np.count_nonzero(optimal))
        runner_up = block.costs.min(where=~optimal, initial=runner_up)
        firsts.append(block.assignment(int(optimal.argmax())).tolist())
        cheapest.append(block.assignment(int(block.costs.argmin())))
    # Taken from the definition, a perfect match costs exactly zero.
    best_cost = min(cost(a, b, assignment) for assignment in cheapest)
    gap = float(runner_up - minima.min()) if np.isfinite(runner_up) else None
    return Solution(np.array(min(firsts)), best_cost, optima, gap)


def standing(a: Matrix, b: Matrix, truth: Assignment, best_cost: float, tolerance: float) -> Standing:
    blocks = Enumeration(a, b)
    truth_cost = cost(a, b, truth)
    cheaper = no_dearer = 0
    optima_with = np.zeros(len(a) + 1, dtype=np.int64)  # By number of correct rows.
    for index in range(len(blocks)):
        heads, tails, costs = blocks.block(index)
        lowest = costs.min()
        if lowest > truth_cost + tolerance:
            continue
        cheaper += int(np.count_nonzero(costs < truth_cost - tolerance))
        no_dearer += int(np.count_nonzero(costs <= truth_cost + tolerance))
        if lowest <= best_cost + tolerance:
            split = heads.shape[1]
            in_head = (heads == truth[:split]).sum(axis=1, dtype=np.uint8)
            in_tail = (tails == truth[split:]).sum(axis=1, dtype=np.uint8)
            correct = np.add.outer(in_head, in_tail)[costs <= best_cost + tolerance]
            optima_with += np.bincount(correct, minlength=len(optima_with))
    counts = np.flatnonzero(optima_with)
    mean = float(optima_with[counts] @ counts / optima_with.sum())
    return Standing(cheaper + 1, no_dearer, int(counts[0]), mean, int(counts[-1]))


def gate(standing: Standing) -> str:
    if standing.truth_rank > 1:
        return "shallower"
    return "tied" if standing.truth_rank_high > 1 else "deeper"
