"""The `match` analysis, written from docs/match-format.md. In the order of that page:

settings      the settings' form and range
rows          which rows take part, and the truth among them
fields        distances from features
conditions    omitted factors, truncation, noise and hub removal
costs         costs, swaps, the tolerance and the rounding band
cell          the keys of a cell
enumerated    a small cell, from the `census` of an `enumeration` of all assignments
searched      a large cell, from its answer and its rival
diagnostics   three readings of each of the `measures`
"""

import math
from itertools import cycle
from typing import Any

from replay.analyses import Findings
from replay.manifest import VIEW_NAME
from replay.match.cell import check_cell
from replay.match.rows import pair_rows
from replay.match.settings import SETTINGS, WHERE, check_settings
from replay.record import Record
from replay.shapes import agree_keys, conform

COLUMNS: dict[str, Any] = {}
TABLES: dict[str, Any] = {}
ENUMERATED_COLUMNS = ("n", "correct", "truth_rank", "best_cost", "truth_cost", "gap", "optima", "pearson")
SEARCHED_COLUMNS = ("n", "correct", "best_cost", "truth_cost", "rival_cost")
MARKS = {"search_missed": "missed", "borderline": "borderline", "free_basis": "free basis"}
NOT_PROVED_OF_SEARCH = (
    "that a searched cell has no cheaper assignment than those in the record, even if it is marked deeper*",
    "that a searched cell's answer came from a blind search, or from the `search` and `effort` named",
)
NOT_PROVED_OF_MARK = {
    "borderline": "that a borderline cell would be counted the same way on another machine",
    "free_basis": "that a free basis was chosen among equal eigenvalues without looking at the truth",
}


def axis(settings: dict[str, Any]) -> dict[str, bool]:
    conform(settings.get("conditions", {}), {VIEW_NAME: object}, f"{WHERE}, conditions")
    conform(settings, SETTINGS, WHERE)
    return dict.fromkeys(settings["conditions"], True)


def input_files(settings: dict[str, Any], tables: dict[str, Any]) -> set[str]:
    return set()


def check(record: Record) -> Findings:
    check_settings(record.manifest)
    settings, paired = record.settings, record.manifest["paired"]
    pairing = pair_rows(record.items["x"]["id"], record.items["y"]["id"], paired)
    sizes: dict[str | None, int] = {
        name: pairing.size_under(condition, f"{WHERE}, conditions, {name}")
        for name, condition in settings["conditions"].items()
    } or {None: pairing.size_under({}, "items.json")}

    conditions = cycle([name for name in sizes for _ in record.manifest["seeds"]])
    planned = [(cell, name, sizes[name]) for cell, name in zip(record.cells, conditions, strict=False)]
    cells = [
        cell.heading()
        | (check_cell(record, cell, name, pairing.subsample(n, cell.seed)) if cell.error is None else {})
        for cell, name, n in planned
    ]
    summary = _summary(cells, paired)
    agree_keys(record.summary, summary, "summary")

    due = sum(math.factorial(n) for _, _, n in planned if n <= settings["exhaustive_up_to"])  # Failed too.
    enumerated = sum(cell.get("assignments") or 0 for cell in cells)
    searched = _count(cells, "exhaustive", False)
    coverage = [f"{enumerated:,} of {due:,} assignments recomputed"] if due else []
    coverage += [f"every swap tried in {searched:,} searched cell{'s' * (searched > 1)}"] if searched else []
    not_proved: tuple[str, ...] = NOT_PROVED_OF_SEARCH if searched else ()
    not_proved += tuple(text for key, text in NOT_PROVED_OF_MARK.items() if _count(cells, key, True))
    rows = [_row(cell, SEARCHED_COLUMNS if searched else ENUMERATED_COLUMNS) for cell in cells]
    return Findings(cells, summary, rows, "; ".join(coverage) or "no cell recomputed", not_proved)


def _count(cells: list[dict[str, Any]], key: str, value: object) -> int:
    return sum(cell.get(key) == value for cell in cells)


def _row(cell: dict[str, Any], columns: tuple[str, ...]) -> dict[str, Any]:
    # A search does not prove `deeper`, so the table never shows the bare word for it.
    gate = "deeper*" if cell.get("proved") is False else cell.get("gate", "failed")
    words = filter(None, [gate, *(mark for key, mark in MARKS.items() if cell.get(key))])
    return {"cell": cell["name"], **{key: cell.get(key) for key in columns}, "gate": ", ".join(words) or None}


def _summary(cells: list[dict[str, Any]], paired: bool) -> dict[str, Any]:
    counts = {"cells": len(cells), "failed": _count(cells, "status", "failed")}
    counts |= {gate: _count(cells, "gate", gate) for gate in ("deeper", "tied", "shallower")}
    recovered = sum(cell.get("gate") == "deeper" and cell["correct"] == cell["n"] for cell in cells)
    if counts["failed"]:
        verdict = "withheld"
    elif not paired:
        verdict = "unscored"
    elif recovered == len(cells):
        verdict = "recovered"
    else:
        verdict = "mixed" if recovered else "not recovered"
    return {**counts, "verdict": verdict}
