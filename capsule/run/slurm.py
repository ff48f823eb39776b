"""Workers as a Slurm array, through submitit."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from submitit import Job, SlurmExecutor
from submitit.core.utils import FailedJobError, FailedSubmissionError

from capsule.errors import CapsuleError, SetupError
from capsule.run.local import WATCHDOG, WORKER_SETTINGS
from capsule.storage import writing_to
from capsule.terminal import say

MOST_SECONDS_BETWEEN_QUESTIONS = 30
UNANSWERED_QUESTIONS = 30
SECONDS_FOR_LATE_RESULTS = 15  # On NFS. submitit waits as long, but for one job after another.


def results(
    call: Callable[[int], Any],
    tasks: int,
    workers: int,
    folder: Path,
    threads: int,
    options: Mapping[str, str | bool],
) -> Iterator[Any]:
    """`call(0)` to `call(tasks - 1)`, but for those that are lost with their jobs."""
    if not shutil.which("srun"):
        raise SetupError("Slurm's commands are not on the PATH. Run this on a login node, or `--on local`.")
    name, sbatch = f"capsule-{uuid.uuid4().hex[:12]}", dict(options)
    executor = SlurmExecutor(folder, python=str(sbatch.pop("python", _this_python())))
    # Without a time, the partition's default holds, and not submitit's five minutes.
    executor.update_parameters(job_name=name, time=None, wckey=None, use_srun=False, cpus_per_task=threads)
    executor.update_parameters(array_parallelism=workers, additional_parameters=sbatch)
    shares = [range(first, tasks, workers) for first in range(workers)]
    cancel = [*WATCHDOG, "scancel", "--quiet", f"--name={name}"]
    try:
        with subprocess.Popen(cancel, stdin=subprocess.PIPE, process_group=0):  # Beyond the reach of Ctrl-C.
            try:
                with writing_to(folder):
                    jobs = executor.map_array(_job, [call] * workers, shares)
            except (FailedJobError, FailedSubmissionError) as error:
                raise SetupError(
                    f"Slurm refused jobs of {threads} cores. See --threads and --slurm.\n{error}"
                ) from error
            say(f"Slurm has {workers:,} of our jobs, as {jobs[0].job_id.partition('_')[0]}: {name}")
            yield from _collect(jobs, name, folder)
    finally:
        if logged := "".join(log.read_text(errors="replace") for log in sorted(folder.glob("*.err"))).strip():
            say(logged)


def _this_python() -> str:
    """This interpreter with this copy of the capsule."""
    paths = [path or "." for path in sys.path[not sys.flags.safe_path :]]
    root = str(Path(__file__).parents[2])
    settings = WORKER_SETTINGS | {"PYTHONPATH": os.pathsep.join(paths if root in paths else [root, *paths])}
    return shlex.join(["env", *(f"{name}={value}" for name, value in settings.items()), sys.executable])


def _job(call: Callable[[int], Any], numbers: range) -> list[Any] | CapsuleError:
    # submitit would ignore a cancellation, and end the job well before its time limit.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    try:
        return [call(number) for number in numbers]
    except CapsuleError as error:
        return error  # Raised, it would arrive as the text of a traceback.


def _collect(jobs: list[Job[Any]], name: str, folder: Path) -> Iterator[Any]:
    """`Job.wait` asks `sacct`, so on a cluster that keeps no accounts it waits for a dead job for ever."""
    for queued in _queued(name):
        folder.chmod(0o700)  # As submitit does, to make NFS look again.
        for job in [job for job in jobs if job.paths.result_pickle.exists()]:
            jobs.remove(job)
            with suppress(FailedJobError):  # It counts as a death, and its log has the traceback.
                if isinstance(outcome := job.result(), CapsuleError):
                    raise outcome
                yield from outcome
        if not (jobs or queued):
            return
    if any(folder.glob("*.save_tmp")):  # A result that submitit began to write.
        raise SetupError(f"A worker cannot write to {folder}. Is the disk or your quota full?")


def _queued(name: str) -> Iterator[bool]:
    """Each second, whether a job of this name waits or runs. The longer they do, the less Slurm is asked."""
    command = ["squeue", "--noheader", "--all", "--format=%i", f"--name={name}"]
    started, unanswered = time.monotonic(), 0
    while (answer := subprocess.run(command, capture_output=True, text=True)).returncode or answer.stdout:
        unanswered = unanswered + 1 if answer.returncode else 0
        if unanswered == UNANSWERED_QUESTIONS:
            raise SetupError(
                f"Slurm does not answer. Once it does, the same command resumes.\n{answer.stderr.strip()}"
            )
        for _ in range(min(1 + int(time.monotonic() - started) // 10, MOST_SECONDS_BETWEEN_QUESTIONS)):
            yield True
            time.sleep(1)
    for _ in range(SECONDS_FOR_LATE_RESULTS):
        yield False
        time.sleep(1)
