"""Reading a record or a deposit, zipped or not. Each file is held to its hash; replay checks the rest."""

import hashlib
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from capsule import format_1, registry
from capsule.errors import CapsuleError, InputError
from capsule.storage import flattened
from capsule.study.manifest import FORMAT, Json, Side

SUMS = "SHA256SUMS"
IN_A_DEPOSIT = "data/record/"
MARKS_OF_SEALED_FOLDERS = (("bagit.txt",), (SUMS, "results.json"))
FILE_PATH = re.compile(r"(?:[A-Za-z0-9][\w.-]*/)*[A-Za-z0-9][\w.-]*", re.ASCII)
SUM_LINE = re.compile(rf"([0-9a-f]{{64}})  ({FILE_PATH.pattern})", re.ASCII)
ENVIRONMENT, CHRONOLOGY = "environment.json", "chronology/"
SURPRISES = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, RecursionError)
CHUNK = 1 << 20
# The format's limits on an archive, unpacked.
UNPACKED_ALLOWANCE, UNPACKED_RATIO = 32 << 20, 100


def view_path(side: Side, name: str) -> str:
    return f"features/{side}/{name}.npy"


class Record:
    """`hashes` has the SHA-256 of each file that `SHA256SUMS` lists, by path. No other file can be read.

    `digest` covers every file. `results_digest` covers those that an exact rerun writes again.
    """

    def __init__(self, location: Path) -> None:
        self.location = location
        self._archive: zipfile.ZipFile | None = None
        self._prefix = ""
        with self._reading(""):
            if location.is_file():
                self._open_archive()
            elif not location.exists():
                raise InputError(f"There is no record at {location}. Name its folder, or its zip archive.")
            elif not (location / SUMS).is_file():
                self._prefix = IN_A_DEPOSIT
                if not self._file(SUMS).is_file():
                    raise InputError(f"{location} is not a record's folder: it has no {SUMS}.")
        with self._reading(SUMS), self._open(SUMS) as file:
            self.sums = file.read()
        self.digest = hashlib.sha256(self.sums).hexdigest()
        self.hashes: dict[str, str] = {}
        repeatable = hashlib.sha256()
        for number, line in enumerate(self.sums.decode(errors="replace").splitlines(), start=1):
            if not (entry := SUM_LINE.fullmatch(line)):
                raise self.damaged(f"line {number} of {SUMS} is not a hash and a path")
            self.hashes[entry[2]] = entry[1]
            if entry[2] != ENVIRONMENT and not entry[2].startswith(CHRONOLOGY):
                repeatable.update(f"{line}\n".encode())
        self.results_digest = repeatable.hexdigest()

    @cached_property
    def manifest(self) -> Json:
        """In today's format, as are the results."""
        stored = self._readable("manifest.json")
        with self.expecting_form():
            return format_1.manifest(stored) if stored["format"] == 1 else stored

    @cached_property
    def results(self) -> Json:
        stored = self._readable("results.json")
        with self.expecting_form():
            return format_1.results(self.manifest, stored) if stored["format"] == 1 else stored

    @property
    def finished_cells(self) -> list[Json]:
        return [cell for cell in self.results["cells"] if cell["status"] == "done"]

    @property
    def withheld(self) -> bool:
        return len(self.finished_cells) < len(self.results["cells"])

    def flat_cells(self) -> list[Json]:
        """Each cell's single values at full precision, under dotted keys. Lists stay in `results.json`."""
        return [
            {key: value for key, value in flattened(cell) if not isinstance(value, list)}
            for cell in self.results["cells"]
        ]

    @cached_property
    def items(self) -> Any:
        return self.json("items.json")

    def chunks(self, path: str) -> Iterator[bytes]:
        """The file in pieces. They are known to be right only once the iterator has ended."""
        if path not in self.hashes:
            raise self.damaged(f"its {SUMS} does not list {path}")
        found = hashlib.sha256()
        with self._reading(path), self._open(path) as file:
            while chunk := file.read(CHUNK):
                found.update(chunk)
                yield chunk
        if found.hexdigest() != self.hashes[path]:
            raise InputError(
                f"{self._file(path)} does not match the record's {SUMS}. Get a fresh copy of the record."
            )

    def size(self, path: str) -> int:
        with self._reading(path):
            if self._archive:
                return self._archive.getinfo(self._prefix + path).file_size
            return self._file(path).stat().st_size

    def read(self, path: str) -> bytes:
        return b"".join(self.chunks(path))

    def json(self, path: str) -> Any:
        with self.expecting_form():
            return json.loads(self.read(path))

    def array(self, path: str) -> Any:
        with self.expecting_form():
            return np.load(io.BytesIO(self.read(path)), allow_pickle=False)

    def ids(self, side: Side) -> list[str]:
        with self.expecting_form():
            return self.items[side]["id"]

    def view(self, side: Side, name: str) -> Any:
        """A view's array, once it is known to be a finite matrix with a row for each item."""
        array = self.array(path := view_path(side, name))
        with self.expecting_form():
            shaped = array.ndim == 2 and array.size and len(array) == len(self.ids(side))
            if not (shaped and array.dtype in (np.float32, np.float64) and np.isfinite(array).all()):
                raise self.damaged(f"{path} is not a matrix of finite floats with a row for each item")
        return array

    def keep_out(self, path: Path, option: str) -> None:
        """Refuse a place to write that lies in this record, in another, or in an unpacked deposit."""
        place = Path(os.path.realpath(path))
        if place.is_relative_to(self.location.resolve()):
            raise InputError(f"{path} is inside the record, which is never changed. Choose another {option}.")
        for folder in (place, *place.parents):
            if any(
                all(os.path.lexists(folder / name) for name in marks) for marks in MARKS_OF_SEALED_FOLDERS
            ):
                raise InputError(
                    f"A new file would spoil the record or deposit {folder}. Choose another {option}."
                )

    @contextmanager
    def expecting_form(self) -> Iterator[None]:
        """For code that takes the record to follow its format: a surprise becomes a plain error."""
        try:
            yield
        except CapsuleError:
            raise
        except SURPRISES as error:
            raise self.damaged(repr(error)) from error

    def _readable(self, path: str) -> Json:
        document = self.json(path)
        with self.expecting_form():
            if document["format"] not in range(1, FORMAT + 1):
                raise InputError(
                    f"{self.location} has format {document['format']!r}, and this capsule reads formats up "
                    f"to {FORMAT}. Use the capsule that wrote it."
                )
            if document["analysis"] not in registry.ROOMS:
                raise InputError(
                    f"This capsule does not know the analysis {document['analysis']!r} of {self.location}. "
                    "Use the one that wrote it."
                )
        return document

    def damaged(self, how: str) -> InputError:
        return InputError(f"{self.location} is damaged: {how}. `replay verify` can say more.")

    def _open_archive(self) -> None:
        if not zipfile.is_zipfile(self.location):
            raise InputError(
                f"{self.location} is neither a record's folder nor a zip archive. "
                f"Name the folder that holds {SUMS}."
            )
        self._archive = archive = zipfile.ZipFile(self.location)
        marks = [name for name in archive.namelist() if name.rpartition("/")[2] == SUMS]
        if len(marks) != 1:
            raise InputError(
                f"{self.location} must hold one record, but it has {len(marks)} {SUMS} files. "
                "Unpack it, and name one record's folder."
            )
        self._prefix = marks[0].removesuffix(SUMS)
        members = [member for member in archive.infolist() if member.filename.startswith(self._prefix)]
        most = UNPACKED_ALLOWANCE + UNPACKED_RATIO * self.location.stat().st_size
        # Python puts no bound on the output of the other methods.
        bounded = {member.compress_type for member in members} <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
        if not bounded or sum(member.file_size for member in members) > most:
            raise InputError(f"{self.location} could unpack to too much. Unpack it, and name the folder.")

    def _file(self, path: str) -> Path:
        return self.location / self._prefix / path

    def _open(self, path: str) -> IO[bytes]:
        if self._archive:
            return self._archive.open(self._prefix + path)
        if (file := self._file(path)).exists() and not file.is_file():
            raise self.damaged(f"{path} is not a plain file")
        return file.open("rb")

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        try:
            yield
        except (KeyError, FileNotFoundError):
            raise self.damaged(f"{path} is missing") from None
        except OSError as error:
            raise InputError(
                f"Cannot read {self._file(path)}: {error.strerror}. "
                "Check its permissions, or get a fresh copy of the record."
            ) from error
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise self.damaged(str(error)) from error
