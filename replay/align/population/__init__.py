"""The population search of docs/population-format.md, repeated bit for bit. In the page's order:

    arithmetic   Arithmetic: whole numbers, and the functions of single entries
    draws        Its noise, uniform draws and shuffles
    factors      Its whitener, orthonormal, axes and sign
    coupling     Its couple
    side         A side
    stages       The table of stages
    centres      Centres
    level        A level
    breeding     Breeding
    search       The search
    judging      Its judging, and the consensus
    refinement   Refinement
    gate         The gate
    pieces       Threads, and the deadline

Nothing here can reach a record. `repeat` is handed all that a fit depends on, so if it finds the record's map
then that map owes nothing to the truth. Only the gate sees true pairs, once the fit is fixed.
"""

from dataclasses import dataclass

from replay.align.population.draws import Draws
from replay.align.population.judging import consensus, final_levels, judge
from replay.align.population.level import Level, Problem
from replay.align.population.refinement import refine
from replay.align.population.search import search
from replay.align.population.side import Side
from replay.align.population.stages import FINAL
from replay.align.rows import Matrix
from replay.deadline import Deadline


@dataclass(frozen=True)
class Repeated:
    mapping: Matrix
    objective: float
    generations: list[int]  # How many each stage took.
    problem: Problem  # This and the levels of `final` serve the gate too.
    finals: list[Level]


def repeat(
    rows: list[Matrix], known: list[Matrix], seed: int, size: int, generations: int, deadline: Deadline
) -> Repeated:
    """`rows` are each side's stored rows in the blind order, and `known` those of the known pairs."""
    draws = Draws(seed)
    x, y = (Side(name, rows[i], known[i], draws, deadline) for i, name in enumerate("xy"))
    problem = Problem(x, y, draws, deadline)
    survivors, level, taken = search(problem, size, generations)
    finals = final_levels(problem)
    judged = judge(survivors[: FINAL.survivors], level, finals)
    mapping = refine(consensus(judged), finals[-1])
    return Repeated(mapping, float(judged.objectives.max()), taken, problem, finals)
