"""The one door through which a study's input files are read: it pins them, or holds them to their pins."""

import importlib.util
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from capsule.errors import InputError, PinError, SetupError
from capsule.pins import RELOCK, Pin, PinnedFile, read_file
from capsule.storage import expanded
from capsule.study.album import Album, below
from capsule.terminal import progress

PACKAGE_PREFIX = "package:"
DATA_PREFIX = "data:"


def data_folder() -> Path:
    """Where a user keeps the data sets that the bundled studies read."""
    return expanded(os.environ.get("CAPSULE_DATA") or "data").absolute()


def locate(location: str, folder: Path) -> Path:
    """A manifest's path. `package:skimage/data` is a folder that an installed package ships."""
    if location.startswith(DATA_PREFIX):
        return data_folder() / location.removeprefix(DATA_PREFIX)
    if not location.startswith(PACKAGE_PREFIX):
        return folder / expanded(location)
    package, _, inside = location.removeprefix(PACKAGE_PREFIX).partition("/")
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    if spec is None or spec.origin is None:
        raise SetupError(
            f"The study reads {location}, but that package is not installed. "
            "For the bundled studies: pip install 'rosetta-capsule[encoders]'"
        )
    return Path(spec.origin).parent / inside


def pin_of(path: Path) -> Pin:
    try:
        return Pin.of_file(path)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error


class Inputs:
    """With no `locked` pins it takes each file as it is. Either way, `pins` gathers what was used."""

    def __init__(self, folder: Path, locked: dict[str, Pin] | None = None) -> None:
        self.folder = folder
        self.locked = locked
        self.pins: dict[str, Pin] = {}

    def place(self, name: str, location: str | Path) -> Path:
        """Where the file lies that the lock calls `name`."""
        return location if isinstance(location, Path) else locate(location, self.folder)

    def album(self, location: str, *, may_be_absent: bool, only_videos: bool) -> Album:
        return Album(locate(location, self.folder), may_be_absent=may_be_absent, only_videos=only_videos)

    def files_in(self, location: str, prefix: str) -> dict[str, Path]:
        """By their paths from that folder, which the lock puts after `prefix`."""
        return dict(below(locate(location, self.folder)))

    def read(self, name: str, location: str) -> bytes:
        path = self.place(name, location)
        if self.locked is not None:
            return self.pinned(name, path).read()
        data = read_file(path)
        self.pins[name] = Pin.of_bytes(data)
        return data

    def all_pinned(self, paths: dict[str, Path]) -> dict[str, PinnedFile]:
        """A data set may be a terabyte, so it is hashed on all cores, with a sign of progress."""
        if self.locked is None:
            pool = ThreadPoolExecutor()
            try:
                with progress("Hashing files", len(paths)) as advance:
                    for name, pin in zip(paths, pool.map(pin_of, paths.values()), strict=True):
                        self.pins[name] = pin
                        advance(1)
            finally:
                pool.shutdown(cancel_futures=True)
        return {name: self.pinned(name, path) for name, path in paths.items()}

    def pinned(self, name: str, path: Path) -> PinnedFile:
        """For a file that is read later, if at all."""
        if name not in self.pins:
            if self.locked is None:
                self.pins[name] = pin_of(path)
            elif name in self.locked:
                self.pins[name] = self.locked[name]
            else:
                raise PinError(f"{path} was not there when the study was locked. {RELOCK}")
        return PinnedFile(path=path, pin=self.pins[name])
