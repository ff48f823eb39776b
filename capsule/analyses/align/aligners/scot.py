"""SCOT (Demetci et al. 2022), with the tuning that its authors give for data that has no known pairs."""

from functools import partial
from types import ModuleType

import numpy as np

from capsule.analyses.align.aligners import Aligner, Alignment, Problem
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.parallel import each
from capsule.solvers.arrays import Matrix, on_host
from capsule.solvers.linear import unit
from capsule.solvers.transport import coupled_map, pot

MOST_ROWS = 1_000  # It solves 60 cubic problems. The rows come shuffled, so the first are a random sample.
EPSILONS = np.logspace(-1, -3, 12)
# POT's own limits take many times as long, and then the cost moves only in its later digits.
LIMITS = {"max_iter": 50, "tol": 1e-6, "numItermax": 200, "stopThr": 1e-6}
LEAST_MASS = 0.95


def neighbour_counts(rows: int) -> list[int]:
    """Those that are tried. A row is its own first neighbour, so a graph with edges needs two."""
    low, high = (20, 100) if rows > 250 else (rows // 20, rows // 6)
    return sorted({max(2, int(count)) for count in np.linspace(low, high, 5)})


def graph_distances(rows: Matrix, neighbours: int) -> Matrix:
    """Hops between rows, where each is joined to those it correlates with best, scaled to at most 1.

    Rows that no path joins are as far apart as any.
    """
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import shortest_path

    centred = unit(rows - rows.mean(axis=1, keepdims=True))
    nearest = np.argsort(-(centred @ centred.T), axis=1, kind="stable")[:, :neighbours]
    joined = np.zeros((len(rows), len(rows)))
    np.put_along_axis(joined, nearest, 1, axis=1)
    hops = shortest_path(csr_matrix(joined), directed=False, unweighted=True)
    return (hops / hops[np.isfinite(hops)].max()).clip(max=1)


def solve(ot: ModuleType, x_hops: Matrix, y_hops: Matrix, epsilon: float) -> tuple[float, Matrix]:
    """An entropic coupling, after its cost less the entropy. That is infinite if the kernel underflowed."""
    coupling, log = ot.gromov.entropic_gromov_wasserstein(
        x_hops, y_hops, epsilon=epsilon, symmetric=True, log=True, **LIMITS
    )
    whole = coupling.sum() >= LEAST_MASS and coupling.any(axis=0).all() and coupling.any(axis=1).all()
    return float(log["gw_dist"]) if whole else np.inf, coupling


def scot(problem: Problem, settings: SolverSettings) -> Alignment:
    """Procrustes on the cheapest coupling, over every number of neighbours and every epsilon."""
    x, y = on_host(problem.x[:MOST_ROWS]), on_host(problem.y[:MOST_ROWS])
    cheapest = []
    with pot() as ot:
        for count in neighbour_counts(problem.size(MOST_ROWS)):
            problem.begin(f"SCOT with {count} neighbours")
            solved = each(partial(solve, ot, graph_distances(x, count), graph_distances(y, count)), EPSILONS)
            cheapest.append(min(solved, key=lambda found: found[0]))
    _, coupling = min(cheapest, key=lambda found: found[0])
    return Alignment(coupled_map(x, y, coupling))


ALIGNERS = {
    "scot": Aligner(
        "blind",
        scot,
        f"Procrustes on SCOT's self-tuned coupling of up to {MOST_ROWS:,} rows a side.",
        ignores_pairs=True,
    )
}
