"""One side's rows in whole numbers, and their principal components."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsule.parallel import blocks, each
from capsule.solvers import exact
from capsule.solvers.arrays import Matrix, double, product, single

LENGTH = 2.0**11  # Of a row. The product of two such rows is exact in float32.
MOST_SEARCHED = 8_192
# The search depends on how well the leading axes are whitened. The others matter only as a space.
SEARCHED_AXES, AXIS_STEPS = 128, 24
MOST_AXES, LATE_STEPS = 256, 4
# Whitening stops short of axes this much fainter than the first, which are noise.
FAINT = 2.0**-9

Rows = NDArray[np.float32]


class WholeSide:
    """Made from a side's stored rows, (n, d), and those of the known pairs, (p, d)."""

    def __init__(self, name: str, rows: NDArray[Any], known: NDArray[Any], seed: int) -> None:
        self.name, self.seed = name, seed
        sums = each(lambda block: exact.unit(rows[block], exact.FINE).sum(0), blocks(len(rows), 256))
        self._mean = np.sum(sums, axis=0) / len(rows)
        self.rows, self.known = self.centred(rows), self.centred(known)
        self._axes, self._variances = self._principal_axes()

    def centred(self, stored: NDArray[Any]) -> Rows:
        rows = np.empty(stored.shape, np.float32)

        def fill(block: slice) -> None:
            rows[block] = exact.unit(exact.unit(stored[block], exact.FINE) - self._mean, LENGTH)

        each(fill, blocks(len(rows), 256))
        return rows

    @property
    def searched(self) -> Rows:
        """The rows are in shuffled order, so these are a fair sample."""
        return self.rows[:MOST_SEARCHED]

    def _principal_axes(self) -> tuple[Rows, Matrix]:
        rows, width = double(self.searched), self.rows.shape[1]
        start = exact.noise(self.seed, f"population/axes/{self.name}", 0, min(MOST_AXES, *rows.shape), width)
        moments = product(rows.T, rows)
        first = exact.leading_axes(moments, start[:SEARCHED_AXES], AXIS_STEPS)[0]
        axes, variances = exact.leading_axes(moments, np.vstack([first, start[SEARCHED_AXES:]]), LATE_STEPS)
        return single(exact.unit(axes, LENGTH)), variances

    def components(self, rows: Rows, count: int, whitening: int) -> Rows:
        """The first `count`, each times its variance to the power -`whitening` / 16, at one length again."""
        scales = exact.power(self._variances[:count] + FAINT, whitening)
        return single(exact.unit(product(rows, self._axes[:count].T) / scales, LENGTH))
