"""The `match` analysis, written from docs/match-format.md. In the order of that page:

settings      the settings' form and range
rows          which rows take part, and the truth among them
fields        distances from features
conditions    omitted factors, truncation, noise and hub removal
costs         costs, swaps, the tolerance and the rounding band
cell          the keys of a cell
enumerated    a small cell, from the `census` of an `enumeration` of all assignments
searched      any other cell, from its answer and its rival; up to 12 items, from an `enumeration` too
diagnostics   three readings of each of the `measures`
grading       a cell's grade, and the verdict
"""

import math
from itertools import cycle
from typing import Any

from replay import format_1
from replay.analyses import Findings
from replay.manifest import VIEW_NAME
from replay.match import grading
from replay.match.cell import check_cell
from replay.match.rows import pair_rows
from replay.match.searched import MOST_ROWS_TRIED_IN_FULL
from replay.match.settings import SETTINGS, WHERE, check_settings
from replay.record import Record
from replay.shapes import agree_keys, conform

COLUMNS: dict[str, Any] = {}
TABLES: dict[str, Any] = {}
FIRST_COLUMNS = ("n", "correct", "truth_rank", "truth_pearson")
ENUMERATED_COLUMNS = ("best_cost", "truth_cost", "gap", "optima")
SEARCHED_COLUMNS = ("best_cost", "truth_cost", "rival_cost")
GATE_MARKS = {"borderline": "borderline", "free_basis": "free basis"}
GRADE_MARKS = {"by_hubness": "by hubness", "same_features": "same features"}
NOT_PROVED_OF_LARGE = (
    f"that a searched cell of over {MOST_ROWS_TRIED_IN_FULL} items has no cheaper assignment than those"
    " in the record, even if it is marked deeper*"
)
NOT_PROVED_OF_SEARCH = (
    "that a searched cell's answer came from a blind search, or from the `search` and `effort` named:"
    " `capsule rerun` searches again"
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
    summary = _summary(cells, paired, record.format)
    agree_keys(record.summary, summary, "summary")

    # A failed cell's assignments are due too.
    largest = max(settings["exhaustive_up_to"], MOST_ROWS_TRIED_IN_FULL)
    due = sum(math.factorial(n) for _, _, n in planned if n <= largest)
    searched = [cell["n"] for cell in cells if cell.get("exhaustive") is False]
    tried = sum(cell.get("assignments") or 0 for cell in cells)
    tried += sum(math.factorial(n) for n in searched if n <= MOST_ROWS_TRIED_IN_FULL)
    large = sum(n > MOST_ROWS_TRIED_IN_FULL for n in searched)
    coverage = [f"{tried:,} of {due:,} assignments recomputed"] if due else []
    coverage += [f"every swap tried in {large:,} searched cell{'s' * (large > 1)}"] if large else []
    not_proved = [NOT_PROVED_OF_LARGE] * bool(large) + [NOT_PROVED_OF_SEARCH] * bool(searched)
    not_proved += [text for key, text in NOT_PROVED_OF_MARK.items() if _count(cells, key, True)]
    columns = (SEARCHED_COLUMNS if searched else ENUMERATED_COLUMNS) + (() if paired else ("pearson",))
    rows = [_row(cell, columns) for cell in cells]
    recomputed = "; ".join(coverage) or "no cell recomputed"
    return Findings(cells, summary, rows, recomputed, tuple(not_proved), fold=columns[0])


def _count(cells: list[dict[str, Any]], key: str, value: object) -> int:
    return sum(cell.get(key) == value for cell in cells)


def _row(cell: dict[str, Any], last_columns: tuple[str, ...]) -> dict[str, Any]:
    # A search does not prove `deeper`, so the table shows the bare word only if every assignment was tried.
    unproved = cell.get("proved") is False and cell["n"] > MOST_ROWS_TRIED_IN_FULL
    gate = "deeper*" if unproved else cell.get("gate", "failed")
    missed = cell.get("search_missed") or cell.get("answer_is_cheapest") is False
    return {
        "cell": cell["name"],
        **{key: cell.get(key) for key in FIRST_COLUMNS},
        "gate": _marked([gate, "missed" if missed else None], cell, GATE_MARKS),
        "grade": _marked([cell.get("grade")], cell, GRADE_MARKS),
        **{key: cell.get(key) for key in last_columns},
    }


def _marked(words: list[str | None], cell: dict[str, Any], marks: dict[str, str]) -> str | None:
    return ", ".join(filter(None, [*words, *(mark for key, mark in marks.items() if cell.get(key))])) or None


def _summary(cells: list[dict[str, Any]], paired: bool, version: int) -> dict[str, Any]:
    counts = {"cells": len(cells), "failed": _count(cells, "status", "failed")}
    counts |= {gate: _count(cells, "gate", gate) for gate in ("deeper", "tied", "shallower")}
    if counts["failed"]:
        verdict = "withheld"
    elif not paired:
        verdict = "unscored"
    else:
        grades = [grading.grade(cell) for cell in cells]
        verdict = format_1.match_verdict(grades) if version == 1 else grading.verdict(grades)
    return {**counts, "verdict": verdict}
