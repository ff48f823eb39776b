"""The `overlap` analysis, written from docs/overlap-format.md. In the order of that page:

settings   Settings and Items
exact      The join, and Identical files
near       Near-duplicates
lists      Lists
"""

from collections.abc import Iterator
from typing import Any

from replay.analyses import Findings
from replay.manifest import SIDES
from replay.overlap.exact import identical_files, join
from replay.overlap.near import near_duplicates
from replay.overlap.settings import COLUMNS, TABLES, axis, check_study, input_files
from replay.record import Record
from replay.shapes import agree, agree_keys, require_keys

__all__ = ["COLUMNS", "TABLES", "axis", "check", "input_files"]

NOT_PROVED = (
    "that an overlap's ids and hashes are those of the pinned files, or that a folder had no other files",
    "that an overlap's mapping is complete: an unmatched source may still be the same photograph",
    "that near-duplicates were sought with one encoder on both sides, or at a threshold that suits it",
)


def check(record: Record) -> Findings:
    check_study(record)
    [cell], keys = record.cells, dict[str, Any]()
    verdict, coverage, where = "withheld", "Nothing recomputed", f"cell {cell.name}"
    if cell.error is None:
        require_keys(cell.reported, ("join", "files", "near_duplicates"), where)
        joined, files = join(record, where), identical_files(record, where)
        near, borderline = near_duplicates(record, where)
        keys = {"join": joined, "files": files, "near_duplicates": near}
        for key in keys:
            if keys[key] is None:
                agree(cell.reported[key], None, key, where)
        keys["borderline"] = borderline
        found = (joined and joined["matched"]["rows"]) or (files and files["contents"])
        verdict = "overlap" if found or (near and any(near[side]["rows"] for side in SIDES)) else "none found"
        coverage = f"Every count and {len(record.paths('lists'))} lists recomputed"
    summary = {"cells": 1, "failed": int(not keys), "verdict": verdict}
    agree_keys(record.summary, summary, "summary")
    columns = ("part", "rows", "of", "sources", "of sources", "note")
    rows = [dict(zip(columns, row, strict=True)) for row in _rows(keys)]
    return Findings([cell.heading() | keys], summary, rows, coverage, NOT_PROVED)


def _rows(keys: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """Each count under its place in the cell, with the count that it is a part of."""
    if joined := keys.get("join"):
        names = ("matched", "unmatched", "unlisted", "unmapped", "coincidences")
        tallies = [(name, joined[name], joined["all"]) for name in names if joined[name]]
        for name, split in joined["splits"].items():
            tallies.append((f"{name}.matched", split["matched"], joined["all"]))
            tallies.append((f"{name}.exposed", split["exposed"], split["all"]))
        for name, part, whole in tallies:
            yield name, part["rows"], whole["rows"], part["sources"], whole["sources"], None
    if files := keys.get("files"):
        for side in SIDES:
            yield f"files.{side}.copied", files[side]["copied"], files[side]["all"], None, None, None
    if near := keys.get("near_duplicates"):
        note = f"threshold {near['threshold']:g}" + ", borderline" * keys["borderline"]
        for side in SIDES:
            yield f"near_duplicates.{side}", len(near[side]["rows"]), near[side]["all"], None, None, note
