"""The cost of replaying a `map` record, against the products and decompositions that its check needs.

    python -m benchmarks.replay_maps RECORD ...

The floor is listed from the record's shapes, without the replayer's code. Each entry is timed as a bare NumPy
call on random arrays. Both sides are CPU time on one thread, so other work on the machine matters little.
"""

import argparse
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import capsule
from replay.analyses import load_analysis
from replay.verify import verify

LARGEST_EDGE = 4_096  # A larger product is timed at this size and scaled, since its speed has levelled off.


class Floor:
    """How often each call is needed. A product is (type, rows, inner, columns)."""

    def __init__(self) -> None:
        self.calls: Counter[tuple[Any, ...]] = Counter()

    def add(self, times: int, *call: Any) -> None:
        self.calls[call] += times

    def polar(self, times: int, a: int, d: int) -> None:
        self.add(times, "svd", a, d)
        self.add(times, "float64", a, min(a, d), d)

    def assignments(self, times: int, size: int, a: int, d: int) -> None:
        self.add(times, "float32", size, max(a, d), min(a, d))
        self.add(times, "float32", size, min(a, d), size)
        self.add(times, "float64", a, size, d)

    def starts(self, times: int, size: int, clusters: int, a: int, d: int) -> None:
        for width in (a, d):
            self.add(times, "float32", size, width, clusters)
            self.add(times, "float64", clusters, width, clusters)
        self.add(times, "float64", a, clusters, d)

    def scores(self, times: int, queries: int, gallery: int, a: int, d: int) -> None:
        """One product serves both directions, and the classes."""
        self.add(times, "float64", queries, a, d)
        self.add(times, "float64", queries, d, gallery)

    def seconds(self) -> float:
        return sum(times * _seconds(*call) for call, times in self.calls.items() if times)


def needed(record: Path) -> Floor:
    result, floor = capsule.load(record), Floor()
    settings = result.manifest["map"]
    if "split" not in settings:
        sys.exit(f"{record}: the floor is listed only for a study without a design.")
    for cell in result.results["cells"]:
        files = (record / "witnesses" / cell["name"]).iterdir()
        # A baseline's witnesses, whose names have a dot, are not counted.
        shapes = {path.stem: np.load(path, mmap_mode="r").shape for path in files if "." not in path.stem}
        if "restart-x-labels" not in shapes:
            sys.exit(f"{record}: the floor is listed only for the methods paper and search.")
        rows = cell["fits"]["blind"]["rows"] | {"scored": cell["scored_pairs"]}
        _add_fit(floor, settings["solver"], rows, shapes)
        if result.manifest["paired"]:
            _add_scoring(floor, settings["split"] | settings["decision"], rows, *shapes["map"])
    return floor


def _add_fit(floor: Floor, settings: dict[str, Any], rows: dict[str, int], shapes: dict[str, Any]) -> None:
    a, d = shapes["map"]
    restarts, size = shapes["restart-x-labels"]
    floor.starts(restarts, size, settings["clusters"], a, d)
    whole, rest = divmod(shapes["opening-columns"][0], size)
    floor.assignments(whole, size, a, d)
    floor.assignments(rest > 0, rest, a, d)
    floor.polar(1, a, d)
    search = settings["search"]
    reduced = min(a, search["components"]), min(d, search["components"])
    for name, shape in shapes.items():
        if name.endswith("-columns") and len(shape) > 1:
            chains, widths = int(np.prod(shape[:-2])), reduced if "round" in name else (a, d)
            floor.assignments(chains * shape[-2], shape[-1], *widths)
            floor.polar(chains * (shape[-2] - 1), *widths)
        elif name.endswith("-basis"):
            floor.add(1, "gram", rows[name[0]], shape[0])
            floor.add(1, "eigenvalues", shape[0])
            floor.add(1, "float64", rows[name[0]], *shape)
    if "trial-x-labels" in shapes:
        trials, restarts, size = shapes["trial-x-labels"]
        for trial in range(trials):
            floor.starts(restarts, size, search["clusters"][trial % len(search["clusters"])], *reduced)
        floor.polar(trials, *reduced)


def _add_scoring(floor: Floor, settings: dict[str, Any], rows: dict[str, int], a: int, d: int) -> None:
    scored, training = rows["scored"], rows["x"] + rows["y"] + rows["known"]
    cross_fitted = settings["holdout"] == 0
    fits, pairs = (5, training * 4 // 5) if cross_fitted else (1, training)
    floor.add(fits, "float64", a, pairs, d)
    floor.add(fits, "gram", pairs, a)
    floor.add(fits, "solve", a, d)
    floor.polar(fits + settings["nulls"], a, d)
    # The blind map, the gate, two nulls and two controls. A cross-fitted map differs by direction.
    floor.scores(8 if cross_fitted else 6, scored, scored, a, d)
    floor.add((settings["nulls"] + 1) // 2, "float64", a, min(training, 2_048), d)
    floor.scores(settings["nulls"], min(scored, 1_000), min(scored, 1_000), a, d)


def _seconds(kind: str, *sizes: int) -> float:
    """The mean over at least two calls, and at least a twentieth of a second."""
    normal, scale = np.random.default_rng(0).standard_normal, 1.0
    call: Callable[[], object]
    if kind.startswith("float"):
        rows, inner, columns = (min(size, LARGEST_EDGE) for size in sizes)
        scale = float(np.prod(sizes, dtype=float)) / (rows * inner * columns)
        left, right = normal((rows, inner), kind), normal((inner, columns), kind)
        call = partial(np.matmul, left, right, out=np.ones((rows, columns), kind))
    elif kind == "gram":
        matrix = normal(sizes)
        call = partial(np.matmul, matrix.T, matrix)
    elif kind == "svd":
        call = partial(np.linalg.svd, normal(sizes), full_matrices=False)
    elif kind == "solve":
        call = partial(np.linalg.solve, normal((sizes[0], sizes[0])), normal(sizes))
    else:
        call = partial(np.linalg.eigvalsh, normal((sizes[0], sizes[0])))
    start, calls = time.process_time(), 0
    while calls < 2 or time.process_time() - start < 0.05:
        call()
        calls += 1
    return scale * (time.process_time() - start) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the replay of map records against its floor.")
    parser.add_argument("records", nargs="+", type=Path, metavar="RECORD", help="a record's folder")
    load_analysis("map")  # Importing is no part of the check.
    for record in parser.parse_args().records:
        with threadpool_limits(1):
            start = time.process_time()
            outcome = verify(record)
            replay = time.process_time() - start
            if outcome.error:
                sys.exit(f"{record}: {outcome.error}")
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
                1 if sys.platform == "darwin" else 1024
            )
            floor = needed(record).seconds()
        print(
            f"{record}: replay {replay:.2f} s, floor {floor:.2f} s, ratio {replay / floor:.2f},"
            f" peak memory so far {peak / 1e9:.2f} GB"
        )


if __name__ == "__main__":
    main()
