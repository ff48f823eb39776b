"""The `match` analysis: every assignment of every cell is enumerated again."""

import math
from functools import cache
from typing import Any

import numpy as np

from replay.analyses import Findings
from replay.manifest import views
from replay.match import wording
from replay.match.cell import CellCheck, Pairing
from replay.match.fields import Field, make_field
from replay.record import Record
from replay.shapes import agree_keys, conform, require

COLUMNS: dict[str, Any] = {}
SETTINGS = {"distance": ("cosine", "euclidean", "other"), "zscore": bool}
FEWEST_ROWS, MOST_ROWS, MOST_ROWS_WITH_WITNESS = 3, 12, 7


def input_files(settings: dict[str, Any]) -> set[str]:
    conform(settings, SETTINGS, "manifest.json, match")
    return set()


def check(record: Record) -> Findings:
    distance, zscore = record.settings["distance"], record.settings["zscore"]
    supplied = all("distances" in view for _, _, view in views(record.manifest))
    where = "manifest.json, match, distance"
    require(distance != "other" or supplied, "form", where, "'cosine' or 'euclidean' for features", distance)
    pairing = _pairing(record)
    n = len(pairing.x_rows)

    @cache
    def field(side: str, view: str) -> Field:
        rows = pairing.x_rows if side == "x" else pairing.y_rows
        kind = "distances" if "distances" in record.manifest[side][view] else distance
        return make_field(record.features(side, view), rows, kind, zscore, f"features/{side}/{view}.npy")

    cells: list[dict[str, Any]] = []
    for cell in record.cells:
        keys: dict[str, Any] = {"status": "failed", "error": cell.error}
        if cell.error is None:
            a, b, absolute = field("x", cell.x), field("y", cell.y), distance == "cosine" or zscore
            checker = CellCheck(a, b, pairing, absolute, cell.seed, f"cell {cell.name}")
            keys = {"status": "done"} | checker.check_keys(cell.reported)
            if n <= MOST_ROWS_WITH_WITNESS:
                checker.check_witness(record.witness(cell, "costs"))
        cells.append({"name": cell.name, "x": cell.x, "y": cell.y, "seed": cell.seed} | keys)

    summary = _summary(cells, record.manifest["paired"])
    agree_keys(record.summary, summary, "summary")
    recomputed = sum(cell.get("assignments", 0) for cell in cells)
    coverage = f"{recomputed:,} of {len(cells) * math.factorial(n):,} assignments recomputed"
    return Findings(cells, summary, wording.table(cells), coverage, wording.verdict(summary))


def _pairing(record: Record) -> Pairing:
    x_ids, y_ids = record.items["x"]["id"], record.items["y"]["id"]
    x_rows, y_rows, paired = list(range(len(x_ids))), list(range(len(y_ids))), record.manifest["paired"]
    if paired:
        shared = set(x_ids) & set(y_ids)
        x_rows = [row for row in x_rows if x_ids[row] in shared]
        y_rows = [row for row in y_rows if y_ids[row] in shared]
    n = len(x_rows)
    require(len(y_rows) == n, "items", "items.json, y", f"{n} rows, as x has", len(y_rows))
    expected = f"{FEWEST_ROWS} to {MOST_ROWS} rows that take part"
    require(FEWEST_ROWS <= n <= MOST_ROWS, "items", "items.json", expected, n)
    places = {y_ids[row]: place for place, row in enumerate(y_rows)}
    truth = np.array([places[x_ids[row]] for row in x_rows]) if paired else None
    return Pairing(x_rows, y_rows, len(x_ids), truth)


def _summary(cells: list[dict[str, Any]], paired: bool) -> dict[str, Any]:
    gates = [cell.get("gate") for cell in cells]
    counts = {"cells": len(cells), "failed": sum(cell["status"] == "failed" for cell in cells)}
    counts |= {gate: gates.count(gate) for gate in ("deeper", "tied", "shallower")}
    if counts["failed"]:
        verdict = "withheld"
    elif not paired:
        verdict = "unscored"
    elif counts["deeper"] == len(cells):
        verdict = "recovered"
    else:
        verdict = "mixed" if counts["deeper"] else "not recovered"
    return {**counts, "verdict": verdict}
