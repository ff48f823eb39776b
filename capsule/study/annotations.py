"""What a `map` study may be told about its rows: their classes, and a few known pairs."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from capsule.errors import InputError
from capsule.files.source import reading
from capsule.files.tables import read_table
from capsule.study.inputs import Inputs
from capsule.study.manifest import SIDES, Manifest, Side
from capsule.terminal import listed, say

ID_COLUMNS = ("id", "item", "name", "barcode", "cell")
CLASS_COLUMNS = ("class", "label", "labels", "cell type", "cell_type", "celltype", "category", "type")
PAIR_COLUMNS = ("x", "y", "x_id", "y_id")

Ids = dict[Side, list[str]]


def annotate(manifest: Manifest, inputs: Inputs, columns: dict[Side, dict[str, list[Any]]]) -> None:
    """Add the `class` and `pair` columns."""
    ids = {side: columns[side]["id"] for side in SIDES}
    data = {where: inputs.read(name, where) for where, name in manifest.map.files().items()}
    if files := manifest.map.labels:
        classes = _classes([(file, data[file]) for file in files], ids, paired=manifest.paired)
        for side in SIDES:
            columns[side]["class"] = [classes[side].get(name, "") for name in ids[side]]
    if isinstance(file := manifest.map.pairs, str):
        numbers = _pair_numbers(file, data[file], ids, paired=manifest.paired)
        for side in SIDES:
            columns[side]["pair"] = [numbers[side].get(name) for name in ids[side]]


def _classes(files: Sequence[tuple[str, bytes]], ids: Ids, *, paired: bool) -> dict[Side, dict[str, str]]:
    (x_file, x_data), (y_file, y_data) = files[0], files[-1]
    x, by_id = _class_of(x_file, x_data, ids["x"])
    if len(files) == 1 and not (paired or by_id):
        raise InputError(
            f"{x_file} gives the classes of x row by row, but no pairing carries them over to y. "
            "Give a second file of labels, for y."
        )
    classes: dict[Side, dict[str, str]] = {
        "x": x,
        "y": x if len(files) == 1 else _class_of(y_file, y_data, ids["y"])[0],
    }
    shared = set(ids["x"]) & set(ids["y"])
    for side, file in zip(SIDES, (x_file, y_file), strict=True):
        scored = [name for name in ids[side] if name in shared or not paired]
        if missing := [name for name in scored if not classes[side].get(name)]:
            raise InputError(f"{file} gives no class for these rows of {side}: {listed(missing)}.")
    return classes


def _class_of(file: str, data: bytes, ids: list[str]) -> tuple[dict[str, str], bool]:
    """Each id's class, and whether the file named the ids rather than following their order."""
    header, rows = _label_rows(file, data)
    label = next((header.index(title) for title in CLASS_COLUMNS if title in header), len(rows[0]) - 1)
    identity = next((header.index(title) for title in ID_COLUMNS if title in header), 0)
    if len(rows[0]) > 2 and not set(header) & set(CLASS_COLUMNS):
        raise InputError(f"{file} has {len(rows[0])} columns. Title the one with the classes `class`.")
    # Rows that are only numbered have no ids to look up, unless the file uses exactly those numbers.
    names = [row[identity] for row in rows]
    numbered = ids == [str(row) for row in range(len(ids))]
    if identity != label and (set(ids) <= set(names) or not numbered):
        classes: dict[str, str] = {}
        for name, row in zip(names, rows, strict=True):
            if classes.setdefault(name, row[label]) != row[label]:
                raise InputError(f"{file} gives {name} two classes: {classes[name]} and {row[label]}.")
        return classes, not numbered
    if len(rows) == len(ids) + 1 and not header and [row[label] for row in rows].count(rows[0][label]) == 1:
        say(f"{file}: {rows.pop(0)[label]!r} is taken as the header.")
    if len(rows) != len(ids):
        raise InputError(f"{file} has {len(rows):,} labels for {len(ids):,} rows. Give one for each row.")
    return {name: row[label] for name, row in zip(ids, rows, strict=True)}, False


def _label_rows(file: str, data: bytes) -> tuple[list[str], list[list[str]]]:
    if not data.startswith(b"\x93NUMPY"):
        table = read_table(data, file, {"id", *CLASS_COLUMNS})
        return table.header or [], [row.cells for row in table.rows]
    with reading(file, ".npy"):
        labels = np.load(io.BytesIO(data), allow_pickle=False)
    if labels.ndim != 1 or not labels.size:
        raise InputError(f"{file} has the shape {labels.shape}. Give one label for each row.")
    return [], [[label] for label in labels.astype(str).tolist()]


def _pair_numbers(file: str, data: bytes, ids: Ids, *, paired: bool) -> dict[Side, dict[str, int]]:
    table = read_table(data, file, PAIR_COLUMNS)
    if len(table.rows[0].cells) > 2:
        raise InputError(f"{file} must have two columns: an id of x, and the id of y that belongs to it.")
    swapped = table.header is not None and table.header[0].startswith("y")
    present = {side: set(ids[side]) for side in SIDES}
    numbers: dict[Side, dict[str, int]] = {side: {} for side in SIDES}
    for number, row in enumerate(table.rows):
        place, cells = f"{file}, line {row.line}", row.cells[::-1] if swapped else row.cells
        for side, name in zip(SIDES, (cells[0], cells[-1]), strict=True):
            if name not in present[side]:
                raise InputError(f"{place}: {side} has no row {name!r}. Its rows are {listed(ids[side])}.")
            if numbers[side].setdefault(name, number) != number:
                raise InputError(f"{place}: row {name} of {side} is in two pairs.")
        if paired and cells[0] != cells[-1]:
            raise InputError(
                f"{place}: {cells[0]} is paired with {cells[-1]}, but the truth pairs rows of one id. "
                "If these pairs are all that is known, pass --unpaired (paired = false)."
            )
    return numbers
