"""Gromov-Wasserstein transport between the two sides' distances, as POT solves it."""

from capsule.analyses.align.aligners import Aligner, Alignment, Problem
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.solvers.arrays import Matrix, on_host
from capsule.solvers.neighbours import squared_distances
from capsule.solvers.transport import coupled_map, pot

MOST_ROWS = 2_000  # A step is cubic in the rows. They come shuffled, so the first are a random sample.
MOST_STEPS = 200
MOST_PIVOTS = 10**7  # POT's own limit stops the network simplex early on so many rows.


def distances(rows: Matrix) -> Matrix:
    """Cosine distances of unit rows, scaled to a mean of 1 so that the two sides' are comparable."""
    found = squared_distances(rows, rows).clip(0)
    return found / (found.mean() or 1)


def gromov_wasserstein(problem: Problem, settings: SolverSettings) -> Alignment:
    """Procrustes on a coupling T that locally minimises sum (Dx[i, k] - Dy[j, l])^2 T[i, j] T[k, l]."""
    problem.begin("Gromov-Wasserstein")
    x, y = on_host(problem.x[:MOST_ROWS]), on_host(problem.y[:MOST_ROWS])
    with pot() as ot:
        coupling = ot.gromov.gromov_wasserstein(
            distances(x), distances(y), symmetric=True, max_iter=MOST_STEPS, numItermaxEmd=MOST_PIVOTS
        )
    return Alignment(coupled_map(x, y, coupling))


ALIGNERS = {
    "gromov-wasserstein": Aligner(
        "blind",
        gromov_wasserstein,
        f"Procrustes on a Gromov-Wasserstein coupling of up to {MOST_ROWS:,} rows a side.",
        ignores_pairs=True,
    )
}
