"""The blind solver, and the later step that scores against the truth. Both try every assignment."""

from typing import NamedTuple

import numpy as np

from capsule.analyses.match.maths.enumeration import Enumeration, defined_costs
from capsule.analyses.match.maths.fields import Assignment, Matrix

BEST_FEW = 10


class Solution(NamedTuple):
    answer: Assignment  # The lexicographically first optimum.
    best_cost: float
    optima: int
    gap: float | None
    best: Assignment  # The cheapest few, a row each, cheapest first.
    best_costs: list[float]


class TruthRanking(NamedTuple):
    """Where the truth ranks among all assignments, and how many rows the optima get right."""

    truth_rank: int
    truth_rank_high: int
    correct_min: int
    correct_mean: float
    correct_max: int


def solve(a: Matrix, b: Matrix, tolerance: float) -> Solution:
    """It sees two bare fields and nothing else."""
    blocks = Enumeration(a, b)
    minima = np.array([blocks.block(index).costs.min() for index in range(len(blocks))])
    best = _cheapest_few(blocks, minima)
    best_costs = defined_costs(a, b, best)
    order = np.argsort(best_costs, kind="stable")
    best_cost = float(best_costs.min())
    limit = best_cost + tolerance
    holds_optima = minima <= limit + blocks.rounding
    runner_up = minima.min(where=~holds_optima, initial=np.inf)
    firsts, optima = [], 0
    for index in np.flatnonzero(holds_optima).tolist():
        block = blocks.block(index)
        optimal = blocks.at_most(block, limit)
        runner_up = block.costs.min(where=~optimal, initial=runner_up)
        if count := int(np.count_nonzero(optimal)):
            optima += count
            firsts.append(block.assignment(int(optimal.argmax())).tolist())
    gap = float(runner_up - best_cost) if np.isfinite(runner_up) else None
    return Solution(np.array(min(firsts)), best_cost, optima, gap, best[order], best_costs[order].tolist())


def _cheapest_few(blocks: Enumeration, minima: Matrix) -> Assignment:
    """The k cheapest assignments lie in the k blocks with the lowest minima."""
    costs, assignments = [], []
    for index in np.argsort(minima, kind="stable")[:BEST_FEW].tolist():
        block = blocks.block(index)
        few = np.argpartition(block.costs, min(BEST_FEW, block.costs.size) - 1, axis=None)[:BEST_FEW]
        costs.append(block.costs.flat[few])
        assignments.append(block.assignment(few))
    return np.concatenate(assignments)[np.argsort(np.concatenate(costs), kind="stable")[:BEST_FEW]]


def rank_truth(a: Matrix, b: Matrix, truth: Assignment, best_cost: float, tolerance: float) -> TruthRanking:
    blocks = Enumeration(a, b)
    [truth_cost] = defined_costs(a, b, truth[None])
    cheaper = no_dearer = 0
    optima_with = np.zeros(len(a) + 1, dtype=np.int64)  # By number of correct rows.
    for index in range(len(blocks)):
        heads, tails, costs = block = blocks.block(index)
        lowest = costs.min() - blocks.rounding
        if lowest > truth_cost + tolerance:
            continue
        cheaper += int(np.count_nonzero(blocks.at_most(block, np.nextafter(truth_cost - tolerance, -np.inf))))
        no_dearer += int(np.count_nonzero(blocks.at_most(block, truth_cost + tolerance)))
        if lowest <= best_cost + tolerance:
            split = heads.shape[1]
            in_head = (heads == truth[:split]).sum(axis=1, dtype=np.uint8)
            in_tail = (tails == truth[split:]).sum(axis=1, dtype=np.uint8)
            correct = np.add.outer(in_head, in_tail)[blocks.at_most(block, best_cost + tolerance)]
            optima_with += np.bincount(correct, minlength=len(optima_with))
    counts = np.flatnonzero(optima_with)
    mean = float(optima_with[counts] @ counts / optima_with.sum())
    return TruthRanking(cheaper + 1, no_dearer, int(counts[0]), mean, int(counts[-1]))


def gate(ranking: TruthRanking) -> str:
    if ranking.truth_rank > 1:
        return "shallower"
    return "tied" if ranking.truth_rank_high > 1 else "deeper"
