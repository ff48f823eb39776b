"""A map that knows nothing."""

from capsule import draws
from capsule.analyses.align.aligners import Aligner, Alignment, Problem
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.solvers.linear import polar


def random(problem: Problem, settings: SolverSettings) -> Alignment:
    """W = polar(Z) for a Gaussian Z of shape (a, d): uniform among the semi-orthogonal maps."""
    a, d = problem.x.shape[1], problem.y.shape[1]
    entries = draws.normal(problem.seed, f"{problem.stream}/random", problem.draw, a * d)
    return Alignment(polar(entries.reshape(a, d)))


ALIGNERS = {"random": Aligner("chance", random, "A random orthogonal map.", replayed=True)}
