"""What a `map` study may be told about its rows: their classes, and a few known pairs."""

import io
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from capsule.analyses.align.manifest import MapManifest
from capsule.data.files.columns import is_counter, is_whole
from capsule.data.files.source import Row
from capsule.data.files.tables import Table, read_table
from capsule.errors import InputError, listed
from capsule.study.inputs import Inputs
from capsule.study.manifest import SIDES, Side
from capsule.terminal import say

ID_COLUMNS = ("id", "item", "name", "barcode", "cell")
CLASS_COLUMNS = ("class", "label", "labels", "cell type", "cell_type", "celltype", "category", "type")
PAIR_COLUMNS = ("x", "y", "x_id", "y_id")

Ids = dict[Side, list[str]]


def annotate(manifest: MapManifest, inputs: Inputs, columns: dict[Side, dict[str, list[Any]]]) -> None:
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


def _table(file: str, data: bytes, known: Collection[str]) -> Table:
    if not data.startswith(b"\x93NUMPY"):
        return read_table(data, file, known)
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
        whole = array.dtype.kind == "f" and np.isfinite(array).all() and is_whole(array)
        cells = (array.astype(np.int64) if whole else array).astype(str).reshape(len(array), -1).tolist()
    except (EOFError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {file} ({error}). Save it as np.array(..., dtype=str).") from None
    return Table(None, [Row(line, row) for line, row in enumerate(cells, start=1)])


def _classes(files: Sequence[tuple[str, bytes]], ids: Ids, *, paired: bool) -> dict[Side, dict[str, str]]:
    (x_file, x_data), (y_file, y_data) = files[0], files[-1]
    x, by_id = _class_of(x_file, x_data, ids["x"])
    if len(files) == 1 and not paired and (not by_id or is_counter(ids["x"])):
        raise InputError(
            f"{x_file} gives the classes of x by row, but no pairing carries them over to y. "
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
            raise InputError(
                f"{file} gives no class for these rows of {side}: {listed(missing)}. Give every row a class."
            )
    x_names, y_names = ({*classes[side].values()} for side in SIDES)
    if x_names.isdisjoint(y_names):
        raise InputError(
            f"{x_file} ({listed(sorted(x_names))}) and {y_file} ({listed(sorted(y_names))}) share no class. "
            "Spell the classes alike in both."
        )
    return classes


def _class_of(file: str, data: bytes, ids: list[str]) -> tuple[dict[str, str], bool]:
    """Each id's class, and whether the file named the ids rather than following their order."""
    table = _table(file, data, {"id", *CLASS_COLUMNS})
    label, identity = _columns(file, table, ids)
    if identity is None:
        classes = _in_order(file, table, label, ids)
    else:
        classes, wanted = {}, set(ids)
        for _, cells in table.rows:
            name = cells[identity]
            if classes.setdefault(name, cells[label]) != cells[label] and name in wanted:
                raise InputError(
                    f"{file} gives {name} two classes: {classes[name]} and {cells[label]}. Keep one."
                )
    names = sorted({classes[name] for name in ids if name in classes})
    if len(names) in (1, len(ids)):
        raise InputError(
            f"{file} gives {'every row the same class' if len(names) == 1 else 'each row its own class'} "
            f"({listed(names)}). Give a CSV with the columns `id` and `class`, or one class on each line."
        )
    say(f"{file}: classes {'in the order of the rows' if identity is None else 'by id'}: {listed(names)}.")
    return classes, identity is not None


def _columns(file: str, table: Table, ids: list[str]) -> tuple[int, int | None]:
    """Which column has the classes, and which, if any, the rows' ids."""
    header, columns = table.header or [], list(zip(*(row.cells for row in table.rows), strict=True))
    label = next((header.index(title) for title in CLASS_COLUMNS if title in header), None)
    others = [index for index in range(len(columns)) if index != label]
    titled = [header.index(title) for title in ID_COLUMNS if title in header]
    numbered = is_counter(ids)

    def has_ids(index: int) -> bool:
        found = len(set(ids).intersection(columns[index]))
        # Row numbers must agree in full: those from 0 and those from 1 share all but one.
        return found == len(ids) if numbered else found > len(ids) / 2

    identity = next(filter(has_ids, [*titled, *others]), None) if len(columns) > 1 else None
    if label is None:
        rest = [index for index in others if index != identity and index not in titled]
        if len(rest) != 1:
            raise InputError(f"{file} has {len(columns)} columns. Title the one with the classes `class`.")
        [label] = rest
    for index in titled if identity is None else ():
        if not numbered:
            return label, index  # The rows that it misses are reported by name.
        if all(map(str.isdecimal, columns[index])) and not is_counter(columns[index]):
            raise InputError(
                f"The ids of {file} ({listed(columns[index])}) are not the rows' ({listed(ids)}). "
                "Spell the ids alike, or give only the classes, in the rows' order."
            )
        say(f"{file}: its ids are not used, because the rows have none to look up.")
    return label, identity


def _in_order(file: str, table: Table, label: int, ids: list[str]) -> dict[str, str]:
    labels, first, last = [row.cells[label] for row in table.rows], table.rows[0], table.rows[-1]
    if not table.header and labels.count(labels[0]) == 1:
        if len(labels) == len(ids) + 1:
            say(f"{file}: {labels.pop(0)!r} is taken as the header.")
        elif last.line - first.line == len(labels) == len(ids):
            raise InputError(
                f"{file} has an empty line, and {labels[0]!r} could be a header. Fill that line in, or "
                "remove it; and title the column `class`."
            )
    if len(labels) != len(ids):
        raise InputError(f"{file} has {len(labels):,} labels for {len(ids):,} rows. Give one for each row.")
    return dict(zip(ids, labels, strict=True))


def _pair_numbers(file: str, data: bytes, ids: Ids, *, paired: bool) -> dict[Side, dict[str, int]]:
    table = _table(file, data, PAIR_COLUMNS)
    swapped = table.header is not None and table.header[0].startswith("y")
    present = {side: set(ids[side]) for side in SIDES}
    numbers: dict[Side, dict[str, int]] = {side: {} for side in SIDES}
    for number, (line, cells) in enumerate(table.rows):
        if len(cells) == 1 and cells[0] not in present["x"]:
            cells = cells[0].split()  # As np.savetxt writes them.
        place, cells = f"{file}, line {line}", cells[::-1] if swapped else cells
        if len(cells) != 2 and not (paired and len(cells) == 1):
            raise InputError(f"{place}: give two columns, an id of x and the id of y that belongs to it.")
        for side, name in zip(SIDES, (cells[0], cells[-1]), strict=True):
            if name not in present[side]:
                hint = "" if number or table.header else " If that line is a header, make it x,y."
                raise InputError(
                    f"{place}: {side} has no row {name!r}. Its rows are {listed(ids[side])}.{hint}"
                )
            if numbers[side].setdefault(name, number) != number:
                raise InputError(f"{place}: row {name} of {side} is in two pairs. Keep one.")
        if paired and cells[0] != cells[-1]:
            raise InputError(
                f"{place}: {cells[0]} is paired with {cells[-1]}, but the truth pairs rows of one id. "
                "If these pairs are all that is known, pass --unpaired (paired = false)."
            )
    return numbers
