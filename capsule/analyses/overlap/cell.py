"""The one cell of an overlap, and the lists that go with it."""

import csv
import io
from collections.abc import Iterable, Sequence

from capsule.analyses.overlap.manifest import OverlapManifest
from capsule.analyses.overlap.maths.duplicates import copies, near_duplicates
from capsule.analyses.overlap.maths.join import Join
from capsule.device import Device
from capsule.errors import InputError
from capsule.solvers.linear import MOST_COLUMNS, check_rows
from capsule.storage import spreadsheet_text
from capsule.study.analysis import CellResult
from capsule.study.items import Array, Items
from capsule.study.manifest import SIDES, Cell, Json, Side
from capsule.terminal import progress


def check_items(manifest: OverlapManifest, items: Items) -> None:
    if list(items.tables.get("splits", ())) != list(manifest.overlap.splits):  # They name the lists' files.
        raise InputError("The items do not hold the manifest's splits.")
    widths = [array.shape[1] for array in items.supplied.values()]
    if len(set(widths)) > 1:
        raise InputError(
            f"The features have {widths[0]:,} and {widths[1]:,} columns. Cosines mean something only within "
            "one encoder, so put both sides through the same one."
        )
    if widths and widths[0] > MOST_COLUMNS:
        raise InputError(
            f"The features have {widths[0]:,} columns; the limit is {MOST_COLUMNS:,}. Pool them."
        )


def check_view(manifest: OverlapManifest, items: Items, side: Side, name: str, array: Array) -> None:
    check_rows(array, getattr(manifest, side)[name].file, items.ids(side))


def _join(items: Items) -> Join:
    return Join(items.tables["sources"], items.tables["splits"], items.tables.get("mapping"))


def _copies(items: Items) -> dict[str, dict[str, str]]:
    files = items.tables["files"]
    return {"x": copies(files["x"], files["y"]), "y": copies(files["y"], files["x"])}


def run_cell(
    manifest: OverlapManifest, items: Items, cell: Cell, x: Array, y: Array, device: Device
) -> CellResult:
    values: Json = dict.fromkeys(["join", "files", "near_duplicates"])
    if "sources" in items.tables:
        values["join"] = _join(items).counts()
    if files := items.tables.get("files"):
        copied = _copies(items)
        values["files"] = {side: {"all": len(files[side]), "copied": len(copied[side])} for side in SIDES}
        values["files"]["contents"] = len({files["x"][path] for path in copied["x"]})
    if manifest.x:
        threshold = manifest.overlap.threshold
        with progress("Comparing pairs of rows", len(x) * len(y)) as advance:
            both = near_duplicates(x, y, threshold, advance)
        values["near_duplicates"] = {"threshold": threshold} | {
            side: {"all": len(rows), **{key: array.tolist() for key, array in found._asdict().items()}}
            for side, rows, found in zip(SIDES, (x, y), both, strict=True)
        }
    return CellResult(values, {})


def summarise(manifest: OverlapManifest, cells: list[Json]) -> Json:
    [cell] = cells
    if cell["status"] != "done":
        return {"cells": 1, "failed": 1, "verdict": "withheld"}
    join, files, near = cell["join"], cell["files"], cell["near_duplicates"]
    found = (
        (join and join["matched"]["rows"])
        or (files and files["contents"])
        or (near and any(near[side]["rows"] for side in SIDES))
    )
    return {"cells": 1, "failed": 0, "verdict": "overlap" if found else "none found"}


def lists(manifest: OverlapManifest, items: Items, cells: list[Json]) -> dict[str, bytes]:
    [cell] = cells
    files: dict[str, bytes] = {}
    if cell["join"]:
        join = _join(items)
        files |= {f"exclude-{split}.txt": _lines(ids) for split, ids in join.excluded.items()}
        files |= {f"exposed-{split}.txt": _lines(ids) for split, ids in join.exposed.items()}
        files["unmatched.txt"] = _lines(join.unmatched)
    if cell["files"]:
        copied = _copies(items)
        files |= {f"identical-{side}.txt": _lines(copied[side]) for side in SIDES}
        files["identical.csv"] = _sheet([SIDES, *copied["x"].items()])
    if near := cell["near_duplicates"]:
        ids = {side: [items.ids(side)[row] for row in near[side]["rows"]] for side in SIDES}
        files |= {f"near-{side}.txt": _lines(ids[side]) for side in SIDES}
        nearest = [items.ids("y")[row] for row in near["x"]["nearest"]]
        cosines = [f"{cosine:.6f}" for cosine in near["x"]["cosines"]]
        files["near.csv"] = _sheet([(*SIDES, "cosine"), *zip(ids["x"], nearest, cosines, strict=True)])
    return {f"lists/{name}": content for name, content in files.items()}


def _lines(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()


def _sheet(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows(map(spreadsheet_text, row) for row in rows)
    return text.getvalue().encode()
