"""Matching against what a researcher would otherwise use.

    python benchmarks/matching.py enumeration [--sizes 10 12 13]
    python benchmarks/matching.py qaplib FOLDER
    python benchmarks/matching.py planted [--sizes 256 1024] [--trials 2]
    python benchmarks/matching.py large [--sizes 5000]

FOLDER holds symmetric QAPLIB instances as NAME.dat, and a best.csv with the columns name and best.
Everything runs on one thread and is timed in CPU seconds. A baseline that is given our time restarts until
it has used it up, finishes its last run, and keeps its cheapest answer. `planted` needs POT.
"""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from itertools import count, permutations
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from capsule.analyses.match.maths import exhaustive, fields
from capsule.analyses.match.maths.fields import Assignment, Matrix

TOLERANCE = fields.TIE_TOLERANCE
# For each kind of problem, from easy to beyond what any method here recovers.
NOISE = {"features": (0.1, 0.3, 0.5, 0.8), "entries": (0.1, 0.4, 0.7, 1.2)}
Baseline = Callable[[Matrix, Matrix, int], Assignment]


def timed(function: Callable, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def show(*columns) -> None:
    print("".join(f"{column:>12}" for column in columns), flush=True)


def peak_megabytes(of: int = resource.RUSAGE_SELF) -> str:
    return f"{resource.getrusage(of).ru_maxrss / 1024:,.0f}"  # Linux counts kilobytes.


def planted_features(rng: np.random.Generator, n: int, noise: float) -> tuple[Matrix, Matrix]:
    x, error = rng.normal(size=(2, n, 64)) / np.sqrt(np.arange(1, 65))
    return x, x + noise * error


def planted_problem(kind: str, n: int, noise: float, seed: int) -> tuple[Matrix, Matrix, Assignment]:
    """`features`: cosine fields of 64 columns with variances of 1/k. `entries`: independent distances."""
    rng = np.random.default_rng([seed, n])
    if kind == "features":
        pair = map(fields.cosine, planted_features(rng, n, noise))
    else:
        x, error = rng.normal(size=(2, n, n))
        pair = fields.supplied(x), fields.supplied(x + noise * error)
    a, b = (fields.zscored(field).distances for field in pair)
    order = rng.permutation(n)
    return a, fields.reordered(b, order), np.argsort(order)


def ours(a: Matrix, b: Matrix, effort: float = 1) -> Assignment:
    from capsule.analyses.match.maths.search import strong

    return strong(a, b, fields.tolerance(a, b, unit_scale=False), seed=0, effort=effort)[0]


def warm_up() -> None:
    """Compile the kernels and import the baseline, off the clock."""
    a, b, _ = planted_problem("features", 20, 0.1, 0)
    ours(a, b, 0.01)
    faq(a, b, 0)


def faq(a: Matrix, b: Matrix, run: int) -> Assignment:
    from scipy.optimize import quadratic_assignment

    options = {
        "maximize": True,
        "P0": "randomized" if run else "barycenter",
        "rng": np.random.default_rng(run),
    }
    return quadratic_assignment(a, b, options=options).col_ind


def gromov(a: Matrix, b: Matrix, run: int) -> Assignment:
    """POT's conditional gradient, from the uniform coupling and then from halfway to a random assignment."""
    import ot

    n = len(a)
    start = (np.eye(n)[np.random.default_rng(run).permutation(n)] + 1 / n) / (2 * n) if run else None
    return _rounded(ot.gromov.gromov_wasserstein(_lifted(a), _lifted(b), G0=start, symmetric=True))


def entropic_gromov(a: Matrix, b: Matrix, run: int) -> Assignment:
    """POT's entropic solver, with another temperature for each run."""
    import ot

    epsilon = 0.02 * 2.0 ** ((run + 1) // 2 % 6 * (-1) ** run)
    with warnings.catch_warnings(action="ignore"):
        coupling = ot.gromov.entropic_gromov_wasserstein(
            _lifted(a), _lifted(b), epsilon=epsilon, max_iter=50, symmetric=True, numItermax=100
        )
    return _rounded(np.nan_to_num(coupling))


def _lifted(field: Matrix) -> Matrix:
    """Distances that are not negative, as POT expects."""
    return (field - field.min()) * (1 - np.eye(len(field)))


def _rounded(coupling: Matrix) -> Assignment:
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(coupling, maximize=True)[1]


def restarted(baseline: Baseline, a: Matrix, b: Matrix, seconds: float) -> Assignment:
    deadline, answers = time.process_time() + seconds, []
    for run in count():
        answers.append(baseline(a, b, run))
        if time.process_time() > deadline:
            break
    return min(answers, key=lambda answer: fields.cost(a, b, answer))


def gathered(a: Matrix, b: Matrix) -> float:
    """Blind Match's way: list every permutation, and gather b by each. In slices, or it would need 9 GB."""
    orders = np.array(list(permutations(range(len(a)))))
    return min(
        ((a - b[part[:, :, None], part[:, None, :]]) ** 2).sum(axis=(1, 2)).min()
        for part in np.array_split(orders, 1 + len(orders) // 100_000)
    ) / (len(a) * (len(a) - 1))


def enumeration(sizes: list[int]) -> None:
    show("n", "solve, s", "rank, s", "peak MB", "gather, s", "ratio")
    rows = []
    for n in sizes:
        # Unrelated fields put the truth mid-table, so that ranking it can skip no block.
        a, b, truth = planted_problem("features", n, 100, 0)
        repeats = range(5 if n <= 10 else 1)
        solution, solve = min((timed(exhaustive.solve, a, b, TOLERANCE) for _ in repeats), key=lambda t: t[1])
        rank = min(
            timed(exhaustive.rank_truth, a, b, truth, solution.best_cost, TOLERANCE)[1] for _ in repeats
        )
        rows.append((n, a, b, solution.best_cost, solve, rank, peak_megabytes()))
    for n, a, b, best_cost, solve, rank, peak in rows:  # Afterwards, so that the peak is ours.
        comparison = []
        if n <= 10:
            cheapest, seconds = timed(gathered, a, b)
            assert abs(cheapest - best_cost) < TOLERANCE
            comparison = [f"{seconds:.2f}", f"{seconds / (solve + rank):.0f}x"]
        show(n, f"{solve:.3f}", f"{rank:.3f}", peak, *comparison)


def qaplib(folder: Path) -> None:
    warm_up()
    show("instance", "best known", "seconds", "ours, %", "FAQ, %")
    with (folder / "best.csv").open() as table:
        for row in csv.DictReader(table):
            n, *numbers = map(int, (folder / f"{row['name']}.dat").read_text().split())
            flow, distance = np.reshape(numbers, (2, n, n))
            a, b = fields.supplied(flow).distances, fields.supplied(distance.max() - distance).distances
            answer, seconds = timed(ours, a, b)
            totals = [
                (flow * fields.reordered(distance, p)).sum() for p in (answer, restarted(faq, a, b, seconds))
            ]
            excess = (f"{100 * (total / int(row['best']) - 1):.3f}" for total in totals)
            show(row["name"], row["best"], f"{seconds:.1f}", *excess)


def planted(sizes: list[int], trials: int) -> None:
    warm_up()
    show("n", "kind", "noise", "seconds", "ours, %", "FAQ, %", "GW, %", "entropic, %")
    for n in sizes:
        for kind, noise in ((kind, noise) for kind, levels in NOISE.items() for noise in levels):
            rows = []
            for seed in range(trials):
                a, b, truth = planted_problem(kind, n, noise, seed)
                answer, seconds = timed(ours, a, b)
                others = [restarted(baseline, a, b, seconds) for baseline in (faq, gromov, entropic_gromov)]
                rows.append([seconds, *(100 * np.mean(found == truth) for found in (answer, *others))])
            show(n, kind, noise, *(f"{mean:.1f}" for mean in np.mean(rows, axis=0)))


def large(sizes: list[int]) -> None:
    """The whole command: reading, the diagnostics, the search, the gate and the record."""
    warm_up()
    show("n", "seconds", "ours, %", "gate", "a field, MB", "peak MB")
    for n in sorted(sizes):
        with tempfile.TemporaryDirectory() as folder:
            files = [f"{folder}/x.npy", f"{folder}/y.npy"]
            for file, features in zip(files, planted_features(np.random.default_rng(n), n, 0.3), strict=True):
                np.save(file, features)
            command = [
                sys.executable,
                "-m",
                "capsule",
                "match",
                *files,
                "--json",
                "--out",
                f"{folder}/record",
            ]
            before = os.times()
            one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
            result = json.loads(subprocess.check_output(command, env=one_thread))
        seconds = sum(os.times()[2:4]) - sum(before[2:4])
        recovery, peak = f"{100 * result['correct'] / n:.1f}", peak_megabytes(resource.RUSAGE_CHILDREN)
        show(n, f"{seconds:.0f}", recovery, result["gate"], 8 * n * n // 2**20, peak)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for function, sizes in ((enumeration, [10, 12]), (qaplib, None), (planted, [256, 1024]), (large, [5000])):
        command = commands.add_parser(function.__name__)
        command.set_defaults(function=function)
        if sizes:
            command.add_argument("--sizes", type=int, nargs="+", default=sizes)
        else:
            command.add_argument("folder", type=Path)
        if function is planted:
            command.add_argument("--trials", type=int, default=2)
    options = vars(parser.parse_args())
    function = options.pop("function")
    if function is not enumeration:
        import scipy.linalg  # noqa: F401  (It brings a second BLAS, which the limit must cover.)
    with threadpool_limits(1):
        function(**options)


if __name__ == "__main__":
    main()
