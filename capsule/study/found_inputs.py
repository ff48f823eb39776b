"""A record's pinned files, found in a reviewer's folders. A name from the record is never used as a path."""

from collections.abc import Sequence
from pathlib import Path

from capsule.errors import InputError, listed
from capsule.pins import Pin
from capsule.study.album import Album, has_picture_suffix, walk
from capsule.study.inputs import Inputs

MOST_NAMED = 50


class FoundInputs(Inputs):
    """A folder of the study holds just what the record pins of it, however the reviewer's files lie."""

    def __init__(self, folders: Sequence[Path], locked: dict[str, Pin]) -> None:
        super().__init__(folders[0], locked)
        self._paths = _find(folders, locked)

    def place(self, name: str, location: str | Path) -> Path:
        if name not in self._paths:
            raise InputError(f"The study reads {name}, which the record does not pin.")
        return self._paths[name]

    def album(self, location: str, *, may_be_absent: bool, only_videos: bool) -> Album:
        return Album(self.folder, [entry for entry in self._paths.items() if has_picture_suffix(entry[0])])

    def files_in(self, location: str, prefix: str) -> dict[str, Path]:
        return {
            name.removeprefix(prefix): path for name, path in self._paths.items() if name.startswith(prefix)
        }


def _own_name(name: str) -> str:
    return name.rpartition("/")[2].removeprefix("data:")


def _find(folders: Sequence[Path], locked: dict[str, Pin]) -> dict[str, Path]:
    """Files of the recorded name and size are hashed first, and others of that size only if need be."""
    sizes = {path: path.stat().st_size for folder in folders for path in walk(folder) if path.is_file()}
    named = {(_own_name(name), pin.size) for name, pin in locked.items()}
    hashed = Inputs(folders[0])  # It remembers each hash.

    def by_pin(paths: list[Path]) -> dict[Pin, Path]:
        files = hashed.all_pinned({str(path): path for path in paths if str(path) not in hashed.pins})
        return {file.pin: file.path for file in files.values()}

    found = by_pin([path for path, size in sizes.items() if (path.name, size) in named])
    wanted = {pin.size for pin in locked.values() if pin not in found}
    found = by_pin([path for path, size in sizes.items() if size in wanted]) | found
    if missing := {name: pin for name, pin in locked.items() if pin not in found}:
        others = {path.name: path for path in sizes.keys() - {found.get(pin) for pin in locked.values()}}
        raise InputError(_lacking(folders, missing, others))
    return {name: found[pin] for name, pin in locked.items()}


def _lacking(folders: Sequence[Path], missing: dict[str, Pin], others: dict[str, Path]) -> str:
    lines = [f"These pinned files are not in {listed([*map(str, folders)])}, under any name:"]
    for name, pin in list(missing.items())[:MOST_NAMED]:
        namesake = others.get(_own_name(name))
        lines.append(f"  {name}: {pin}" + (f". {namesake} has other bytes" if namesake else ""))
    if len(missing) > MOST_NAMED:
        lines.append(f"  and {len(missing) - MOST_NAMED:,} more, which the record's items.lock.json lists")
    return "\n".join([*lines, "Put them there, or give --inputs again for each further folder."])
