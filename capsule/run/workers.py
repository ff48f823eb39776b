"""Tasks done in this process, by processes on this machine, or by Slurm's jobs."""

import math
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from capsule.device import Device
from capsule.errors import CapsuleError, SetupError
from capsule.parallel import cores
from capsule.run.placement import Placement
from capsule.run.rounds import Round
from capsule.storage import partial_name
from capsule.terminal import say

ATTEMPTS = 3
MOST_JOBS = 256  # Slurm's arrays hold 1,001 unless a cluster says otherwise.
BATCHES_IN_A_JOB = 32
SECONDS_BETWEEN_LOOKS = {"local": 0.05, "slurm": 1.0}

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
                "A lower --threads may be quicker; results can round differently with it."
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
        """Each task's name and result, as they come. A worker's CapsuleError is raised here."""
        if self.placement.on == "here":
            yield from ((name, work(task)) for name, task in tasks.items())
            return
        waiting, deaths, idle_rounds, most = dict(tasks), Counter[str](), 0, self._most
        while waiting:
            current = Round(partial_name(self.scratch / "round"), list(waiting))
            current.prepare(work, waiting.values(), self.threads, self.device)
            for name, result in self._results(current, min(most, len(waiting))):
                del waiting[name]
                yield name, result
            begun = current.begun()
            idle_rounds = 0 if begun else idle_rounds + 1
            if idle_rounds == ATTEMPTS:
                raise SetupError(f"{ATTEMPTS} times, no worker began a task. {self._advice(begun=False)}")
            for name in [name for name in begun if name in waiting]:
                deaths[name] += 1
                if deaths[name] < ATTEMPTS:
                    say(f"The worker of {name} died, so that is being run again.")
                    continue
                say(f"The worker of {name} died {ATTEMPTS} times. {self._advice(begun=True)}")
                del waiting[name]
                yield name, Died()
            if self.placement.on == "local":
                most = max(1, most // 2)  # The usual cause is that memory ran out.
            shutil.rmtree(current.folder, ignore_errors=True)

    def insist(self, work: Callable[[Task], Result], tasks: Mapping[str, Task]) -> dict[str, Result]:
        """For tasks without which the run cannot go on."""
        results = {}
        for name, result in self.map(work, tasks):
            if not isinstance(result, Died):
                results[name] = result
        if lost := [name for name in tasks if name not in results]:
            raise SetupError(f"No worker finished {', '.join(lost)}. The same command resumes the run.")
        return results

    def _results(self, current: Round, count: int) -> Iterator[tuple[str, Any]]:
        with self._launch(current, count) as any_alive:
            alive = True
            while alive:
                time.sleep(SECONDS_BETWEEN_LOOKS[self.placement.on])
                alive = any_alive()  # Asked first, so that the last results are not missed.
                for name, (result, self.seen_device) in current.new_results():
                    if isinstance(result, CapsuleError):
                        raise result
                    yield name, result

    def _launch(self, current: Round, count: int) -> AbstractContextManager[Callable[[], bool]]:
        if self.placement.on == "local":
            from capsule.run.local import processes

            return processes(current, count)
        from capsule.run.slurm import jobs

        return jobs(current, count, self.threads, self.placement.slurm)

    def _advice(self, *, begun: bool) -> str:
        if self.placement.on == "local":
            return "Memory or the disk may be full: see any messages above, or try fewer workers."
        if begun:
            return "It may need more, as in `--slurm mem=8G --slurm time=8:00:00`."
        return "The nodes must see this installation, the inputs, the cache and the records' folder."
