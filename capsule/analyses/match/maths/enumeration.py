"""The cost of every assignment, in blocks that are each one matrix product.

Split the positions into a head and a tail. A block fixes which rows of b go to the head, and holds every
order of those (its rows) against every order of the rest (its columns). With centred fields,

    cost = constant - 2 / m * (pairs within the head + pairs within the tail + pairs across),

and the last term is linear in the tail's permutation matrix. At n = 12 that is 924 blocks of 720 x 720.
"""

from collections.abc import Callable, Iterable
from itertools import combinations, permutations
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from capsule.analyses.match.maths.fields import Assignment, Matrix, entries, mean_square
from capsule.parallel import each

Result = TypeVar("Result")

# A block's costs are right to this share of the fields' summed mean squares.
ROUNDING = 1e-14
SETTLED_AT_ONCE = 20_000
FEWEST_COSTS_FOR_A_THREAD = 2**18  # Smaller blocks are mostly Python, which threads only slow down.


class CostBlock(NamedTuple):
    """`costs[r, c]` is for `heads[r]` followed by `tails[c]`. Both run in lexicographic order."""

    heads: Assignment
    tails: Assignment
    costs: Matrix

    def assignment(self, flat_index: int | Assignment) -> Assignment:
        """Several indices give one row each."""
        row, column = np.divmod(flat_index, len(self.tails))
        return np.concatenate([self.heads[row], self.tails[column]], axis=-1)


class _Part:
    """The head or the tail: every order of its positions, and the products of pairs within it."""

    def __init__(self, a: Matrix) -> None:
        size = len(a)
        self.orders = np.array(list(permutations(range(size))), dtype=np.intp)
        positions = np.argsort(self.orders, axis=1)
        self._pairs = np.triu_indices(size, 1)
        self._weights = a[positions[:, self._pairs[0]], positions[:, self._pairs[1]]]

    def within(self, b: Matrix, rows: Assignment) -> Matrix:
        return self._weights @ b[rows[self._pairs[0]], rows[self._pairs[1]]]


class Enumeration:
    """The blocks for fields a and b of shape (n, n), which have m = n (n - 1) / 2 entries each."""

    def __init__(self, a: Matrix, b: Matrix) -> None:
        n = len(a)
        split = n // 2
        self._fields = a, b
        self.rounding = ROUNDING * (mean_square(a) + mean_square(b))
        a_values, b_values = entries(a), entries(b)
        self._constant = (a_values.mean() - b_values.mean()) ** 2 + a_values.var() + b_values.var()
        a = (a - a_values.mean()) * (-2 / len(a_values))
        self._b = b - b_values.mean()
        self._head, self._tail = _Part(a[:split, :split]), _Part(a[split:, split:])
        # [order of the head, position in the tail, which of the head's rows]
        self._across = np.ascontiguousarray(
            a[:split, split:][np.argsort(self._head.orders, axis=1)].transpose(0, 2, 1)
        )
        # The last two places of the product's factors add the pairs within the head and within the tail.
        tail_matrices = np.eye(n - split)[self._tail.orders].reshape(len(self._tail.orders), -1)
        self._right = np.vstack([tail_matrices.T, np.ones((2, len(tail_matrices)))])
        self._subsets = [
            (np.array(head), np.array([row for row in range(n) if row not in head]))
            for head in combinations(range(n), split)
        ]

    def __len__(self) -> int:
        return len(self._subsets)

    def block(self, index: int) -> CostBlock:
        head, tail = self._subsets[index]
        heads, tails = head[self._head.orders], tail[self._tail.orders]
        across = self._across.reshape(-1, len(head)) @ self._b[head[:, None], tail]
        left, right = np.ones((len(heads), len(self._right))), self._right.copy(order="K")
        left[:, :-2] = across.reshape(len(heads), -1)
        left[:, -2] = self._head.within(self._b, head) + self._constant
        right[-1] = self._tail.within(self._b, tail)
        return CostBlock(heads, tails, left @ right)

    def map(
        self, function: Callable[[CostBlock], Result], indices: Iterable[int] | None = None
    ) -> list[Result]:
        """`function` of these blocks, or of all."""
        return each(
            lambda index: function(self.block(index)),
            range(len(self)) if indices is None else indices,
            spread=len(self._head.orders) * len(self._tail.orders) >= FEWEST_COSTS_FOR_A_THREAD,
        )

    def at_most(self, block: CostBlock, limit: float) -> NDArray[np.bool_]:
        """Which costs are at most `limit`. Those too close to call are settled from the definition."""
        inside = block.costs <= limit - self.rounding
        possible = block.costs <= limit + self.rounding
        if np.count_nonzero(possible) > np.count_nonzero(inside):
            close = np.flatnonzero(possible & ~inside)
            for part in np.array_split(close, 1 + len(close) // SETTLED_AT_ONCE):
                inside.flat[part] = defined_costs(*self._fields, block.assignment(part)) <= limit
        return inside


def defined_costs(a: Matrix, b: Matrix, assignments: Assignment) -> Matrix:
    """mean_{i < j} (a[i, j] - b[p[i], p[j]])^2 for each row p of `assignments`, of shape (k, n).

    Straight from the definition, so that a perfect match costs exactly zero.
    """
    first, second = np.triu_indices(len(a), 1)
    differences = a[first, second] - b[assignments[:, first], assignments[:, second]]
    # In C order, a row is summed in the same way however many rows there are.
    return np.mean(np.ascontiguousarray(differences) ** 2, axis=1)


def every_cost(a: Matrix, b: Matrix) -> Matrix:
    """All n! costs in lexicographic order. For small n."""
    return defined_costs(a, b, np.array(list(permutations(range(len(a))))))
