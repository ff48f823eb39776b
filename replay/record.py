"""What every record holds, whatever its analysis. There is no I/O here: files are a mapping to bytes.

Invariants of a `Record`:
- the manifest, the items and the locks are well formed, and pin one another;
- `settings` are in format 2, while `manifest` and `Cell.reported` are as stored;
- every view has a finite array with one row for each item;
- the results have exactly the manifest's cells, in order.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from numpy.typing import NDArray

from replay import format_1
from replay.analyses import load_analysis
from replay.deadline import Deadline
from replay.decoding import decode_array, decode_json
from replay.errors import Disagreement, differences
from replay.manifest import SIDES, analysis_name, check_manifest, prescribed_cells, views
from replay.shapes import agree, agree_keys, conform, require, require_keys

PIN = {"sha256": re.compile("[0-9a-f]{64}"), "size": int}
COLUMNS = {"id": [str], "pictures?": [[{"file": str, "seconds?": float}]], "texts?": [[str]]}


@dataclass(frozen=True)
class Cell:
    name: str
    x: str
    y: str
    seed: int
    error: str | None  # None unless the cell failed.
    reported: dict[str, Any]  # The analysis's own keys, not yet checked.

    def heading(self) -> dict[str, Any]:
        """The keys that every cell has, and the error of one that failed."""
        status = {"status": "done"} if self.error is None else {"status": "failed", "error": self.error}
        return {"name": self.name, "x": self.x, "y": self.y, "seed": self.seed} | status


class Record:
    def __init__(self, files: Mapping[str, bytes], deadline: Deadline) -> None:
        self._files, self.deadline = files, deadline
        self._unused = set(files)
        self.manifest: dict[str, Any] = self.json("manifest.json")
        name = analysis_name(self.manifest)
        self.analysis = load_analysis(name)
        check_manifest(self.manifest)
        self.format: int = self.manifest["format"]
        self.settings: dict[str, Any] = self.manifest[name]
        if self.format == 1:
            self.settings = format_1.settings(name, self.settings, self.manifest)
        prescribed = prescribed_cells(self.manifest, self.analysis.axis(self.settings))
        self.items: dict[str, Any] = self.json("items.json")
        self._check_items()
        self.tables: dict[str, Any] = self.items.get("tables", {})
        self._check_protocol_lock()
        self.pins = self._read_items_lock()
        self._shapes = {
            (side, name): self._shape(side, name, view) for side, name, view in views(self.manifest)
        }
        conform(self.json("environment.json"), dict, "environment.json")
        results = self.json("results.json")
        self.cells = self._read_cells(results, prescribed)
        self.done = [cell for cell in self.cells if cell.error is None]
        self.summary: dict[str, Any] = results["summary"]

    def paths(self, folder: str) -> list[str]:
        return sorted(path for path in self._files if path.startswith(f"{folder}/"))

    def features(self, side: str, view: str) -> NDArray[Any]:
        return self._array(f"features/{side}/{view}.npy")

    def shapes(self, cell: Cell) -> list[tuple[int, ...]]:
        return [self._shapes["x", cell.x], self._shapes["y", cell.y]]

    def witness(self, cell: Cell, name: str) -> NDArray[Any]:
        return self._array(f"witnesses/{cell.name}/{name}.npy")

    def check_nothing_is_left(self) -> None:
        """Once all else is checked: a file that nothing has read does not belong."""
        if self.manifest["items"]["thumbnails"]:
            for side in SIDES:
                self._unused -= {f"thumbnails/{side}/{row}.jpg" for row in range(len(self.items[side]["id"]))}
        if self._unused:
            raise Disagreement("files", "the record", differences(extra=self._unused))

    def read(self, path: str) -> bytes:
        if path not in self._files:
            raise Disagreement("files", "the record", differences(missing=[path]))
        self.deadline.check()
        self._unused.discard(path)
        return self._files[path]

    def pin(self, path: str) -> dict[str, Any]:
        content = self.read(path)
        return {"sha256": sha256(content).hexdigest(), "size": len(content)}

    def json(self, path: str) -> Any:
        return decode_json(self.read(path), path)

    def _array(self, path: str) -> NDArray[Any]:
        return decode_array(self.read(path), path)

    def _check_items(self) -> None:
        sides = dict.fromkeys(SIDES, COLUMNS | self.analysis.COLUMNS)
        conform(self.items, sides | self.analysis.TABLES, "items.json")
        for side in SIDES:
            check_columns(self.items[side], f"items.json, {side}")

    def _check_pin(self, pin: Any, path: str, lock: str) -> None:
        expected = self.pin(path)
        agree(pin["sha256"], expected["sha256"], "lock", f"{lock}, the hash of {path}")
        agree(pin["size"], expected["size"], "lock", f"{lock}, the size of {path}")

    def _check_protocol_lock(self) -> None:
        path = "protocol.lock.json"
        lock = self.json(path)
        encoders = {f"{side}/{name}": dict for side, name, view in views(self.manifest) if "encoder" in view}
        conform(lock, {"format": (self.format,), "manifest": PIN, "encoders": encoders}, path)
        self._check_pin(lock["manifest"], "manifest.json", path)

    def _read_items_lock(self) -> dict[str, Any]:
        path = "items.lock.json"
        lock = self.json(path)
        conform(lock, {"format": (1,), "items": PIN, "files": dict}, path)
        self._check_pin(lock["items"], "items.json", path)
        inputs = {self.manifest["items"].get("table"), *self.manifest["items"].get("files", [])}
        inputs |= self.analysis.input_files(self.settings, self.tables)
        inputs |= {view.get("features", view.get("distances")) for _, _, view in views(self.manifest)}
        for columns in (self.items[side] for side in SIDES):
            inputs |= {picture["file"] for pictures in columns.get("pictures", []) for picture in pictures}
        require_keys(lock["files"], inputs - {None}, f"{path}, files")
        for name, pin in lock["files"].items():
            conform(pin, PIN, f"{path}, files, {name}")
            require(pin["size"] >= 0, "form", f"{path}, files, {name}", "a size in bytes", pin["size"])
        return lock["files"]

    def _shape(self, side: str, name: str, view: dict[str, Any]) -> tuple[int, ...]:
        array, rows = self.features(side, name), len(self.items[side]["id"])
        where, shape = f"features/{side}/{name}.npy", array.shape
        conform(array.dtype.name, ("float32", "float64"), where)
        if "distances" in view:
            require(shape == (rows, rows), "array", where, f"{rows} x {rows} distances", shape)
        else:
            fits = len(shape) == 2 and shape[0] == rows and shape[1] > 0
            require(fits, "array", where, f"{rows} rows of one or more features", shape)
        return shape

    def _read_cells(self, results: Any, prescribed: list[dict[str, Any]]) -> list[Cell]:
        study, analysis = self.manifest["name"], self.manifest["analysis"]
        shape = {"format": (self.format,), "study": (study,), "analysis": (analysis,), "cells": [dict]}
        conform(results, shape | {"summary": dict}, "results.json")
        found = results["cells"]
        if len(found) != len(prescribed):
            missing = {cell["name"] for cell in prescribed} - {str(cell.get("name")) for cell in found}
            problem = f"expected {len(prescribed)} cells, found {len(found)}; {differences(missing=missing)}"
            raise Disagreement("cells", "results.json", problem.removesuffix("; "))
        cells = []
        for expected, reported in zip(prescribed, found, strict=True):
            where = f"cell {expected['name']}"
            agree_keys({key: reported.pop(key) for key in expected if key in reported}, expected, where)
            conform(status := reported.pop("status", None), ("done", "failed"), f"{where}, status")
            if status == "failed":
                conform(reported, {"error": str}, where)
            error = reported.pop("error") if status == "failed" else None
            cells.append(Cell(**expected, error=error, reported=reported))
        return cells


def check_columns(columns: dict[str, list[Any]], where: str) -> None:
    rows, distinct = len(columns["id"]), len(set(columns["id"]))
    require(distinct == rows, "items", where, f"{rows} distinct ids", distinct)
    for name, column in columns.items():
        require(len(column) == rows, "items", f"{where}, {name}", f"{rows} entries", len(column))
