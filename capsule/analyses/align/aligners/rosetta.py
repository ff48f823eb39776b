"""The Rosetta paper's method, alone or beside a challenger. Both are Wasserstein Procrustes."""

from collections.abc import Iterable
from functools import partial

from capsule.analyses.align.aligners import Aligner, Alignment, Gate, Problem, Shape
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.errors import InputError
from capsule.solvers.arrays import Array


def align(problem: Problem, settings: SolverSettings, *, challenger: bool) -> Alignment:
    from capsule.analyses.align.wasserstein import runs  # It loads numba.

    return runs.best_run(problem, settings, challenger=challenger)


def gate(
    problem: Problem, settings: SolverSettings, blind: Alignment, pairs: Iterable[tuple[Array, Array]]
) -> Gate:
    from capsule.analyses.align.wasserstein import runs

    return runs.gate(problem, settings, blind, pairs)


def check(x: Shape, y: Shape, settings: SolverSettings) -> None:
    x_rows, y_rows = x[0], y[0]
    if min(x_rows, y_rows) < settings.clusters:
        raise InputError(
            f"There are fewer rows than clusters: the fit gets {x_rows:,} rows of x and {y_rows:,} of y, "
            f"for {settings.clusters} clusters. Known and held-out pairs, and copies, are not among them. "
            "The paper's method, also as a baseline, needs more rows or fewer clusters."
        )
    if settings.batch < settings.clusters:
        raise InputError(
            f"A batch of {settings.batch} rows cannot form {settings.clusters} clusters. "
            "Raise the batch, or ask for fewer clusters."
        )


ALIGNERS = {
    "paper": Aligner(
        "blind",
        partial(align, challenger=False),
        "The Rosetta paper's method.",
        replayed=True,
        most_witnesses=lambda settings: 8,
        check=check,
        gate=gate,
    ),
    "search": Aligner(
        "blind",
        partial(align, challenger=True),
        "The Rosetta paper's method or a challenger, whichever has the better blind objective.",
        replayed=True,
        most_witnesses=lambda settings: 14 + 5 * len(settings.search.rounds),
        check=check,
        gate=gate,
    ),
}
