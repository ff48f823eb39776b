"""Workers as processes on this machine, which cannot outlive the run."""

import multiprocessing
import os
import resource
import subprocess
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any

from capsule.errors import CapsuleError, SetupError
from capsule.parallel import environment_variables

WORKER_SETTINGS = {
    "OPENBLAS_THREAD_TIMEOUT": "4",  # Idle threads sleep rather than spin, since workers may share cores.
    "OMP_WAIT_POLICY": "PASSIVE",
    "TTY_COMPATIBLE": "0",  # Progress bars would overlap.
    "PYTHONSAFEPATH": "1",  # Nothing in the working folder may pass for a module.
}
# Runs its arguments at the end of its input: when we close the pipe, or die, even by `kill -9`.
WATCHDOG = ("/bin/sh", "-c", 'read -r _; "$@"', "sh")
FILES_IN_A_POOL, OTHER_FILES = 12, 256


def results(call: Callable[[int], Any], tasks: int, workers: int) -> Iterator[Any]:
    """`call(0)` to `call(tasks - 1)`, but for those that are lost with their workers.

    Each worker is a pool of its own, because a pool that loses one process kills all its others.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = max(soft, FILES_IN_A_POOL * workers + OTHER_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard), hard))
    spawn, waiting = multiprocessing.get_context("spawn"), iter(range(tasks))
    watched, held = spawn.Pipe(duplex=False)
    with ExitStack() as pools, watched, held:  # The pipe closes first, so no pool waits for its task.
        running = {}
        # The tracker frees the semaphores of a killed run, and need not warn of that.
        with environment_variables(WORKER_SETTINGS | {"PYTHONWARNINGS": "ignore:resource_tracker"}):
            for _ in range(workers):
                try:
                    pool = pools.enter_context(ProcessPoolExecutor(1, spawn, _die_with, (watched,)))
                    running[pool.submit(call, next(waiting))] = pool
                except OSError as error:
                    raise SetupError(
                        f"Cannot start {workers} workers: {error}. Try fewer, or make room in /dev/shm."
                    ) from error
        while running:
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            pool = running.pop(future)
            try:
                yield future.result()
                running[pool.submit(call, next(waiting))] = pool
            except (StopIteration, BrokenExecutor):
                pool.shutdown()
            except CapsuleError:
                raise
            except Exception:  # It counts as a death: fewer workers may cure a lack of memory.
                traceback.print_exc()
                pool.shutdown()


def _die_with(pipe: Connection) -> None:
    """A pool leaves its workers behind when it is killed, and a thread of theirs may never get to run."""
    os.setpgid(0, 0)
    subprocess.Popen([*WATCHDOG, "kill", "-s", "KILL", "0"], stdin=pipe.fileno())  # 0 is the whole group.
