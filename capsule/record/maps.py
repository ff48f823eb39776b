"""Using the map that a record holds."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from capsule.errors import InputError
from capsule.files.embeddings import Embeddings
from capsule.maps.fitted import FittedMap
from capsule.pins import Pin, read_file
from capsule.study.manifest import Side
from capsule.terminal import listed, say


class MapRecord:
    """One finished cell of a record. Each file is held to its hash; `replay verify` checks the rest."""

    def __init__(self, folder: Path, cell: str | None) -> None:
        if not (folder / "SHA256SUMS").is_file():
            raise InputError(f"{folder} is not a record's folder: it has no SHA256SUMS.")
        self._folder = folder
        self._sums = read_file(folder / "SHA256SUMS").decode(errors="replace").splitlines()
        results = json.loads(self._read("results.json"))
        if results["analysis"] != "map":
            raise InputError(f"{folder} is a `{results['analysis']}` record. `capsule align` makes a map.")
        cells = {found["name"]: found for found in results["cells"] if found["status"] == "done"}
        if (name := cell or next(iter(cells), "")) not in cells:
            raise InputError(f"{folder} has no finished cell {name!r}. It has: {listed([*cells]) or 'none'}.")
        if cell is None and len(cells) > 1:
            say(f"Using {name}, the first of {len(cells)} cells. --cell picks another.")
        self._cell = cells[name]
        if self._cell["standing"] not in ("beats", None):
            say("Warning: this map did not beat its controls, so its partners may mean nothing.")
        self.map = FittedMap(
            *(self._array(f"witnesses/{name}/{part}") for part in ("map", "x-mean", "y-mean"))
        )

    def rows(self, side: Side) -> Embeddings:
        ids = json.loads(self._read("items.json"))[side]["id"]
        return Embeddings(self._array(f"features/{side}/{self._cell[side]}"), ids)

    def _array(self, name: str) -> Any:
        return np.load(io.BytesIO(self._read(f"{name}.npy")), allow_pickle=False)

    def _read(self, name: str) -> bytes:
        data = read_file(self._folder / name)
        if f"{Pin.of_bytes(data).sha256}  {name}" not in self._sums:
            raise InputError(f"{self._folder / name} does not match the record's SHA256SUMS.")
        return data
