"""The options `--on`, `--threads` and `--slurm`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from capsule.errors import InputError
from capsule.parallel import allowed_threads, cores

# Beyond this, cores do more for a study as further workers than as further threads.
MOST_THREADS_OF_MANY_CELLS = 8
SET_BY_US = ("array", "error", "job_name", "open_mode", "output", "signal", "wait")


@dataclass(frozen=True)
class Placement:
    on: str = "here"
    workers: int | None = None
    threads: int | None = None
    slurm: dict[str, str | bool] = field(default_factory=dict)

    @classmethod
    def parse(cls, on: str, threads: int | None, slurm: Sequence[str]) -> Self:
        found = re.fullmatch(r"here|(local|slurm)(?::([1-9][0-9]{0,2}))?", on)
        if not found:
            raise InputError(f"--on is here, local, local:N, slurm or slurm:N (N up to 999), not {on!r}.")
        place = found[1] or "here"
        if slurm and place != "slurm":
            raise InputError("--slurm sets an option of Slurm's jobs, so it needs `--on slurm`.")
        if threads and threads > cores() and place != "slurm":
            raise InputError(f"--threads is {threads}, but only {cores()} cores can be used here. Lower it.")
        return cls(place, int(found[2]) if found[2] else None, threads, dict(map(_sbatch_option, slurm)))

    def threads_for(self, cells: int) -> int:
        if self.threads:
            return self.threads
        allowed = allowed_threads()
        if self.on == "here" or cells == 1:
            return allowed
        if self.on == "local" and self.workers:
            return max(1, allowed // min(self.workers, cells))
        return min(allowed, MOST_THREADS_OF_MANY_CELLS)

    @property
    def asks_for_gpus(self) -> bool:
        return any(key.startswith("gpus") for key in self.slurm) or "gpu" in str(self.slurm.get("gres"))


def _sbatch_option(text: str) -> tuple[str, str | bool]:
    found = re.fullmatch(r"(?:--)?([a-z][a-z_-]+)(?:=(.+))?", text)
    if not found or not text.isprintable():
        raise InputError(f"--slurm takes one of sbatch's long options, as in time=2:00:00, not {text!r}.")
    key = found[1].replace("-", "_")
    if key in SET_BY_US:
        raise InputError(
            f"--slurm cannot set {found[1]}, which the run needs for following its jobs. Leave it out."
        )
    return key, found[2] or True
