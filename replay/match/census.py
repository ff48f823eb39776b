"""Counts over all assignments, with every cut-off moved down and up by the rounding band."""

import math
from dataclasses import dataclass

import numpy as np

from replay.match.enumeration import Block, Enumeration
from replay.match.fields import Rows

BEST_FEW = 10


@dataclass
class Optima:
    """The assignments that cost at most `cutoff`, gathered block by block."""

    cutoff: float
    count: int = 0
    first: tuple[int, ...] | None = None  # In lexicographic order.
    next_cost: float = math.inf  # The cheapest that is not among them.
    correct_min: float = math.inf
    correct_max: float = -math.inf
    correct_total: int = 0

    def add(self, block: Block, truth: Rows | None) -> None:
        inside = block.costs <= self.cutoff
        count = int(np.count_nonzero(inside))
        if count < inside.size:
            self.next_cost = min(self.next_cost, float(np.where(inside, np.inf, block.costs).min()))
        if not count:
            return
        self.count += count
        head = inside.any(axis=0).argmax()
        first = (*block.heads[head].tolist(), *block.tails[inside[:, head].argmax()].tolist())
        self.first = min(first, self.first or first)
        if truth is not None:
            split = block.heads.shape[1]
            in_tail = (block.tails == truth[split:]).sum(axis=1, dtype=np.int8)
            in_head = (block.heads == truth[:split]).sum(axis=1, dtype=np.int8)
            correct = np.add.outer(in_tail, in_head)
            if count < inside.size:
                correct = correct[inside]
            self.correct_min = min(self.correct_min, int(correct.min()))
            self.correct_max = max(self.correct_max, int(correct.max()))
            self.correct_total += int(correct.sum(dtype=np.int32))


@dataclass(frozen=True)
class Census:
    assignments: int  # How many costs were computed.
    lowest: list[float]  # The best few costs, lowest first.
    narrow: Optima
    wide: Optima
    truth_cost: float  # This and the ranks mean nothing without a truth.
    truth_rank: tuple[int, int]
    truth_rank_high: tuple[int, int]


def take_census(enumeration: Enumeration, truth: Rows | None, tolerance: float, band: float) -> Census:
    """One pass finds the best few and the ranks. A second revisits only the blocks that hold an optimum."""
    truth_cost = math.nan if truth is None else enumeration.cost(truth)
    # A cost is below a cut-off when it is at most the float just before that.
    cutoffs = [math.nextafter(truth_cost - tolerance + shift, -math.inf) for shift in (-band, band)]
    cutoffs += [truth_cost + tolerance + shift for shift in (-band, band)]
    # The truth is the 1 that starts each rank, so it is taken out of any count that would include it.
    ranks = [1 - (truth_cost <= cutoff) for cutoff in cutoffs]
    assignments, minima, lowest = 0, {}, np.full(BEST_FEW, np.inf)
    for tail_set in enumeration.tail_sets():
        costs = enumeration.block(tail_set).costs
        assignments += costs.size
        minima[tail_set] = float(costs.min())
        if minima[tail_set] < lowest[-1]:
            lowest = np.sort(np.append(lowest, costs[costs < lowest[-1]]))[:BEST_FEW]
        for index, cutoff in enumerate(cutoffs):
            if minima[tail_set] <= cutoff:
                ranks[index] += int(np.count_nonzero(costs <= cutoff))

    best_cost = float(lowest[0])
    narrow, wide = Optima(best_cost + tolerance - band), Optima(best_cost + tolerance + band)
    for tail_set, minimum in minima.items():
        block = enumeration.block(tail_set) if minimum <= wide.cutoff else None
        for optima in (narrow, wide):
            if block:
                optima.add(block, truth)
            else:
                optima.next_cost = min(optima.next_cost, minimum)
    if wide.count == 1:  # Some assignment is an optimum, however wide the band.
        narrow = wide
    best_few = lowest[:assignments].tolist()
    return Census(assignments, best_few, narrow, wide, truth_cost, (ranks[0], ranks[1]), (ranks[2], ranks[3]))
