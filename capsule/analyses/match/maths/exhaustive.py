"""The blind solver, and the later step that scores against the truth. Both try every assignment."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.analyses.match.maths.enumeration import CostBlock, Enumeration, defined_costs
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
    """The least `fields.cost` over all n! assignments. It sees two bare (n, n) fields and nothing else."""
    blocks = Enumeration(a, b)
    minima = np.array(blocks.map(lambda block: block.costs.min()))
    best = _cheapest_few(blocks, minima)
    best_costs = defined_costs(a, b, best)
    order = np.argsort(best_costs, kind="stable")
    best_cost = float(best_costs.min())
    limit = best_cost + tolerance
    holds_optima = minima <= limit + blocks.rounding

    def optima_of(block: CostBlock) -> tuple[int, list[int], float]:
        """How many it has, the first, and the least of its other costs."""
        optimal = blocks.at_most(block, limit)
        first = block.assignment(int(optimal.argmax())).tolist()
        return int(np.count_nonzero(optimal)), first, block.costs.min(where=~optimal, initial=np.inf)

    counts, firsts, others = zip(*blocks.map(optima_of, np.flatnonzero(holds_optima).tolist()), strict=True)
    answer = np.array(min(compress(firsts, counts)))
    runner_up = minima.min(where=~holds_optima, initial=min(others))
    gap = float(runner_up - best_cost) if np.isfinite(runner_up) else None
    return Solution(answer, best_cost, sum(counts), gap, best[order], best_costs[order].tolist())


def _cheapest_few(blocks: Enumeration, minima: Matrix) -> Assignment:
    """The k cheapest assignments lie in the k blocks with the lowest minima."""

    def cheapest(block: CostBlock) -> tuple[Matrix, Assignment]:
        few = np.argpartition(block.costs, min(BEST_FEW, block.costs.size) - 1, axis=None)[:BEST_FEW]
        return block.costs.flat[few], block.assignment(few)

    lowest = np.argsort(minima, kind="stable")[:BEST_FEW].tolist()
    costs, assignments = zip(*blocks.map(cheapest, lowest), strict=True)
    return np.concatenate(assignments)[np.argsort(np.concatenate(costs), kind="stable")[:BEST_FEW]]


def rank_truth(a: Matrix, b: Matrix, truth: Assignment, best_cost: float, tolerance: float) -> TruthRanking:
    """The rank runs from 1 + #{cost < truth's - tolerance} to #{cost <= truth's + tolerance}."""
    blocks = Enumeration(a, b)
    [truth_cost] = defined_costs(a, b, truth[None])

    def tally(block: CostBlock) -> NDArray[np.int64]:
        """Those cheaper than the truth, those no dearer, and then the optima by number of correct rows."""
        heads, tails, costs = block
        found, lowest = np.zeros(len(a) + 3, np.int64), costs.min() - blocks.rounding
        if lowest > truth_cost + tolerance:
            return found
        found[0] = np.count_nonzero(blocks.at_most(block, np.nextafter(truth_cost - tolerance, -np.inf)))
        found[1] = np.count_nonzero(blocks.at_most(block, truth_cost + tolerance))
        if lowest <= best_cost + tolerance:
            split = heads.shape[1]
            in_head = (heads == truth[:split]).sum(axis=1, dtype=np.uint8)
            in_tail = (tails == truth[split:]).sum(axis=1, dtype=np.uint8)
            correct = np.add.outer(in_head, in_tail)[blocks.at_most(block, best_cost + tolerance)]
            found[2:] = np.bincount(correct, minlength=len(a) + 1)
        return found

    total = np.sum(blocks.map(tally), axis=0)
    (cheaper, no_dearer), optima_with = total[:2].tolist(), total[2:]
    counts = np.flatnonzero(optima_with)
    mean = float(optima_with[counts] @ counts / optima_with.sum())
    return TruthRanking(cheaper + 1, no_dearer, int(counts[0]), mean, int(counts[-1]))


def gate(ranking: TruthRanking) -> str:
    """How the truth's cost compares with that of the cheapest other assignment."""
    if ranking.truth_rank > 1:
        return "shallower"
    return "tied" if ranking.truth_rank_high > 1 else "deeper"
