"""A side: its centred rows, and their principal components."""

import numpy as np

from replay.align.population.arithmetic import FULL, LENGTH, double, power, single, unit, whole
from replay.align.population.draws import Draws
from replay.align.population.factors import axes
from replay.align.population.pieces import in_pieces
from replay.align.rows import Matrix
from replay.deadline import Deadline

MOST_SEARCHED = 8_192
FIRST_AXES, FIRST_STEPS = 128, 24
ALL_AXES, LAST_STEPS = 256, 4
VARIANCE_FLOOR = 2.0**-9


class Side:
    """Its rows and components are whole numbers up to L, in float32."""

    def __init__(self, name: str, stored: Matrix, known: Matrix, draws: Draws, deadline: Deadline) -> None:
        self.name, self._deadline = name, deadline
        width = stored.shape[1]
        sums = in_pieces(lambda piece: unit(stored[piece], FULL).sum(axis=0), len(stored), width, deadline)
        self._mean = sum(sums, np.zeros(width)) / len(stored)
        self.rows, self.known = self.centred(stored), self.centred(known)
        self.searched = self.rows[:MOST_SEARCHED]
        self._axes, self._variances = self._principal_axes(draws)
        self._described: dict[tuple[int, int], tuple[Matrix, Matrix]] = {}

    def centred(self, stored: Matrix) -> Matrix:
        rows = np.empty(stored.shape, np.float32)

        def fill(piece: slice) -> None:
            rows[piece] = unit(unit(stored[piece], FULL) - self._mean, LENGTH)

        in_pieces(fill, len(stored), len(self._mean), self._deadline)
        return rows

    def components(self, rows: Matrix, count: int, whitening: int) -> Matrix:
        """Of centred rows, each divided by its variance to the power `whitening` / 16."""
        basis, divisors = self._axes[:count], power(self._variances[:count] + VARIANCE_FLOOR, whitening)
        components = rows @ basis.T

        def scale(piece: slice) -> None:
            components[piece] = unit(components[piece] / divisors, LENGTH)

        in_pieces(scale, len(rows), len(basis), self._deadline)
        return components

    def described(self, count: int, whitening: int) -> tuple[Matrix, Matrix]:
        """The components of the searched rows and of the known rows, which every generation asks for."""
        key = (count, whitening)
        if key not in self._described:
            self._described[key] = (self.components(self.searched, *key), self.components(self.known, *key))
        return self._described[key]

    def _principal_axes(self, draws: Draws) -> tuple[Matrix, Matrix]:
        searched = double(self.searched)
        gram = whole(searched.T @ searched)
        noise = draws.noise(f"axes/{self.name}", 0, min(ALL_AXES, *searched.shape), len(gram))
        first, _ = axes(gram, noise[:FIRST_AXES], FIRST_STEPS, self._deadline)
        basis, variances = axes(gram, np.vstack([first, noise[FIRST_AXES:]]), LAST_STEPS, self._deadline)
        return single(unit(basis, LENGTH)), variances
