"""The whole search as an aligner, and its gate."""

from collections.abc import Iterable

import numpy as np

from capsule.analyses.align.aligners import Alignment, Gate, Problem
from capsule.analyses.align.population import final, refinement, search, stages
from capsule.analyses.align.population.centres import Centres
from capsule.analyses.align.population.level import normalised
from capsule.analyses.align.population.sides import WholeSide
from capsule.analyses.align.solver_settings import PopulationSettings, SolverSettings
from capsule.errors import InputError
from capsule.parallel import each
from capsule.solvers.arrays import Array, Matrix, product
from capsule.solvers.linear import polar

NAME = "population"
MOST_KNOWN, GATE_PAIRS = 100_000, 4_096
GATE_TOLERANCE = 0.03  # Bits. Objectives this close change places from one clustering to the next.


def _sides(problem: Problem) -> list[WholeSide]:
    given = ("x", problem.x, problem.known_x), ("y", problem.y, problem.known_y)
    return each(lambda side: WholeSide(*side, problem.seed), given)


def align(problem: Problem, settings: SolverSettings) -> Alignment:
    if len(problem.known_x) > MOST_KNOWN:
        raise InputError(
            f"The population search takes at most {MOST_KNOWN:,} known pairs, and there are "
            f"{len(problem.known_x):,}. Give fewer, or use the method paper."
        )
    x, y = _sides(problem)
    effort = settings.population or PopulationSettings()
    level, survivors, generations = search.bred(x, y, effort, problem.device, problem.begin)
    problem.begin("Choosing among the maps")
    level, rated = final.judged(x, y, level, survivors[: stages.FINAL.survivors])
    problem.begin("Refining the map")
    matrix = polar(refinement.refined(x, y, level, final.consensus(rated)))
    details = {
        "objectives": {NAME: float(rated.objectives.max())},
        "chosen": NAME,
        "generations": generations,
    }
    return Alignment(matrix, details=details)


def gate(
    problem: Problem, settings: SolverSettings, blind: Alignment, pairs: Iterable[tuple[Array, Array]]
) -> Gate:
    """Judge the candidate that the true pairs give, as the survivors were judged."""
    x, y = _sides(problem)
    level = stages.Levels(x, y, stages.FINAL, "gate", problem.device)[0]
    x_rows, y_rows = next(iter(pairs))
    start = _features(x, level.x, x_rows[:GATE_PAIRS]).T @ _features(y, level.y, y_rows[:GATE_PAIRS])
    candidates = level.improved(normalised(level.placed(start[None])), search.FIRST_STEPS).candidates
    level, rated = final.judged(x, y, level, candidates)
    objective = float(rated.objectives[0])
    matrix = polar(refinement.lifted(level, rated.candidates[0], x.searched, y.searched))
    return Gate.against(blind, matrix, objective, GATE_TOLERANCE, {})


def _features(side: WholeSide, centres: Centres, stored: Array) -> Matrix:
    """Those of each row's nearest centre."""
    rows = side.components(side.centred(stored), stages.FINAL.components, stages.FINAL.whitening)
    return centres.features[np.argmax(product(rows, centres.directions.T), axis=1)]
