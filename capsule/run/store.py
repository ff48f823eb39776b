"""Finished cells, kept until they are sealed into a record, so that a stopped run resumes."""

import io
import json
import zipfile
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from capsule.storage import json_bytes, write_atomically, writing_to
from capsule.study.analysis import CellResult

VALUES = "values.json"

Stage = Literal["solved", "scored"]


class Step(NamedTuple):
    """One stage of the manifest's `cell`-th cell. `features` is a hash of the arrays that it is given."""

    stage: Stage
    cell: int
    features: str


class Stored(NamedTuple):
    result: CellResult
    seconds: float


class CellStore:
    """One file for each step, in a folder that belongs to one study, code and arithmetic."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, step: Step) -> Path:
        return self._folder / f"cell-{step.cell}-{step.stage}-{step.features[:32]}.npz"

    def load(self, step: Step) -> Stored | None:
        try:
            with self._path(step).open("rb") as file, np.load(file) as stored:
                arrays = dict(stored)
            values, seconds = json.loads(arrays.pop(VALUES).tobytes())
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None  # Absent or damaged: either way it is computed again.
        return Stored(CellResult(values, arrays), seconds)

    def save(self, step: Step, result: CellResult, seconds: float) -> None:
        arrays = {VALUES: np.frombuffer(json_bytes([result.values, seconds]), np.uint8), **result.witnesses}
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)  # type: ignore[arg-type]
        if self.load(step) is None:  # Another run may have finished it, and be scoring that very fit.
            write_atomically(self._path(step), buffer.getvalue())

    def note(self, cell: int, error: str | None) -> None:
        """Keep a failure for `capsule status`, or forget it. A run never reads these: it tries again."""
        path = self._folder / f"cell-{cell}-failed"
        if error:
            write_atomically(path, error.encode())
        else:
            with writing_to(path):
                path.unlink(missing_ok=True)

    def finished(self, stage: Stage) -> set[int]:
        return {_cell_of(path) for path in self._folder.glob(f"cell-*-{stage}-*.npz")}

    def failures(self) -> dict[int, str]:
        return {_cell_of(path): path.read_text() for path in self._folder.glob("cell-*-failed")}


def _cell_of(path: Path) -> int:
    return int(path.name.split("-")[1])
