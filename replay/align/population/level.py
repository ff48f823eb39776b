"""A level: both sides' centres, on which candidates are improved and compared.

Candidates come as a stack (c, rx, ry) of whole numbers in float32.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from replay.align.population.arithmetic import FULL, LENGTH, NORM, dot, double, normal, rounded, single, whole
from replay.align.population.centres import Centres
from replay.align.population.coupling import ROW_MASS, STEPS_AN_OCTAVE, Coupling
from replay.align.population.draws import Draws
from replay.align.population.pieces import in_pieces
from replay.align.population.side import Side
from replay.align.population.stages import Stage
from replay.align.rows import Matrix
from replay.deadline import Deadline

COUPLING_STEPS, LAST_COUPLING_STEPS = 3, 8
KNOWN_PAIR_WEIGHT = 1 / 160
MOST_ALIKE = 0.92


@dataclass(frozen=True)
class Problem:
    x: Side
    y: Side
    draws: Draws
    deadline: Deadline


@dataclass(frozen=True)
class Rated:
    """Candidates, and the objective of each."""

    candidates: Matrix
    objectives: Matrix

    @classmethod
    def joined(cls, parts: list["Rated"]) -> "Rated":
        candidates = np.concatenate([part.candidates for part in parts])
        return cls(candidates, np.concatenate([part.objectives for part in parts]))

    def fittest(self, count: int) -> "Rated":
        """The best, less any that is too like a better one that is kept."""
        kept: list[int] = []
        halves = np.empty((count, self.candidates[0].size), np.float32)  # Of those that are kept.
        for place in np.argsort(-self.objectives, kind="stable"):
            half = halved(self.candidates[place])
            if (cosines(halves[: len(kept)], half) <= MOST_ALIKE).all():
                halves[len(kept)] = half
                kept.append(int(place))
                if len(kept) == count:
                    break
        return Rated(self.candidates[kept], self.objectives[kept])


def halved(candidate: Matrix) -> Matrix:
    """Its entries in one row, and small enough for a cosine to be exact in float32."""
    return rounded(candidate, 2).ravel()


def cosines(halves: Matrix, half: Matrix) -> Matrix:
    return double(halves @ half) / (NORM / 2) ** 2


class Level:
    def __init__(self, problem: Problem, stage: Stage, generation: int) -> None:
        problem.deadline.check()
        self.problem, self.stage, self.generation = problem, stage, generation
        self.x, self.y = (Centres(side, stage, generation, problem.draws) for side in (problem.x, problem.y))
        self.shape = (self.x.features.shape[1], self.y.features.shape[1])
        self.entries = len(self.x.sizes) * len(self.y.sizes)  # Of one candidate's scores.
        spread = sqrt(_concentration(self.x) * _concentration(self.y))
        self.sharpness = np.float32(stage.sharpness * STEPS_AN_OCTAVE * LENGTH / (spread * NORM))
        self._x_features, self._y_features = single(self.x.features), single(self.y.features)
        self._known, self._known_weight = (
            self.x.known.T @ self.y.known,
            KNOWN_PAIR_WEIGHT,
        )

    def couple(self, candidates: Matrix, scalings: Matrix, steps: int) -> Coupling:
        scores = rounded(self._x_features @ candidates, LENGTH) @ self._y_features.T
        return Coupling(scores, self.sharpness, (self.x.sizes, self.y.sizes), scalings, steps)

    def improve(self, candidates: Matrix, steps: int) -> Rated:
        def improved(piece: slice) -> Rated:
            return self._improve(candidates[piece], steps)

        return Rated.joined(in_pieces(improved, len(candidates), self.entries, self.problem.deadline))

    def inherit(self, candidates: Matrix, before: "Level") -> Matrix:
        """Candidates of the level before, in this level's features."""
        x_change = before.x.regression(self._x_features[self.x.labels])
        y_change = before.y.regression(self._y_features[self.y.labels])
        return normal(whole(x_change.T @ double(candidates)) @ y_change)

    def lift(self, candidate: Matrix, x_rows: Matrix, y_rows: Matrix) -> Matrix:
        """One candidate, as a matrix between other descriptions of the searched rows."""
        return whole(self.x.regression(x_rows).T @ double(candidate)) @ self.y.regression(y_rows)

    def _improve(self, candidates: Matrix, steps: int) -> Rated:
        pull = self._known * (self._known_weight * len(self.x.labels) * ROW_MASS)
        scalings = self.y.sizes
        for count in [COUPLING_STEPS] * (steps - 1) + [LAST_COUPLING_STEPS]:
            measured, coupling = candidates, self.couple(candidates, scalings, count)
            scalings = coupling.scalings
            candidates = normal(self.x.weighted.T @ double(coupling.plan() @ self._y_features) + pull)
        on_known = (self._known * measured).sum(axis=(1, 2))
        worth = self._known_weight * float(self.sharpness) / (STEPS_AN_OCTAVE * LENGTH)
        return Rated(candidates, coupling.values() + on_known * worth)


def _concentration(centres: Centres) -> float:
    """Nearly the largest variance of the features in any direction."""
    moments = centres.weighted.T @ centres.features
    scaled = whole(moments)
    square = rounded(scaled @ scaled, FULL)
    ratio = max(dot(square, square), 1) / max(dot(scaled, scaled), 1)
    return sqrt(ratio) * max(moments.max(), 1) / len(centres.labels)
