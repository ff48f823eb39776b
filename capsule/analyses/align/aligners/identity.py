"""No map at all. Some encoders of one modality match each other as they are."""

import numpy as np

from capsule.analyses.align.aligners import Aligner, Alignment, Problem, Shape
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.errors import InputError


def identity(problem: Problem, settings: SolverSettings) -> Alignment:
    """W = I, so the centred rows are compared as they are."""
    return Alignment(np.eye(problem.x.shape[1]))


def check(x: Shape, y: Shape, settings: SolverSettings) -> None:
    if x[1] != y[1]:
        raise InputError(
            f"The aligner identity needs sides of one width, but x has {x[1]:,} columns and y has {y[1]:,}. "
            "Leave it out."
        )


ALIGNERS = {
    "identity": Aligner(
        "blind", identity, "No map: the centred rows as they are.", ignores_pairs=True, check=check
    )
}
