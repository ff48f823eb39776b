"""`couple`: Sinkhorn's scaling in whole numbers, for each of a stack of scores."""

import numpy as np

from replay.align.population.arithmetic import log2, power, single
from replay.align.population.pieces import CACHED_ENTRIES
from replay.align.rows import Matrix
from replay.vectors import blocks

OCTAVES, STEPS_AN_OCTAVE = 20, 16
TOP = 2.0**OCTAVES  # The largest weight, and the largest scaling.
ROW_MASS = 2.0**12  # What a row of the plan sums to, before it is rounded.
VALUE_GRID = 2.0**20

_FIRST_OCTAVE = np.concatenate([TOP / power(np.array([2.0]), step) for step in range(STEPS_AN_OCTAVE)])
TABLE = np.concatenate([*(np.rint(_FIRST_OCTAVE / 2**octave) for octave in range(OCTAVES)), [1.0]])


class Coupling:
    """For scores (c, k, m) in float32, whose memory the plan takes over. `scalings` are (m,) or (c, m)."""

    def __init__(
        self,
        scores: Matrix,
        sharpness: np.float32,
        masses: tuple[Matrix, Matrix],
        scalings: Matrix,
        steps: int,
    ) -> None:
        self._room, self._sharpness, self._masses = scores, sharpness, masses
        count, height, width = scores.shape
        self._blocks = list(blocks(height, max(CACHED_ENTRIES // (count * width), 1)))
        self._peaks = scores.max(axis=2, keepdims=True)
        self._weights = weights = np.empty(scores.shape)
        for rows in self._blocks:
            gaps = np.subtract(self._peaks[:, rows], scores[:, rows], out=scores[:, rows])
            gaps *= sharpness
            TABLE.take(gaps.astype(np.intp), mode="clip", out=weights[:, rows])  # The cast is the floor.
        for _ in range(steps):
            row_scalings = _scale(masses[0] / (weights @ scalings[..., None])[..., 0])
            scalings = _scale(masses[1] / (row_scalings[:, None] @ weights)[:, 0])
        self.scalings = scalings
        self._totals = weights @ scalings[..., None]

    def plan(self) -> Matrix:
        """P (c, k, m), in float32."""
        scalings, divisors = single(self.scalings)[..., None, :], single(self._totals / ROW_MASS)
        for rows in self._blocks:
            part = self._room[:, rows]
            part[...] = self._weights[:, rows]
            part *= scalings
            part /= divisors[:, rows]
            np.rint(part, out=part)
        return self._room

    def values(self) -> Matrix:
        """The dual value of each problem, (c,)."""
        x_masses, y_masses = self._masses
        peaks = self._peaks.astype(np.float64) * (float(self._sharpness) / STEPS_AN_OCTAVE)
        rows = np.rint((peaks + log2(self._totals / TOP))[..., 0] * VALUE_GRID)
        columns = np.rint(log2(self.scalings / (y_masses / y_masses.sum())) * VALUE_GRID)
        return (rows @ x_masses / x_masses.sum() - columns @ y_masses / y_masses.sum()) / VALUE_GRID


def _scale(ratios: Matrix) -> Matrix:
    ratios /= ratios.max(axis=1, keepdims=True)
    ratios *= TOP
    return np.ceil(ratios, out=ratios)
