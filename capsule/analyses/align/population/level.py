"""One generation's problem: Gromov-Wasserstein between the two sides' centres.

A candidate is a matrix W, (r, s), of fixed length. It scores centres with the features f and g by f W g'.
"""

from typing import NamedTuple

import numpy as np

from capsule.analyses.align.population import transport
from capsule.analyses.align.population.centres import Centres
from capsule.analyses.align.population.sides import LENGTH
from capsule.parallel import blocks, each
from capsule.solvers import exact
from capsule.solvers.arrays import Array, Matrix, double, namespace, on_host, place, single

CANDIDATE_LENGTH = 2.0**12
SINKHORN_STEPS, LAST_SINKHORN_STEPS = 3, 8
SCORES_AT_ONCE = 2**17  # They stay in a processor's cache.
PAIR_WEIGHT = 1 / 160  # That of a known pair, against all the matched rows together.


class Rated(NamedTuple):
    """c candidates, (c, r, s) on the device, and their objectives."""

    candidates: Array
    objectives: Matrix

    def picked(self, places: list[int]) -> "Rated":
        return Rated(self.candidates[places], self.objectives[places])

    def joined(self, other: "Rated") -> "Rated":
        candidates = namespace(self.candidates).concatenate([self.candidates, other.candidates])
        return Rated(candidates, np.concatenate([self.objectives, other.objectives]))


def normalised(matrices: Array) -> Array:
    flat = exact.unit(matrices.reshape(len(matrices), -1), CANDIDATE_LENGTH)
    return single(flat).reshape(matrices.shape)


class Level:
    def __init__(self, x: Centres, y: Centres, sharpness: float, device: str) -> None:
        self.x, self.y, self.device = x, y, device
        self._x, self._y = (self.placed(single(side.features)) for side in (x, y))
        self._weighted, self._a, self._b = map(self.placed, (x.weighted.T, x.sizes, y.sizes))
        # Scores are in units of their spread under a perfect match, so one sharpness suits all data.
        spread = np.sqrt(_concentration(x) * _concentration(y)) * CANDIDATE_LENGTH
        self._sharpness = float(np.float32(sharpness * transport.STEPS_IN_AN_OCTAVE * LENGTH / spread))
        self.known = x.known.T @ y.known
        self.shape = self.known.shape
        self._pulled = self.placed(self.known * (PAIR_WEIGHT * len(x.labels) * transport.PLAN_ROW))

    def placed(self, array: Array) -> Array:
        return place(array, self.device)

    def improved(self, candidates: Array, steps: int) -> Rated:
        """Couple the centres under W, and take their cross-covariance for W: `steps` times."""
        size = SCORES_AT_ONCE // (len(self._x) * len(self._y)) if self.device == "cpu" else len(candidates)
        parts = each(lambda part: self._improved(candidates[part], steps), blocks(len(candidates), size or 1))
        improved, objectives = zip(*parts, strict=True)
        return Rated(namespace(candidates).concatenate(improved), np.concatenate(objectives))

    def _improved(self, candidates: Array, steps: int) -> Rated:
        scalings = self.placed(np.tile(self.y.sizes, (len(candidates), 1)))
        for step in range(steps):
            rated, last = candidates, step == steps - 1
            coupling = self._couple(candidates, scalings, LAST_SINKHORN_STEPS if last else SINKHORN_STEPS)
            scalings = coupling.scalings
            candidates = normalised(self._weighted @ double(coupling.plan @ self._y) + self._pulled)
        objectives = transport.value(coupling, self._sharpness, self.x.sizes, self.y.sizes)
        if len(self.x.known):
            known = on_host(double(rated)).reshape(len(rated), -1) @ self.known.ravel()
            objectives += known * (PAIR_WEIGHT * self._sharpness / (LENGTH * transport.STEPS_IN_AN_OCTAVE))
        return Rated(candidates, objectives)

    def _couple(self, candidates: Array, scalings: Array, steps: int) -> transport.Coupling:
        images = (self._x @ candidates * (1 / LENGTH)).round()
        return transport.couple(images @ self._y.T, self._sharpness, self._a, self._b, scalings, steps)

    def free_plan(self, candidate: Array) -> Array:
        """Where each centre of x goes, (k, m), if those of y take whatever comes."""
        return self._couple(candidate[None], self._b[None], 0).plan[0]

    def inherited(self, candidates: Array, old: "Level") -> Array:
        """Another level's candidates, for these features."""
        x, y = (
            self.placed(before.regression(now.features[now.labels]))
            for before, now in ((old.x, self.x), (old.y, self.y))
        )
        return normalised(exact.whole(x.T @ double(candidates)) @ y)


def _concentration(side: Centres) -> float:
    """sqrt(sum v^4 / sum v^2) over the features' principal variances v: about that of the leading ones."""
    moments = side.weighted.T @ side.features
    scaled = exact.whole(moments)
    square = (scaled @ scaled * (1 / exact.FINE)).round()
    ratio = max(exact.dot(square, square), 1) / max(exact.dot(scaled, scaled), 1)
    return float(np.sqrt(ratio) * max(moments.max(), 1) / len(side.labels))
