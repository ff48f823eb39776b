"""Workers as processes on this machine, which cannot outlive the run."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from capsule.run.rounds import Round, python_for_workers


def undertaker(*command: str) -> subprocess.Popen[bytes]:
    """A process that runs `command` when it is closed, or when this one dies, even by `kill -9`.

    It waits for the end of a pipe that only we hold, in a process group that our signals do not reach.
    """
    script = 'read -r _; "$@"'
    return subprocess.Popen(["/bin/sh", "-c", script, "sh", *command], stdin=subprocess.PIPE, process_group=0)


@contextmanager
def processes(current: Round, count: int) -> Iterator[Callable[[], bool]]:
    command = [*python_for_workers(), "-m", Round.__module__, str(current.folder), str(len(current.names))]
    with ExitStack() as waits, undertaker("kill", "-s", "KILL", "0") as leader:  # 0 is its whole group.
        workers = [
            waits.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=leader.pid))
            for _ in range(count)
        ]
        yield lambda: any(worker.poll() is None for worker in workers)
