"""Reading files on threads that work ahead of whatever uses them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from capsule.parallel import cores

# Each thread holds one full-size picture.
THREADS = min(8, cores())

Job = TypeVar("Job")
Result = TypeVar("Result")


def prefetch_map(
    work: Callable[[Job], Result], jobs: Iterable[Job], depth: int, threads: int = THREADS
) -> Iterator[Result]:
    """`map` on threads, with at most `depth` results waiting, so that memory stays bounded."""
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            waiting.append(pool.submit(work, job))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
