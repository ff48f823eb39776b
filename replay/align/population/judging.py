"""Judging the last survivors on the levels of the stage `final`, and their consensus."""

from math import sqrt

import numpy as np

from replay.align.population.arithmetic import dot, normal, rounded, single, whole
from replay.align.population.coupling import ROW_MASS
from replay.align.population.level import Level, Problem, Rated
from replay.align.population.stages import FINAL
from replay.align.rows import Matrix

JUDGING_STEPS = 4
MISFIT_COMPONENTS, MISFIT_WHITENING = 32, 0
MISFIT_REWARD, MISFIT_OFFSET = 0.008, 0.02
CONSENSUS_REACH, FULL_WEIGHT = 0.01, 256


def final_levels(problem: Problem) -> list[Level]:
    return [Level(problem, FINAL, generation) for generation in range(FINAL.generations)]


def judge(candidates: Matrix, before: Level, levels: list[Level]) -> Rated:
    """Candidates of the level `before` as they end on the last of `levels`, with their mean objectives."""
    totals = np.zeros(len(candidates))
    for level in levels:
        improved = level.improve(level.inherit(candidates, before), JUDGING_STEPS)
        candidates, before = improved.candidates, level
        misfits = _misfits(level, candidates) + MISFIT_OFFSET
        totals += improved.objectives + MISFIT_REWARD / (misfits * misfits)
    return Rated(candidates, totals / len(levels))


def consensus(judged: Rated) -> Matrix:
    best = judged.objectives.max()
    shortfalls = (best - judged.objectives) / (CONSENSUS_REACH * max(best, 1))
    weights = np.rint(np.maximum(1 - shortfalls, 0) * FULL_WEIGHT)
    return normal(np.tensordot(weights[None], judged.candidates, 1))[0]


def _misfits(level: Level, candidates: Matrix) -> Matrix:
    """For each, 1 less the linear CKA of x's centres and of where its plan sends them."""
    problem, sizes = level.problem, level.x.sizes
    x_means, y_means = (
        centres.means(side.described(MISFIT_COMPONENTS, MISFIT_WHITENING)[0])
        for centres, side in ((level.x, problem.x), (level.y, problem.y))
    )
    x, y = slice(x_means.shape[1]), slice(x_means.shape[1], None)

    def misfit(candidate: Matrix) -> float:
        [plan] = level.couple(candidate[None], level.y.sizes, 0).plan()
        both = np.hstack([x_means, rounded(plan @ single(y_means), ROW_MASS)])
        both -= rounded(sizes @ both, sizes.sum())
        moments = whole((both.T * sizes) @ both)
        of_x, across, of_y = (dot(block, block) for block in (moments[x, x], moments[x, y], moments[y, y]))
        return max(1 - across / sqrt(max(of_x * of_y, 1)), 0.0)

    return np.array([misfit(candidate) for candidate in candidates])
