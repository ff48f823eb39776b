"""One attempt at some tasks: the folder through which a run and its workers speak.

`work` and `N.task` go out. A worker creates `N.begun`, which only one can, and answers in `results/N`.
So a task is judged by its files alone, and one that was begun but not answered has lost its worker.
"""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capsule import device as devices
from capsule.errors import CapsuleError, SetupError
from capsule.parallel import fixed_threads
from capsule.record.environment import code_hash, versions
from capsule.storage import write_atomically, writing_to

# Idle threads sleep rather than spin, since workers may share cores. No progress bars, which would overlap.
WORKER_SETTINGS = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "PASSIVE", "TTY_COMPATIBLE": "0"}


@dataclass
class Round:
    folder: Path
    names: list[str]

    def prepare(self, work: Callable[[Any], Any], tasks: Iterable[Any], threads: int, device: str) -> None:
        with writing_to(self.folder):
            (self.folder / "results").mkdir(parents=True)
            (self.folder / "setup").write_bytes(pickle.dumps((code_hash(), versions(), threads, device)))
            (self.folder / "work").write_bytes(pickle.dumps(work))
            for number, task in enumerate(tasks):
                (self.folder / f"{number}.task").write_bytes(pickle.dumps(task))

    def new_results(self) -> Iterator[tuple[str, Any]]:
        """Each is removed once read, so that a look costs the same however many tasks there are."""
        for path in sorted(self.folder.glob("results/[0-9]*")):
            if not path.stat().st_size:
                raise SetupError(f"A worker cannot write to {self.folder}. Is the disk or your quota full?")
            result = _load(path)
            path.unlink()
            yield self.names[int(path.name)], result

    def begun(self) -> list[str]:
        return [self.names[int(path.stem)] for path in sorted(self.folder.glob("[0-9]*.begun"))]


def _load(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def serve(folder: Path, numbers: range) -> None:
    """A worker's life: do each of these tasks that no other has begun."""
    code, libraries, threads, device = _load(folder / "setup")
    work = described = None
    for number in numbers:
        begun, answer = folder / f"{number}.begun", folder / f"results/{number}"
        try:
            begun.touch(exist_ok=False)
        except FileExistsError:
            continue
        try:
            with fixed_threads(threads):
                if work is None:
                    _require_same(code, libraries)
                    described = devices.describe(devices.choose(device))
                    work = _load(folder / "work")
                result = work(_load(folder / f"{number}.task"))
        except CapsuleError as error:
            result = error
        try:
            write_atomically(answer, pickle.dumps((result, described)))
        except SetupError:
            begun.rename(answer)  # An empty answer needs no room, and keeps this from passing for a death.
            return


def _require_same(code: str, libraries: dict[str, str]) -> None:
    ours = versions()
    differing = sorted({name for name, _ in ours.items() ^ libraries.items()})
    if differing := differing + ["the capsule's code"] * (code_hash() != code):
        raise SetupError(
            f"A worker differs from the run that started it in: {', '.join(differing)}. "
            "Use one installation for both, and do not change it during a run."
        )


def python_for_workers() -> list[str]:
    """This interpreter with this copy of the capsule, whatever the working folder holds."""
    paths = [path or "." for path in sys.path[not sys.flags.safe_path :]]
    root = str(Path(__file__).parents[2])
    settings = WORKER_SETTINGS | {"PYTHONPATH": ":".join(paths if root in paths else [root, *paths])}
    return ["env", *(f"{name}={value}" for name, value in settings.items()), sys.executable, "-P"]


if __name__ == "__main__":
    serve(Path(sys.argv[1]), range(int(sys.argv[2])))
