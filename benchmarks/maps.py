"""How fast the blind fit is, and how much the default search gains.

    python -m benchmarks.maps speed DATA [--inputs pbmc flickr8k large] [--samples 2]
    python -m benchmarks.maps quality DATA

DATA holds pbmc/{rna,atac}.npy and flickr8k/{dinov2-small,mpnet}.npy. `speed` needs the `bench` group.

Our time is one whole seed of the paper's method with its defaults, after the kernels are loaded. The baseline
is the same pipeline on MPOpt and SciPy's assignment. It is timed on `--samples` restarts and steps, and
scaled to 30 restarts in turn, the opening's blocks and 100 steps. The strict ratio also lends it our two
savings that need no new solver: restarts on all threads, and stopping once an assignment repeats. It is
not charged for building MPOpt's model.
"""

import argparse
import itertools
import math
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_info

from benchmarks.planted import planted
from capsule.analyses.align import scoring
from capsule.analyses.align.aligners import Problem, aligners
from capsule.analyses.align.fitting import Prepared, blind_problem
from capsule.analyses.align.rows import split
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.analyses.align.wasserstein import refine, starts
from capsule.solvers import linear, tabu

SETTINGS = SolverSettings()
DISTORTIONS = {"planted": 0.25, "distorted": 0.4}
Result = TypeVar("Result")


def timed(function: Callable[..., Result], *arguments: Any, **options: Any) -> tuple[Result, float]:
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def load(name: str, data: Path, seed: int = 0) -> tuple[Any, Any, split.Split]:
    if name == "large":
        x, y, _ = planted(80_000, clusters=80, latent=128, widths=(768, 768), decay=0.4)
    elif name in DISTORTIONS:
        x, y, _ = planted(2_400, distortion=DISTORTIONS[name])
    else:
        files = {"pbmc": ("rna", "atac"), "flickr8k": ("dinov2-small", "mpnet")}[name]
        x, y = (np.load(data / name / f"{file}.npy") for file in files)
    truth = np.column_stack([np.arange(len(x))] * 2)
    return x, y, split.paired(len(x), len(y), truth, 0, "fifth" if name == "flickr8k" else 0, seed)


def prepared(x: Any, y: Any, rows: split.Split, seed: int) -> Prepared:
    return blind_problem({"x": x, "y": y}, {"x": rows.x, "y": rows.y}, rows.known, seed, "cpu")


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


def speed(name: str, data: Path, samples: int) -> None:
    x, y, rows = load(name, data)
    print(f"{name}: {len(rows.x):,} rows a side, widths {x.shape[1]} and {y.shape[1]}")
    (problem, *_), preparing = timed(prepared, x, y, rows, 0)
    fit, fitting = timed(aligners()["paper"].align, problem, SETTINGS)
    ours, peak = preparing + fitting, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    assignments = len(fit.witnesses["paper-columns"])
    print(
        f"  ours: {ours:.1f} s, with {assignments} assignments after the opening; peak so far {peak:.2f} GiB"
    )

    size = problem.size(SETTINGS.batch)
    restart, target, reached = np.mean(
        [baseline_restart(problem, index, size) for index in range(samples)], 0
    )
    print(f"  mean objective: MPOpt {target:.6f}, tabu {reached:.6f}")
    step = np.mean([baseline_step(problem, fit.map, index, size) for index in range(samples)])
    opening = preparing + math.ceil(problem.size() / size) * step
    baseline = opening + SETTINGS.restarts * restart + SETTINGS.steps * step
    threads = min(library["num_threads"] for library in threadpool_info())
    strict = (
        opening + math.ceil(SETTINGS.restarts / threads) * restart + min(assignments, SETTINGS.steps) * step
    )
    print(f"  baseline, scaled: {baseline:,.0f} s. Ratio: {baseline / ours:.1f}x")
    print(f"  strict, on {threads} threads: {strict:,.0f} s. Ratio: {strict / ours:.1f}x")


def quality(name: str, data: Path, seeds: int) -> None:
    print(f"{name}: FOSCTTM for seeds 0 to {seeds - 1}")
    for method in ("paper", "search"):
        found, total = [], 0.0
        for seed in range(seeds):
            x, y, rows = load(name, data, seed)
            problem, x_mean, y_mean = prepared(x, y, rows, seed)
            fit, seconds = timed(aligners()[method].align, problem, SETTINGS)
            scored = (
                linear.prepare(x[rows.scored[:, 0]], x_mean),
                linear.prepare(y[rows.scored[:, 1]], y_mean),
            )
            found.append(scoring.foscttm(*scored, fit.map))
            total += seconds
        print(
            f"  {method:6} {' '.join(f'{value:.4f}' for value in found)}: "
            f"mean {np.mean(found):.4f}, worst {max(found):.4f}, {total / seeds:.1f} s a seed"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["speed", "quality"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--inputs", nargs="+", choices=["pbmc", "flickr8k", "large", *DISTORTIONS])
    parser.add_argument("--samples", type=int, default=2)
    options = parser.parse_args()
    x, y, _ = planted(100)
    warm_up = prepared(x, y, split.unpaired(100, 100, split.NO_PAIRS), 0).problem
    aligners()["paper"].align(warm_up, SolverSettings(restarts=1))
    if options.measure == "speed":
        for name in options.inputs or ["pbmc", "flickr8k", "large"]:
            speed(name, options.data, options.samples)
    else:
        for name in options.inputs or ["pbmc", *DISTORTIONS, "flickr8k"]:
            quality(name, options.data, seeds=10 if name in DISTORTIONS else 5)


if __name__ == "__main__":
    main()
