"""The costs of all n! assignments, a block at a time.

An assignment is a head and a tail, its last six positions. A block holds the assignments whose tails use
one set of rows. Within it, a walk down the tree of tails adds one position at a time to all heads at once.
Costs are only ever sums of squared differences: no square is expanded, so nothing cancels.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations

import numpy as np

from replay.deadline import Deadline
from replay.match.fields import Floats, Rows

TAIL = 6  # At n = 12 a block is then 720 x 720 costs, or 4 MB; at n = 13, 29 MB.


@cache
def orders(n: int) -> Rows:
    """The permutations of n in lexicographic order, (n!, n)."""
    return np.array(list(permutations(range(n))), dtype=np.intp)


@dataclass(frozen=True)
class Block:
    """`costs[t, h]` is that of `heads[h]` followed by `tails[t]`. Both are in lexicographic order."""

    heads: Rows
    tails: Rows
    costs: Floats


class Enumeration:
    """cost(p) = the mean over i < j of (A[i, j] - B[p[i], p[j]])^2, for A and B of shape (n, n)."""

    def __init__(self, a: Floats, b: Floats, deadline: Deadline) -> None:
        self.n, self.deadline = len(a), deadline
        self.split = max(self.n - TAIL, 0)
        # terms[i, j, r, s] is what the pair i < j costs when i has row r and j has row s.
        self._terms = np.subtract.outer(a, b) ** 2 / math.comb(self.n, 2)

    def tail_sets(self) -> Iterator[tuple[int, ...]]:
        return combinations(range(self.n), self.n - self.split)

    def costs_within(self, parts: Rows, start: int = 0) -> Floats:
        """The cost of the pairs inside each row of `parts`, which fills the positions from `start` on."""
        costs = np.zeros(len(parts))
        for i, j in combinations(range(parts.shape[1]), 2):
            costs += self._terms[start + i, start + j][parts[:, i], parts[:, j]]
        return costs

    def block(self, tail_set: tuple[int, ...]) -> Block:
        self.deadline.check()
        rows, length = np.array(tail_set), len(tail_set)
        others = np.array([row for row in range(self.n) if row not in tail_set], dtype=np.intp)
        heads, tails = others[orders(self.split)], rows[orders(length)]
        # across[k, r, h] is the cost between head h and the tail's position k, when that has rows[r].
        across = np.zeros((length, length, len(heads)))
        for i in range(self.split):
            across += self._terms[i, self.split :][:, rows].take(heads[:, i], axis=2)
        costs = self.costs_within(heads)[np.newaxis]
        for depth in range(length):
            branches = orders(length)[:: math.factorial(length - depth - 1), depth]
            grown = across[depth].take(branches.reshape(len(costs), -1), axis=0)
            grown += costs[:, np.newaxis]
            costs = grown.reshape(len(branches), len(heads))
        costs += self.costs_within(tails, self.split)[:, np.newaxis]
        return Block(heads, tails, costs)

    def cheapest(self, other_than: Rows | None) -> Rows:
        """An assignment of the lowest cost, once that one is left out."""
        best, lowest = np.arange(self.n), math.inf
        for tail_set in self.tail_sets():
            block = self.block(tail_set)
            if other_than is not None and tail_set == self._tail_set(other_than):
                block.costs[self._place(block, other_than)] = np.inf
            tail, head = divmod(int(block.costs.argmin()), len(block.heads))
            if block.costs[tail, head] < lowest:
                best, lowest = np.append(block.heads[head], block.tails[tail]), block.costs[tail, head]
        return best

    def cost(self, assignment: Rows) -> float:
        """One cost, to the last bit as its block has it, so that it compares equal to itself."""
        block = self.block(self._tail_set(assignment))
        return block.costs[self._place(block, assignment)].item()

    def _tail_set(self, assignment: Rows) -> tuple[int, ...]:
        return tuple(sorted(assignment[self.split :].tolist()))

    def _place(self, block: Block, assignment: Rows) -> tuple[int, int]:
        """Where an assignment's cost is, in the block of its tail set."""
        head, tail = assignment[: self.split], assignment[self.split :]
        return int((block.tails == tail).all(axis=1).argmax()), int(
            (block.heads == head).all(axis=1).argmax()
        )
