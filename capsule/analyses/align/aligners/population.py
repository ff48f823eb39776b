"""The default: a population search that replay repeats bit for bit."""

from collections.abc import Iterable

from capsule.analyses.align.aligners import Aligner, Alignment, Gate, Problem, Shape
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.errors import InputError
from capsule.solvers.arrays import Array

FEWEST_ROWS = 2


def align(problem: Problem, settings: SolverSettings) -> Alignment:
    from capsule.analyses.align.population import run

    return run.align(problem, settings)


def gate(
    problem: Problem, settings: SolverSettings, blind: Alignment, pairs: Iterable[tuple[Array, Array]]
) -> Gate:
    from capsule.analyses.align.population import run

    return run.gate(problem, settings, blind, pairs)


def check(x: Shape, y: Shape, settings: SolverSettings) -> None:
    if min(x[0], y[0]) < FEWEST_ROWS:
        raise InputError(
            f"The fit gets {x[0]:,} rows of x and {y[0]:,} of y, and needs {FEWEST_ROWS} of each. "
            "Known and held-out pairs, and copies, are not among them. Give more rows."
        )


ALIGNERS = {
    "population": Aligner(
        "blind",
        align,
        "A population search, which replay repeats step for step.",
        replayed=True,
        stored_rows=True,
        check=check,
        gate=gate,
    )
}
