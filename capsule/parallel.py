"""Work on all cores, with results that do not depend on how many there are.

BLAS and LAPACK round differently on different numbers of threads, and a search amplifies the difference.
So they are held to one, and the cores go to tasks whose shapes depend on the problem alone.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import TypeVar

import numpy  # noqa: F401 - Its BLAS must be loaded to be found.
from threadpoolctl import ThreadpoolController, threadpool_limits

Task = TypeVar("Task")
Result = TypeVar("Result")

# Libraries read these as they load.
THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allowed_threads() -> int:
    """As many as BLAS may use. Apple's will not say, but reads a setting."""
    apple = os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    unsaid = int(apple) if apple.isdecimal() and int(apple) else cores()
    return min((library["num_threads"] for library in _blas().info()), default=unsaid)


@contextmanager
def environment_variables(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def fixed_threads(count: int) -> Iterator[None]:
    """For the libraries that are loaded, those that load later, and the processes that start meanwhile."""
    with environment_variables(dict.fromkeys(THREAD_SETTINGS, str(count))), threadpool_limits(count):
        yield


class _OneBlasThread:
    """The setting is the whole process's, so the first caller makes it and the last undoes it."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    def __enter__(self) -> int:
        """Returns the threads that BLAS had."""
        with self._lock:
            threads, limit = allowed_threads(), _blas().limit(limits=1)
            if not self._callers:
                self._threads, self._limit = threads, limit
            _let_others_set_blas()
            self._callers += 1
            return self._threads

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()
                _let_others_set_blas()


def _let_others_set_blas() -> None:
    """threadpoolctl keeps OpenBLAS for the thread that last set it, until that leaves a `with` or ends."""
    with _blas().limit():
        pass


class _Pool(ThreadPoolExecutor):
    """Its threads start only once there is work for them."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads, initializer=self._join)
        self.threads, self.closed = threads, False

    def _join(self) -> None:
        _this_thread.pool, _this_thread.in_pool = self, True
        _blas().limit(limits=1)  # MKL, or a BLAS on OpenMP, has a setting in each thread.


class _ThisThread(threading.local):
    pool: _Pool | None = None
    in_pool = False


_one_blas_thread, _this_thread = _OneBlasThread(), _ThisThread()


@contextmanager
def repeatable() -> Iterator[_Pool]:
    """Within it BLAS has one thread, and `each` has as many as BLAS had. It may be nested."""
    if pool := _this_thread.pool:
        if pool.closed:
            raise CancelledError  # So Ctrl-C need not wait for the end of a long task.
        yield pool
        return
    with _one_blas_thread as threads, _Pool(threads) as pool:
        try:
            _this_thread.pool = pool
            yield pool
        finally:
            _this_thread.pool, pool.closed = None, True


def each(function: Callable[[Task], Result], tasks: Iterable[Task], *, spread: bool = True) -> list[Result]:
    """`map`, on all threads. A task may call it too, and is then helped by those that are idle.

    Without `spread` the tasks take turns, for those too small or too large to run side by side. The
    results are the same.
    """
    with repeatable() as pool:
        tasks = list(tasks)
        if spread and min(len(tasks), pool.threads) > 1:
            return _shared(pool, deque(enumerate(partial(function, task) for task in tasks)))
        return [function(task) for task in tasks]


def _shared(pool: _Pool, waiting: deque[tuple[int, Callable[[], Result]]]) -> list[Result]:
    """The results of numbered calls, which the threads take in order."""
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        with suppress(IndexError):  # None is left.
            while not pool.closed:
                number, call = waiting.popleft()
                try:
                    results[number] = call()
                except BaseException as error:
                    errors[number] = error
                    waiting.clear()

    count = len(waiting)
    helpers = [pool.submit(work) for _ in range(min(count, pool.threads) - _this_thread.in_pool)]
    if _this_thread.in_pool:  # No other thread may come free, so it waits only for those that have begun.
        work()
        helpers = [helper for helper in helpers if not helper.cancel()]
    wait(helpers)
    if errors or pool.closed:
        raise errors[min(errors)] if errors else CancelledError  # The first, as on one thread.
    # A cancelled helper stays in the pool's queue for a while, and must not keep the results alive.
    return [results.pop(number) for number in range(count)]


def blocks(count: int, size: int) -> list[slice]:
    """`range(count)` in parts of `size`, the last of which may be smaller."""
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]
