"""Tasks done in this process, by processes on this machine, or by Slurm's jobs."""

import math
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from capsule.device import Device, choose, describe
from capsule.errors import SetupError
from capsule.parallel import cores, fixed_threads
from capsule.record.environment import code_hash, versions
from capsule.run.placement import Placement
from capsule.storage import writing_to
from capsule.terminal import say

ATTEMPTS = 3
MOST_JOBS = 256  # Slurm's arrays hold 1,001 unless a cluster says otherwise.
BATCHES_IN_A_JOB = 32

Task = TypeVar("Task")
Result = TypeVar("Result")


class Died:
    """In place of the result of a task that outlived all its workers."""


@dataclass
class Workers:
    placement: Placement
    threads: int
    device: Device
    scratch: Path
    seen_device: str | None = None  # As a worker describes it: a login node may have no GPU to ask.

    def __post_init__(self) -> None:
        if self.placement.on == "local" and self._most > 1 and self._most * self.threads > cores():
            say(
                f"{self._most} workers of {self.threads} threads share {cores()} cores. "
                "A lower --threads may be quicker."
            )

    @property
    def _most(self) -> int:
        fitting = 1 if self.device == "cuda" else max(1, cores() // self.threads)
        return self.placement.workers or (MOST_JOBS if self.placement.on == "slurm" else fitting)

    def shards(self, batches: int) -> int:
        """Into how many tasks to divide an extraction. Each loads the models anew."""
        if self.placement.on == "slurm" and not self.placement.workers:
            return min(self._most, math.ceil(batches / BATCHES_IN_A_JOB))
        return 1 if self.placement.on == "here" else self._most

    def map(
        self, work: Callable[[Task], Result], tasks: Mapping[str, Task]
    ) -> Iterator[tuple[str, Result | Died]]:
        """Each task's name and result, as they come. A worker's CapsuleError is raised here.

        A finished task is run again if its result is lost with its job, so `work` should keep what it does.
        """
        if self.placement.on == "here":
            yield from ((name, work(task)) for name, task in tasks.items())
            return
        waiting, deaths, idle, most = dict(tasks), Counter[str](), 0, self._most
        while waiting:
            # A task that lost its worker goes first, so that no other uses up its job's time.
            names = sorted(waiting, key=lambda name: -deaths[name])
            with writing_to(self.scratch):
                folder = Path(tempfile.mkdtemp(dir=self.scratch))
                (folder / "tasks").write_bytes(pickle.dumps((work, [waiting[name] for name in names])))
            for number, result, described in self._attempt(folder, len(names), min(most, len(names))):
                self.seen_device = described
                del waiting[names[number]]
                yield names[number], result
            begun = {names[int(marker.stem)] for marker in folder.glob("*.running")}
            died = [name for name in waiting if name in begun]
            idle = 0 if died or len(waiting) < len(names) else idle + 1
            if idle == ATTEMPTS:
                raise SetupError(f"{ATTEMPTS} times, no worker began a task. {self._advice(begun=False)}")
            deaths.update(died)
            for name in died:
                if deaths[name] < ATTEMPTS:
                    say(f"The worker of {name} died, so that is being run again.")
                    continue
                say(f"The worker of {name} died {ATTEMPTS} times. {self._advice(begun=True)}")
                del waiting[name]
                yield name, Died()
            if self.placement.on == "local":
                most = max(1, most // 2)  # The usual cause is that memory ran out.

    def map_or_raise(self, work: Callable[[Task], Result], tasks: Mapping[str, Task]) -> dict[str, Result]:
        """For tasks without which the run cannot go on."""
        results = {name: result for name, result in self.map(work, tasks) if not isinstance(result, Died)}
        if lost := [name for name in tasks if name not in results]:
            raise SetupError(f"No worker finished {', '.join(lost)}. The same command resumes the run.")
        return results

    def _attempt(self, folder: Path, tasks: int, workers: int) -> Iterator[tuple[int, Any, str]]:
        call = partial(_run_task, folder, _installation(), self.threads, self.device)
        if self.placement.on == "local":
            from capsule.run import local

            return local.results(call, tasks, workers)
        from capsule.run import slurm

        return slurm.results(call, tasks, workers, folder, self.threads, self.placement.slurm)

    def _advice(self, *, begun: bool) -> str:
        if self.placement.on == "local":
            return "Memory or the disk may be full: see any messages above, or try fewer workers."
        if begun:
            return "It may need more, as in `--slurm mem=8G --slurm time=8:00:00`."
        return "The nodes must see this installation, the inputs, the cache and the records' folder."


def _installation() -> dict[str, str]:
    return versions() | {"the capsule's code": code_hash()}


def _run_task(
    folder: Path, installation: dict[str, str], threads: int, device: Device, number: int
) -> tuple[int, Any, str]:
    """In a worker. If that dies, the marker stays: no library says which task it had begun, if any."""
    if differing := sorted({name for name, _ in installation.items() ^ _installation().items()}):
        raise SetupError(
            f"A worker differs from the run that started it in: {', '.join(differing)}. "
            "Use one installation for both, and do not change it during a run."
        )
    marker = folder / f"{number}.running"
    with writing_to(folder):
        marker.touch()
    with fixed_threads(threads):
        described = describe(choose(device))
        work, tasks = _load_once(folder / "tasks")
        result = work(tasks[number])
    marker.unlink()
    return number, result, described


@cache
def _load_once(path: Path) -> Any:
    return pickle.loads(path.read_bytes())
