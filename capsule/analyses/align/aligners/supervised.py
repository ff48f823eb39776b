"""Maps that are fitted to pairs: what supervision reaches or, on shuffled pairs, what no knowledge does."""

import numpy as np

from capsule.analyses.align.aligners import Aligner, Alignment, Problem
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.solvers import linear
from capsule.solvers.arrays import Matrix, on_host, product


def procrustes(problem: Problem, settings: SolverSettings) -> Alignment:
    """W = polar(X'Y): the semi-orthogonal map that maximises sum_i x_i W . y_i over the pairs."""
    pairs = len(problem.known_x)
    if pairs >= min(problem.known_x.shape[1], problem.known_y.shape[1]):
        return Alignment(linear.polar(problem.known))
    (x_basis, x), (y_basis, y) = _spanned(on_host(problem.known_x)), _spanned(on_host(problem.known_y))
    return Alignment(linear.Subspace(x_basis, y_basis).lift(linear.polar(linear.cross(x, y))))


def _spanned(rows: Matrix) -> tuple[Matrix, Matrix]:
    """Few wide rows as an orthonormal basis and their coordinates, where decompositions are far cheaper."""
    basis, coordinates = np.linalg.qr(rows.T)
    return basis, coordinates.T


def ridge(problem: Problem, settings: SolverSettings) -> Alignment:
    """W = (X'X + I)^-1 X'Y over the pairs."""
    x = problem.known_x
    return Alignment(linear.ridge(on_host(product(x.T, x)), len(x) * problem.known))


ALIGNERS = {
    "procrustes": Aligner("supervised", procrustes, "The best orthogonal map for its pairs.", replayed=True),
    "ridge": Aligner("supervised", ridge, "Ridge regression on its pairs.", replayed=True),
}
