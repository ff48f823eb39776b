"""The gate: a candidate made from true pairs, and judged as the survivors were."""

from replay.align.certificates import polar
from replay.align.population.arithmetic import normal
from replay.align.population.centres import Centres
from replay.align.population.judging import judge
from replay.align.population.level import Level, Problem
from replay.align.population.side import Side
from replay.align.population.stages import GATE
from replay.align.rows import Matrix

MOST_PAIRS = 4_096
GATE_STEPS = 10
GATE_MARGIN = 0.03


def gate(problem: Problem, finals: list[Level], x_pairs: Matrix, y_pairs: Matrix) -> tuple[Matrix, float]:
    """Its map and its objective, from the stored rows of the first `MOST_PAIRS` training pairs."""
    level = Level(problem, GATE, 0)
    start = _features(problem.x, level.x, x_pairs).T @ _features(problem.y, level.y, y_pairs)
    judged = judge(level.improve(normal(start[None]), GATE_STEPS).candidates, level, finals)
    lifted = finals[-1].lift(judged.candidates[0], problem.x.searched, problem.y.searched)
    return polar(lifted), judged.objectives.item()


def _features(side: Side, centres: Centres, stored: Matrix) -> Matrix:
    """Those of each row's nearest centre."""
    components = side.components(side.centred(stored), GATE.components, GATE.whitening)
    return centres.features[(components @ centres.directions.T).argmax(axis=1)]
