"""The costs of assignments between two fields, and the tolerance and margins that go with them."""

import math

import numpy as np

from replay.match.fields import Field, Rows, correlation


class Costs:
    def __init__(self, x: Field, y: Field, constant: tuple[bool, ...], distance: str, zscore: bool) -> None:
        """`x` and `y` are the conditioned fields, each `constant` or not; `a` and `b` the final ones."""
        self.a, self.b = (x.zscored(constant[0]), y.zscored(constant[1])) if zscore else (x, y)
        scale, rounding = self.a.size**2 + self.b.size**2, self.a.rounding + self.b.rounding
        self.tolerance = 1e-12 * (1 if distance == "cosine" or zscore else scale)
        self.band = 1e-14 * scale + 2 * math.sqrt(scale) * rounding + rounding**2
        self.margin = 10 * self.band
        self.constant = any(constant)
        self.pearson_margin = 1e-12 + 100 * (x.coarseness + y.coarseness)

    def of(self, assignment: Rows) -> float:
        """The mean over i < j of (A[i, j] - B[p[i], p[j]])^2, for the assignment p of shape (n,)."""
        return float(np.mean((self.a.entries - self.b.reordered(assignment).entries) ** 2))

    def pearson(self, assignment: Rows) -> float | None:
        return None if self.constant else correlation(self.a.entries, self.b.reordered(assignment).entries)

    def cheapest_swap(self, assignment: Rows) -> tuple[float, tuple[int, int]]:
        """The lowest cost that one swap leads to, and the swap's two rows.

        Swapping i and j changes the cost by 2 / m times the sum, over every other k, of
        (A[i, k] - A[j, k]) (B[i, k] - B[j, k]). One product gives all those sums. It only picks the swap,
        whose cost then comes from the definition.
        """
        a, b = self.a.matrix(), self.b.reordered(assignment).matrix()
        product = a @ b
        halves = np.subtract(product.diagonal()[:, np.newaxis], np.multiply(a, b, out=a), out=a)
        halves -= product
        changes = np.add(halves, halves.T, out=b)
        np.fill_diagonal(changes, np.inf)
        i, j = sorted(divmod(int(changes.argmin()), len(changes)))
        del a, b, product, halves, changes  # To make room for the cost's own matrices.
        swapped = assignment.copy()
        swapped[[i, j]] = assignment[[j, i]]
        return self.of(swapped), (i, j)
