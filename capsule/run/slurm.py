"""Workers as a Slurm array. Only `squeue` is asked about them, since a cluster may keep no accounts."""

import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from submitit import SlurmExecutor
from submitit.core.utils import FailedJobError, FailedSubmissionError

from capsule.errors import SetupError
from capsule.run.local import undertaker
from capsule.run.rounds import Round, python_for_workers, serve
from capsule.storage import PARTIAL, writing_to
from capsule.terminal import say

MOST_SECONDS_BETWEEN_QUESTIONS = 30
UNANSWERED_QUESTIONS = 30


@contextmanager
def jobs(
    current: Round, count: int, threads: int, options: Mapping[str, str | bool]
) -> Iterator[Callable[[], bool]]:
    if not shutil.which("srun"):
        raise SetupError("Slurm's commands are not on the PATH. Run this on a login node, or `--on local`.")
    name, logs = f"capsule-{current.folder.name.removeprefix(PARTIAL)[:12]}", current.folder / "slurm"
    sbatch = dict(options)
    executor = SlurmExecutor(logs, python=str(sbatch.pop("python", shlex.join(python_for_workers()))))
    # Without a time, the partition's default holds, and not submitit's five minutes.
    executor.update_parameters(job_name=name, time=None, wckey=None, use_srun=False, cpus_per_task=threads)
    executor.update_parameters(array_parallelism=count, additional_parameters=sbatch)
    shares = [range(first, len(current.names), count) for first in range(count)]
    try:
        with undertaker("scancel", "--quiet", f"--name={name}"):
            try:
                with writing_to(logs):
                    submitted = executor.map_array(_job, [current.folder] * count, shares)
            except (FailedJobError, FailedSubmissionError) as error:
                raise SetupError(
                    f"Slurm refused jobs of {threads} cores. See --threads and --slurm.\n{error}"
                ) from error
            say(f"Slurm has {count:,} of our jobs, as {submitted[0].job_id.partition('_')[0]}: {name}")
            yield _Queue(name)
    finally:
        if logged := "".join(log.read_text(errors="replace") for log in sorted(logs.glob("*.err"))).strip():
            say(logged)


def _job(folder: Path, numbers: range) -> None:
    # submitit would ignore a cancellation, and end the job well before its time limit.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    serve(folder, numbers)


class _Queue:
    """Whether any job of this name waits or runs. The longer they take, the less often Slurm is asked."""

    def __init__(self, name: str) -> None:
        self.command = ["squeue", "--noheader", "--all", "--format=%i", f"--name={name}"]
        self.started = self.next_question = time.monotonic()
        self.unanswered = 0

    def __call__(self) -> bool:
        now = time.monotonic()
        if now < self.next_question:
            return True
        self.next_question = now + min((now - self.started) / 10, MOST_SECONDS_BETWEEN_QUESTIONS)
        answer = subprocess.run(self.command, capture_output=True, text=True)
        self.unanswered = self.unanswered + 1 if answer.returncode else 0
        if self.unanswered == UNANSWERED_QUESTIONS:
            raise SetupError(
                f"Slurm does not answer. Once it does, the same command resumes.\n{answer.stderr.strip()}"
            )
        return bool(answer.returncode or answer.stdout.strip())
