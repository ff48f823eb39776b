"""How many threads BLAS gets, which must be settled before NumPy is imported, and how many replay starts.

On a busy machine, threads that wait for one another make small products many times slower. A population
search is made of small products, so it shares out whole pieces of work, and BLAS gets one thread.
"""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from replay.sources import Source, open_source

LARGE_VIEW = 16 << 20  # Bytes: some 5,000 rows of 768 features.
MOST_WORKERS = 4  # More would queue for the interpreter's lock.
BLAS_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

workers = 1  # Replay's own threads. There are several only if it has held BLAS to one.


def choose_threads(locations: list[Path]) -> None:
    """BLAS gets one, unless the environment names a number, or a view is large and no search is repeated."""
    global workers
    if "numpy" in sys.modules:
        return
    if _any(_repeats_a_search, locations) or not _any(_has_a_large_view, locations):
        if not any(name in os.environ for name in BLAS_SETTINGS):
            cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
            workers = min(cores or 1, MOST_WORKERS)
        threads = os.environ.setdefault("OMP_NUM_THREADS", "1")  # OpenBLAS and MKL read this after their own.
        os.environ.setdefault("VECLIB_MAXIMUM_THREADS", threads)


def _any(holds: Callable[[Source], bool], locations: list[Path]) -> bool:
    for location in locations:
        with suppress(Exception), open_source(location) as source:  # The check itself says what is wrong.
            if holds(source):
                return True
    return False


def _has_a_large_view(source: Source) -> bool:
    return any(path.startswith("features/") and size >= LARGE_VIEW for path, size in source.sizes.items())


def _repeats_a_search(source: Source) -> bool:
    return "population" in json.loads(source.read("manifest.json"))["map"]["solver"]
