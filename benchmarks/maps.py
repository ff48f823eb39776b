"""How fast the default search and our version of the paper's method are, against the paper's own solvers.

    python -m benchmarks.maps DATA [--inputs pbmc flickr8k large] [--samples 2]

DATA holds pbmc/{rna,atac}.npy and flickr8k/{dinov2-small,mpnet}.npy. It needs the `bench` group.

Our times are of one whole seed with its defaults, after the kernels are loaded. The baseline
is the paper's pipeline on MPOpt and SciPy's assignment. It is timed on `--samples` restarts and steps, and
scaled to 30 restarts in turn, the opening's blocks and 100 steps. The strict ratio also lends it our two
savings that need no new solver: restarts on all threads, and stopping once an assignment repeats. It is
not charged for building MPOpt's model.
"""

import argparse
import itertools
import math
import resource
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_info

from benchmarks.aligners import files
from benchmarks.fits import SETTINGS, Trial, timed
from benchmarks.planted import planted
from capsule.analyses.align.aligners import Problem, aligners
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.analyses.align.wasserstein import refine, starts
from capsule.solvers import linear, tabu

INPUTS = ("pbmc", "flickr8k", "large")


def load(name: str, data: Path) -> Trial:
    if name == "large":
        x, y, _ = planted(82_000, clusters=80, latent=128, widths=(768, 768), decay=0.4)
        return Trial(x, y, 0, holdout=2_000, near_copies=False)
    return Trial(*map(np.load, files(name, data)), 0, holdout="fifth" if name == "flickr8k" else 0)


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def mpopt(a: Any, b: Any) -> tuple[Any, float]:
    """The paper's solver, with the paper's stopping rule."""
    import pylibmgm

    size = len(a)
    model = pylibmgm.GmModel(pylibmgm.Graph(0, size), pylibmgm.Graph(1, size))
    reward = 4 * size * np.abs(a).max() * np.abs(b).max()  # Makes it worth matching every cluster.
    for i, k in itertools.product(range(size), repeat=2):
        model.add_assignment(i, k, -a[i, i] * b[k, k] - reward)
    for i, j in itertools.combinations(range(size), 2):
        for k, m in itertools.permutations(range(size), 2):
            model.add_edge(i * size + k, j * size + m, -2 * a[i, j] * b[k, m])
    solver = pylibmgm.QAPSolver(model)
    solver.run_settings.batch_size, solver.run_settings.greedy_generations = 100, 10
    stop = solver.stopping_criteria
    stop.p, stop.k, stop.max_batches = 0.1, 100, 1_000
    solution, seconds = timed(solver.run)
    return np.array(solution.labeling()), seconds


def baseline_restart(problem: Problem, index: int, size: int) -> tuple[float, float, float]:
    """Its seconds, MPOpt's objective, and ours."""
    (x, y), clustering = timed(starts.geometries, problem, "restart", index, size, SETTINGS.clusters)
    theirs, seconds = mpopt(x.gram, y.gram)
    ours, tabu_seconds = timed(
        tabu.search, x.gram, y.gram, steps=SETTINGS.effort, seed=problem.seed, run=index
    )
    target, reached = (tabu.objective(x.gram, y.gram, found) for found in (theirs, ours))
    print(
        f"  start {index}: MPOpt {target:.6f} in {seconds:.1f} s, tabu {reached:.6f} in {tabu_seconds:.2f} s"
    )
    return clustering + seconds, target, reached


def baseline_step(problem: Problem, matrix: Any, index: int, size: int) -> float:
    x_rows, y_rows = refine.batches(problem, "step", index, size)
    x, y = problem.x[x_rows], problem.y[y_rows]

    def step() -> float:
        costs = (x @ -matrix) @ y.T
        rows, columns = linear_sum_assignment(costs)
        linear.polar(linear.cross(x, y[columns]))
        return -costs[rows, columns].mean()

    optimum, seconds = timed(step)
    ours, auction_seconds = timed(refine.assign, x, y, matrix)
    gap = optimum - ((x @ matrix) * y[ours.columns]).sum(axis=1).mean()
    print(
        f"  step {index}: SciPy {seconds:.2f} s; the auction {auction_seconds:.2f} s, {gap:.1e} a row short"
    )
    return seconds


def speed(name: str, data: Path, samples: int, *, with_paper: bool) -> None:
    trial = load(name, data)
    print(
        f"{name}: {len(trial.split.x):,} rows a side, widths {[a.shape[1] for a in trial.features.values()]}"
    )
    fitted, default = timed(trial.fit, "population")
    print(f"  the default: {default:.1f} s, FOSCTTM {trial.scores(fitted)['foscttm']:.4f}; {peak():.2f} GiB")
    print(f"  paired: FOSCTTM {trial.paired():.4f}")
    prepared, preparing = timed(trial.prepared, "paper")
    problem, times, assignments = prepared.problem, [default], SETTINGS.steps
    if with_paper:
        fit, fitting = timed(aligners()["paper"].align, problem, SETTINGS)
        times, assignments = [default, preparing + fitting], len(fit.witnesses["paper-columns"])
        found = trial.scores(prepared.fitted(fit.map))["foscttm"]
        print(f"  paper: {times[1]:.1f} s, FOSCTTM {found:.4f}, {assignments} assignments; {peak():.2f} GiB")

    size = problem.size(SETTINGS.batch)
    restart, target, reached = np.mean(
        [baseline_restart(problem, index, size) for index in range(samples)], 0
    )
    print(f"  mean objective: MPOpt {target:.6f}, tabu {reached:.6f}")
    step = np.mean([baseline_step(problem, fitted.matrix, index, size) for index in range(samples)])
    opening = preparing + math.ceil(problem.size() / size) * step
    baseline = opening + SETTINGS.restarts * restart + SETTINGS.steps * step
    threads = min(library["num_threads"] for library in threadpool_info())
    strict = (
        opening + math.ceil(SETTINGS.restarts / threads) * restart + min(assignments, SETTINGS.steps) * step
    )
    for label, seconds in (("baseline, scaled", baseline), (f"strict, on {threads} threads", strict)):
        print(f"  {label}: {seconds:,.0f} s. Ratios: {', '.join(f'{seconds / own:.1f}x' for own in times)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--samples", type=int, default=2)
    parser.add_argument("--default-only", action="store_true", help="leave out our version of the paper")
    options = parser.parse_args()
    warm_up = Trial(*planted(100)[:2], 0).prepared("paper").problem
    aligners()["paper"].align(warm_up, SolverSettings(restarts=1))
    for name in options.inputs:
        speed(name, options.data, options.samples, with_paper=not options.default_only)


if __name__ == "__main__":
    main()
