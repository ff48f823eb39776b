"""A folder or a zip archive, as one `Source` of paths and bytes.

Links, special files, paths that leave the folder and sizes past a limit are refused from the listing,
before any content is read. Nothing is ever unpacked to disk.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from replay.errors import CannotCheck, limit, listing

SUMS = "SHA256SUMS"
IN_BAG = "data/record/"
TAG_FILES = ("bagit.txt", "bag-info.txt", "manifest-sha256.txt", "tagmanifest-sha256.txt")
BAG_TEXTS = (*TAG_FILES, "README.md", "data/CITATION.cff", "data/ro-crate-metadata.json")
MOST_FILES = 100_000
LARGEST_TEXT = 256 << 20
LARGEST_FILE = 8 << 30
LARGEST = {SUMS: LARGEST_TEXT, "chronology/stamp.tst": 1 << 20, "chronology/attestation.sig": 1 << 20}
UNPACKED_ALLOWANCE, UNPACKED_RATIO = 32 << 20, 100  # Parsed JSON can take 25 times its bytes.
CHUNK = 1 << 20


@dataclass(frozen=True)
class Source:
    """`sizes` has every file of the record by its relative path, less what file browsers leave behind."""

    sizes: dict[str, int]
    open: Callable[[str], IO[bytes]]
    bag: "Source | None" = None  # The whole deposit, if the record lies in one.

    def read(self, path: str) -> bytes:
        return b"".join(self.chunks(path))

    def chunks(self, path: str) -> Iterator[bytes]:
        """The file's content: never more than its listed size."""
        left = self.sizes[path]
        try:
            with self.open(path) as file:
                while left and (chunk := file.read(min(left, CHUNK))):
                    left -= len(chunk)
                    yield chunk
        except Exception as error:  # A damaged archive raises many unrelated types.
            raise CannotCheck("unreadable", path, str(error) or type(error).__name__) from error


def is_stray(path: str) -> bool:
    return any(
        part in (".DS_Store", "Thumbs.db", "desktop.ini", "__MACOSX") or part.startswith("._")
        for part in path.split("/")
    )


def refuse_escape(path: str) -> None:
    parts = path.replace("\\", "/").split("/")
    if ".." in parts or not parts[0] or parts[0][1:2] == ":":
        raise CannotCheck("unsafe", path, "the path leaves the record's folder")


@contextmanager
def open_source(location: Path) -> Iterator[Source]:
    try:
        if location.is_dir():
            yield _within_limits(_folder(location))
        elif location.is_file():
            with location.open("rb") as file:
                yield _within_limits(_archive(file, location))
        else:
            problem = "neither a folder nor a zip archive" if location.exists() else "no such folder or file"
            raise CannotCheck("no record", str(location), problem)
    except OSError as error:
        raise CannotCheck("unreadable", str(error.filename or location), error.strerror or "") from error


def _within_limits(source: Source) -> Source:
    limit(len((source.bag or source).sizes), MOST_FILES, "files", "the record")
    for path, size in source.sizes.items():
        largest = LARGEST.get(path, LARGEST_TEXT if path.endswith(".json") else LARGEST_FILE)
        limit(size, largest, "bytes", path)
    if source.bag:
        for path in BAG_TEXTS:
            limit(source.bag.sizes.get(path, 0), LARGEST_TEXT, "bytes", path)
    return source


def _record_in(bag: Source) -> Source:
    sizes = {path.removeprefix(IN_BAG): size for path, size in bag.sizes.items() if path.startswith(IN_BAG)}
    return Source(sizes, lambda path: bag.open(IN_BAG + path), bag)


def _refuse_special(path: str, mode: int) -> None:
    if not stat.S_ISREG(mode):
        kind = "a link" if stat.S_ISLNK(mode) else "a special file"
        raise CannotCheck("unsafe", path, f"expected a plain file, found {kind}")


def _folder(root: Path) -> Source:
    is_record = SUMS in (entry.name for entry in root.iterdir())
    if not is_record and not (root / IN_BAG / SUMS).is_file():
        marked = (Path(folder) for folder, _, files in islice(os.walk(root), 10_000) if SUMS in files)
        beneath = [str(folder.parents[1] if folder.match(IN_BAG) else folder) for folder in marked]
        hint = f". Name one of the records beneath it: {listing(beneath)}" if beneath else ""
        raise CannotCheck("no record", str(root), f"the folder has no {SUMS}{hint}")
    sizes: dict[str, int] = {}
    pending = [""]
    while pending and len(sizes) <= MOST_FILES:
        prefix = pending.pop()
        for entry in (root / prefix).iterdir():
            if is_stray(entry.name):
                continue
            path, status = prefix + entry.name, entry.lstat()
            if stat.S_ISDIR(status.st_mode) and path != SUMS:
                pending.append(path + "/")
            else:
                _refuse_special(path, status.st_mode)
                sizes[path] = status.st_size
    source = Source(sizes, lambda path: open(root / path, "rb", opener=_open_plain_file))  # noqa: SIM115
    return source if is_record else _record_in(source)


def _open_plain_file(path: str, flags: int) -> int:
    """Neither follow a link nor wait on a pipe, should one replace a file after the listing."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0))


def _archive(file: IO[bytes], location: Path) -> Source:
    import zipfile  # Slow to import, and most records are folders.

    try:
        archive = zipfile.ZipFile(file)
    except Exception as error:
        raise CannotCheck("no record", str(location), f"not a readable zip archive ({error})") from error
    members: dict[str, zipfile.ZipInfo] = {}
    for member in archive.infolist():
        refuse_escape(member.filename)
        path = "/".join(part for part in member.filename.split("/") if part not in ("", "."))
        if member.is_dir() or is_stray(path):
            continue
        # Archives that were made on Windows give no file type.
        _refuse_special(path, stat.S_IFMT(member.external_attr >> 16) or stat.S_IFREG)
        if members.setdefault(path, member) is not member:
            raise CannotCheck("unsafe", path, "the archive holds this path twice")
    marks = [path for path in members if path.rpartition("/")[2] == SUMS]
    if len(marks) != 1:
        found = listing(marks) or "none"
        raise CannotCheck("no record", str(location), f"expected one {SUMS} in the archive, found {found}")
    prefix = marks[0].removesuffix(SUMS)
    bag = prefix.removesuffix(IN_BAG)
    is_deposit = f"/{prefix}".endswith(f"/{IN_BAG}") and any(bag + tag in members for tag in TAG_FILES)
    prefix = bag if is_deposit else prefix
    # What lies outside a record is ignored. What lies outside a bag is listed as extra, and never read.
    members = {
        path.removeprefix(prefix) if path.startswith(prefix) else f"../{path}": member
        for path, member in members.items()
        if is_deposit or path.startswith(prefix)
    }
    for path, member in members.items():
        # Python puts no bound on the output of the other methods.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise CannotCheck("unsafe", path, "neither stored nor deflated; unpack it, and check the folder")
    sizes = {path: member.file_size for path, member in members.items()}
    most = UNPACKED_ALLOWANCE + UNPACKED_RATIO * location.stat().st_size
    limit(sum(sizes.values()), most, "bytes when unpacked", "the archive (a folder has no such limit)")
    source = Source(sizes, lambda path: archive.open(members[path]))
    return _record_in(source) if is_deposit else source
