"""Independent tasks on all cores, with results that do not depend on how many there are."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def each(function: Callable[[Task], Result], tasks: Iterable[Task], *, strict: bool = False) -> list[Result]:
    """Map over as many threads as BLAS is allowed, or all cores if it will not say. Each task gets one.

    A lone task keeps them all, and so may round differently with their number, unless `strict`.
    """
    threads = min((library["num_threads"] for library in _blas().info()), default=os.cpu_count() or 1)
    tasks = list(tasks)
    if threads == 1 or (len(tasks) == 1 and not strict):
        return [function(task) for task in tasks]
    pool = ThreadPoolExecutor(threads)
    with _blas().limit(limits=1):
        try:
            return list(pool.map(function, tasks))
        finally:
            pool.shutdown(cancel_futures=True)
