"""The folder, beside the records, that holds an unfinished run's cells.

Runs of the same work share it, each under a shared lock that the system drops however the run ends.
Files are removed only under the exclusive lock, so never while a run could need them.
"""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from capsule.errors import SetupError
from capsule.storage import PARTIAL, json_bytes, key_of, partial_name, write_atomically, writing_to

if sys.platform == "win32":
    raise SetupError("Runs need Linux or macOS. On Windows, work inside WSL: `wsl --install` sets it up.")
import fcntl

PREFIX, LOCK, ABOUT = ".unfinished-", "lock", "about.json"


@dataclass
class Workspace:
    folder: Path
    scratch: Path  # This run's alone.
    finished: bool = False


@contextmanager
def workspace(records: Path, about: dict[str, Any]) -> Iterator[Workspace]:
    """`about` is all that could change a cell, so that other work gets another folder."""
    for other in unfinished(records):
        with suppress(OSError), (other / LOCK).open("r+b") as theirs:
            if _alone(theirs):
                _remove(other, f"{PARTIAL}*")
    folder = records / f"{PREFIX}{key_of(about, os.getuid())[:20]}"
    with writing_to(folder):
        lock = _join(folder)
    space = Workspace(folder, partial_name(folder / LOCK))
    with lock:
        try:
            write_atomically(folder / ABOUT, json_bytes(about))
            with writing_to(folder):
                space.scratch.mkdir(mode=0o700)  # Workers unpickle what it holds.
            yield space
        finally:
            shutil.rmtree(space.scratch, ignore_errors=True)
            if _alone(lock) and (space.finished or not any(folder.glob("cell-*"))):
                with suppress(OSError):
                    _remove(folder, "*")
                    (folder / LOCK).unlink()
                    folder.rmdir()


def inputs_of(documents: dict[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in documents.items()}


def unfinished(records: Path) -> list[Path]:
    return sorted(records.glob(f"{PREFIX}*"))


def about_of(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / ABOUT).read_bytes())
    except (OSError, ValueError):
        return {}


def is_running(folder: Path) -> bool:
    with suppress(OSError), (folder / LOCK).open("r+b") as lock:
        return not _alone(lock)
    return False


def _join(folder: Path) -> IO[bytes]:
    while True:  # A run that is just ending may remove the folder under us.
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            lock = (folder / LOCK).open("a+b")
            fcntl.flock(lock, fcntl.LOCK_SH)
            if os.path.samestat(os.fstat(lock.fileno()), (folder / LOCK).stat()):
                return lock


def _alone(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _remove(folder: Path, pattern: str) -> None:
    for path in folder.glob(pattern):
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != LOCK:
            path.unlink()
