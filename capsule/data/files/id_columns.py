"""The columns of a file that holds ids, whichever format it is in."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

import msgspec
import numpy as np

from capsule.data.files.columns import ID_NAME
from capsule.data.files.source import reading, unpack
from capsule.data.files.tables import Table, read_table
from capsule.errors import InputError, listed
from capsule.terminal import say

HEADERS = {
    *("id", "ids", "image_id", "image id", "imageid", "coco_id", "source_id", "target_id", "video_id", "uid"),
    *("source", "target", "file", "filename", "file_name", "path", "name", "image", "from", "to", "x", "v1"),
}
NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE]\+?[0-9]{1,2})?")


class Column(NamedTuple):
    title: str  # In lower case, and empty if there is none.
    cells: Sequence[Any]  # Text, or whatever a typed format holds.
    lines: Sequence[int] | None = None

    def place(self, row: int) -> str:
        return f"entry {row + 1}" if self.lines is None else f"line {self.lines[row]}"


def read_columns(data: bytes, name: str, wanted: Collection[str], *, pairs: bool) -> list[Column]:
    """`wanted` has the titles that the user named. With `pairs` it is a mapping, and otherwise a list."""
    content, suffix = unpack(data, name)
    content = content.removeprefix(BOM_UTF8)
    if content.startswith(b"\x93NUMPY"):
        with reading(name, "an array of numbers or of dtype str"):
            return _of_array(np.load(io.BytesIO(content), allow_pickle=False), name)
    if suffix in (".parquet", ".pq"):
        import polars

        with reading(name, "Parquet"):
            return [Column(c.name.casefold(), c.to_list()) for c in polars.read_parquet(content)]
    if suffix in (".jsonl", ".ndjson"):
        with reading(name, "JSON Lines"):
            return _of_entries(msgspec.json.Decoder().decode_lines(content), name)
    if suffix == ".json" or re.match(rb"""\s*(\[\s*[\d"'\[{]|\{\s*["'])""", content):
        with reading(name, "JSON"):
            return _of_json(content, name, wanted, pairs)
    return _of_table(_table(data, name, wanted), name, pairs)


def _of_array(array: np.ndarray, name: str) -> list[Column]:
    if array.ndim not in (1, 2) or (array.ndim == 2 and array.shape[1] > 2) or not array.size:
        raise InputError(
            f"{name} has the shape {array.shape}, so it is not ids. Embeddings go in --features."
        )
    columns = (array.astype(str) if array.dtype.kind == "S" else array).reshape(len(array), -1).T
    return [Column("", column.tolist()) for column in columns]


def _of_json(content: bytes, name: str, wanted: Collection[str], pairs: bool) -> list[Column]:
    # Left undecoded until needed: the rest of a COCO file is hundreds of megabytes.
    top = msgspec.json.decode(content, type=list[Any] | dict[str, msgspec.Raw])
    if isinstance(top, list):
        return _of_entries(top, name)
    if "images" in top:
        return _of_entries(msgspec.json.decode(top["images"], type=list), name)
    values = {key: msgspec.json.decode(raw) for key, raw in top.items()}
    lists = {key.casefold(): value for key, value in values.items() if isinstance(value, list)}
    named = {title for title in wanted if not title.isdecimal()} or HEADERS.union(
        filter(ID_NAME.fullmatch, lists)
    )
    by_column = len(named.intersection(lists)) >= 2 and len({len(cells) for cells in lists.values()}) == 1
    if pairs and not by_column:
        return [Column("", list(values)), Column("", list(values.values()))]
    if not lists:
        raise InputError(
            f"{name} holds no list, only the keys {listed(list(values))}. Save the ids as a list."
        )
    return [Column(title, cells) for title, cells in lists.items()]


def _of_entries(entries: list[Any], name: str) -> list[Column]:
    if not entries:
        raise InputError(f"{name} holds an empty list. Save one id for each row.")
    if all(isinstance(entry, dict) for entry in entries):
        keys = dict.fromkeys(key for entry in entries for key in entry)
        if len(keys) > max(100, len(entries[0]) * 10):
            raise InputError(
                f"The objects of {name} have {len(keys):,} keys between them. Give each the same."
            )
        return [Column(key.casefold(), [entry.get(key) for entry in entries]) for key in keys]
    if all(isinstance(entry, list) and len(entry) == len(entries[0]) > 0 for entry in entries):
        return [Column("", cells) for cells in zip(*entries, strict=True)]
    return [Column("", entries)]


def _table(data: bytes, name: str, wanted: Collection[str]) -> Table:
    known = HEADERS | {title for title in wanted if not title.isdecimal()}
    table = read_table(data, name, known)
    if table.header:
        return table
    if rows := list(dropwhile(lambda row: row.cells[0].startswith("# "), table.rows)):
        table = Table(None, rows)
    if len(table.rows) < 2:
        return table
    first, *rest = (row.cells for row in table.rows[:50])
    above_numbers = any(
        title and not any(map(str.isdecimal, title)) and all(map(NUMBER.fullmatch, cells))
        for title, *cells in zip(first, *rest, strict=True)
    )
    by_pandas = first == ["", *map(str, range(len(first) - 1))]
    if above_numbers or by_pandas or any(map(ID_NAME.fullmatch, first)):
        say(f"{name}: line {table.rows[0].line} ({listed(first)}) is taken as the header.")
        return Table([title.casefold() for title in first], table.rows[1:])
    if first == ["0"] and rest[0] != ["1"]:
        say(f"{name}: the first id is 0. If that is the header that pandas writes, save with header=False.")
    return table


def _of_table(table: Table, name: str, pairs: bool) -> list[Column]:
    header, lines, rows = table.header, [row.line for row in table.rows], [row.cells for row in table.rows]
    if len(rows[0]) == 1:
        words = [cell.split() for (cell,) in rows]
        if pairs and max(map(len, words)) == 2:  # As np.savetxt and `join` write them.
            header, rows = header and [*header[0].split(), ""][:2], [[*row, ""][:2] for row in words]
        elif len(rows) == 1 and all(map(NUMBER.fullmatch, words[0])):
            rows = words
    if not pairs and not header and len(rows) == 1 and len(rows[0]) > 1:
        say(f"{name}: its one line is taken as {len(rows[0]):,} ids.")
        return [Column("", rows[0])]
    columns = enumerate(zip(*rows, strict=True))
    return [Column(header[at] if header else "", cells, lines) for at, cells in columns]
