"""The cache folder, and the model files in it, each named by its SHA-256."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from capsule.encoders.recipe import ModelFile, Recipe
from capsule.errors import InputError, PinError, SetupError
from capsule.pins import Pin
from capsule.storage import PARTIAL, remove_abandoned, writing_to

MODEL_COPY = "capsule-model-"


def cache_folder() -> Path:
    if chosen := os.environ.get("CAPSULE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rosetta-capsule"


def cached_path(sha256: str) -> Path:
    return cache_folder() / "files" / sha256


def is_cached(file: ModelFile) -> bool:
    """Without reading it: `check_cached` is where the bytes are checked."""
    path = cached_path(file.sha256)
    return path.is_file() and file.size in (None, path.stat().st_size)


@contextmanager
def staging(part: str = "files") -> Iterator[Path]:
    """A temporary folder in `part` of the cache. Files leave it by a rename, so none is seen half written."""
    folder = cache_folder() / part
    remove_abandoned(folder, PARTIAL)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as name:
            yield Path(name)
    except OSError as error:
        raise SetupError(
            f"Cannot write to {folder}: {error.strerror or error}. "
            "Check its permissions and the free space, or set CAPSULE_CACHE to another folder."
        ) from error


def store(staged: Path, origin: str, expected: ModelFile | None = None) -> Pin:
    """Move a staged file into the cache, unless it is not the `expected` one."""
    found = Pin.of_file(staged)
    if expected:
        expected.require(found, origin)
    staged.replace(cached_path(found.sha256))
    return found


def store_copy(path: Path, origin: str, expected: ModelFile | None = None) -> Pin:
    """Any zip will do in place of a pinned one, if the member that is used has the pinned hash."""
    try:
        if expected and expected.archive_sha256 and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive, archive.open(expected.name) as member:
                return _store_stream(member, origin, expected)
        with path.open("rb") as stream:
            return _store_stream(stream, origin, expected)
    except (KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise PinError(f"Cannot take the pinned file out of {origin}: {error}") from error
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error


def _store_stream(stream: IO[bytes], origin: str, expected: ModelFile | None) -> Pin:
    with staging() as folder:
        return store(_copy(stream, folder / "copy"), origin, expected)


def _copy(stream: IO[bytes], path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as target:
        shutil.copyfileobj(stream, target, 1 << 20)
    return path


def check_cached(file: ModelFile, copy_to: Path | None = None) -> None:
    path = cached_path(file.sha256)
    try:
        if copy_to:
            with path.open("rb") as stream, writing_to(copy_to):
                _copy(stream, copy_to)
        found = Pin.of_file(copy_to or path)
    except OSError as error:
        raise SetupError(
            f"Cannot read {file.source} from the cache, as {path}: {error.strerror}. "
            "Fetch the study's files first, on a machine with a network."
        ) from error
    file.require(
        found, f"the cache ({path})", f"Delete that file, and it will be fetched from {file.source}."
    )


@contextmanager
def checked_folder(recipe: Recipe) -> Iterator[Path]:
    """A private folder with the recipe's files and no other, holding the very bytes that were hashed."""
    remove_abandoned(Path(tempfile.gettempdir()), MODEL_COPY)
    with tempfile.TemporaryDirectory(prefix=MODEL_COPY) as name:
        for file in recipe.files:
            check_cached(file, copy_to=Path(name, file.name))
        yield Path(name)
