"""The numbered stages: generations of candidates, each on a level of its own."""

import numpy as np

from replay.align.population.arithmetic import normal
from replay.align.population.breeding import children
from replay.align.population.level import Level, Problem, Rated, cosines, halved
from replay.align.population.stages import NUMBERED
from replay.align.rows import Matrix

STARTS_A_SURVIVOR = 4
START_STEPS, INHERITED_STEPS, CHILD_STEPS, FITTER_CHILD_STEPS = 10, 6, 5, 5
AGREEING_COSINE, AGREEMENTS_TO_END = 0.9, 4


def search(problem: Problem, size: int, generations: int) -> tuple[Matrix, Level, list[int]]:
    """The last survivors, their level, and how many generations each stage took."""
    last: tuple[Matrix, Level] | None = None
    taken = []
    for stage in (stage.scaled(size, generations) for stage in NUMBERED):
        generation = agreements = 0
        while generation < stage.generations and agreements < AGREEMENTS_TO_END:
            level = Level(problem, stage, generation)
            entrants = level.improve(level.inherit(*last), INHERITED_STEPS) if last else _starts(level)
            survivors = _survivors(level, entrants)
            agrees = cosines(halved(entrants.candidates[0]), halved(survivors[0])) > AGREEING_COSINE
            agreements = agreements + 1 if agrees else 0
            last, generation = (survivors, level), generation + 1
        taken.append(generation)
    return survivors, level, taken


def _starts(level: Level) -> Rated:
    noise = level.problem.draws.noise("starts", 0, STARTS_A_SURVIVOR * level.stage.survivors, *level.shape)
    return level.improve(np.concatenate([normal(start[None]) for start in noise]), START_STEPS)


def _survivors(level: Level, entrants: Rated) -> Matrix:
    stage = level.stage
    parents = entrants.fittest(stage.survivors)
    young = level.improve(children(level, parents.candidates, stage.children), CHILD_STEPS)
    fitter = level.improve(young.fittest(-(-stage.children // 2)).candidates, FITTER_CHILD_STEPS)
    return Rated.joined([parents, fitter]).fittest(stage.survivors).candidates
