"""Finished cells, kept beside the records until they are sealed into one, so that a stopped run resumes."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from capsule.analyses import Outcome
from capsule.storage import json_bytes, write_atomically

VALUES = "values.json"


def key_of(*parts: str) -> str:
    return hashlib.sha256(json_bytes(parts)).hexdigest()


class CellStore:
    """One file for each cell, named by all that went into it."""

    def __init__(self, records: Path) -> None:
        self._records = records

    def _path(self, key: str) -> Path:
        return self._records / f".cell-{key}.npz"

    def load(self, key: str) -> Outcome | None:
        try:
            with np.load(self._path(key)) as stored:
                arrays = dict(stored)
            return Outcome(json.loads(arrays.pop(VALUES).tobytes()), arrays)
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None  # Absent or damaged: either way it is computed again.

    def save(self, key: str, outcome: Outcome) -> None:
        arrays = {VALUES: np.frombuffer(json_bytes(outcome.values), np.uint8), **outcome.witnesses}
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)  # type: ignore[arg-type]
        write_atomically(self._path(key), buffer.getvalue())

    def discard(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(OSError):
                self._path(key).unlink()
