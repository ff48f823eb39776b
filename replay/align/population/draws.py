"""The search's draws. Each comes from the seed, a purpose and an index."""

from dataclasses import dataclass
from math import prod

import numpy as np

from replay import draws
from replay.align.rows import Indices, Matrix

PREFIX = "population/"


@dataclass(frozen=True)
class Draws:
    seed: int

    def noise(self, purpose: str, index: int, *shape: int) -> Matrix:
        """Each word's top 12 bits, less 2^11. Its last two bytes hold them, which spares a copy of all."""
        tops = self._words(purpose, index, shape).view("<u2")[..., 3::4]
        return (tops >> 4).astype(np.int16) - 2**11

    def uniform(self, purpose: str, index: int, *shape: int) -> Matrix:
        return (self._words(purpose, index, shape) >> np.uint64(11)) / 2.0**53

    def shuffle(self, purpose: str, index: int, count: int) -> Indices:
        return draws.shuffle(count, self.seed, PREFIX + purpose, index)

    def _words(self, purpose: str, index: int, shape: tuple[int, ...]) -> Matrix:
        return draws.stream(self.seed, PREFIX + purpose, index, prod(shape)).reshape(shape)
