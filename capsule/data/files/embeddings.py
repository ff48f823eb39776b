"""Embeddings and distance matrices, from whichever format a user has them in."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from capsule.data.files import binary
from capsule.data.files.columns import (
    Columns,
    check_ids,
    choose_ids,
    is_counter,
    is_series,
    is_whole,
    split_off_numeric_labels,
)
from capsule.data.files.number_text import read_number_text
from capsule.data.files.source import WORKBOOKS, reading, unpack
from capsule.errors import InputError
from capsule.terminal import say

FORMATS = ".npy, .npz, .csv, .tsv, .parquet, .safetensors, .pt or .h5ad"
OTHER_FORMATS = {*WORKBOOKS, ".json", ".jsonl", ".h5", ".hdf5", ".mat", ".rds", ".rdata", ".feather", ".zip"}


@dataclass(frozen=True)
class Embeddings:
    """`values` is finite, C-ordered, float32 or float64, and may be a read-only view of the file's bytes.

    A column that only counts the rows (0..n-1 or 1..n, in order) is no evidence of who is who, so it is
    given as `row_numbers` and not as `ids`. It matters only if the other file has these numbers as its ids.
    """

    values: np.ndarray
    ids: list[str] | None
    row_numbers: list[str] | None = None

    def names(self) -> list[str]:
        """What to call each row."""
        return self.ids or self.row_numbers or [str(row) for row in range(len(self.values))]


def split_key(argument: str) -> tuple[Path, str | None]:
    """Split `cells.h5ad:X_pca`. A file that exists under the whole name is taken as it is."""
    splits = [(argument[:at], argument[at + 1 :]) for at, letter in enumerate(argument) if letter == ":"]
    for path, key in [(argument, ""), *reversed(splits)]:
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
            return Path(path), key or None
    # Nothing exists, so name the likelier file in the error that follows.
    path, key = next(((path, key) for path, key in splits if Path(path).suffix), (argument, ""))
    return Path(path), key or None


def read_embeddings(data: bytes, name: str, key: str | None = None) -> Embeddings:
    """One row per item. `key` picks the array in a file that holds several."""
    columns = split_off_numeric_labels(_read(data, name, key, square=False), name)
    chosen = choose_ids(columns.labels)
    notes = [_describe(label, "ids" if label is chosen else None) for label in columns.labels]
    return _finish(columns, chosen and chosen[1], notes, name)


def read_distances(data: bytes, name: str, key: str | None = None) -> Embeddings:
    """A square matrix, its columns in the order of its rows. Symmetry and the diagonal are not checked."""
    columns = _read(data, name, key, square=True)
    height, width = columns.numbers.shape
    first = columns.numbers[:, 0]
    if columns.is_table and width == height + 1 and is_whole(first) and len(np.unique(first)) == height:
        columns = columns.with_column_as_label(0)
    elif width != height:
        raise InputError(
            f"{name} has {height:,} rows and {width:,} columns of numbers, but distances form a square. "
            "If these are embeddings, leave out --distances."
        )
    chosen = choose_ids(columns.labels)
    notes = [_describe(label, "row labels" if label is chosen else None) for label in columns.labels]
    ids, order = chosen and chosen[1], None
    if ids:
        check_ids(ids, columns, name)
    if columns.names:
        ids, order = _match_labels(ids, columns.names, name)
    if order:
        notes.append("columns put in the order of the rows")
        columns = replace(columns, numbers=columns.numbers[:, order])
    return _finish(columns, ids, notes, name)


def _match_labels(rows: list[str] | None, header: list[str], name: str) -> tuple[list[str] | None, list[int]]:
    """The items' ids, and the column of each row if the two orders differ."""
    if rows and set(rows) == set(header):
        position = {label: at for at, label in enumerate(header)}
        return rows, [] if rows == header else [position[label] for label in rows]
    if is_counter([re.sub(r"(?i)^(v|x|col(umn)?)[_ ]?", "", label) for label in header]):
        return rows, []
    if rows is None or is_counter(rows):
        return header, []
    # R's read.csv respells column names: "Water fountain" as Water.fountain, and "7up" as X7up.
    respelt_rows, respelt_header = (
        [re.sub(r"\W|^X(?=\d)", "", label).casefold() for label in labels] for labels in (rows, header)
    )
    if set(respelt_rows) == set(respelt_header) and len(set(respelt_rows)) == len(rows):
        return rows, _match_labels(respelt_rows, respelt_header, name)[1]
    if is_series(header) and set(rows).isdisjoint(header) and not is_series(rows + header):
        return rows, []
    label = next(label for label in rows if label not in header)
    raise InputError(f"{name}: the row {label!r} has no column of that name. Label rows and columns alike.")


def _read(data: bytes, name: str, key: str | None, square: bool) -> Columns:
    """The file's matrix of finite floats, and whatever else it says about the rows."""
    data, suffix = unpack(data, name)
    readers: dict[str, Callable[[bytes, str, str | None], Columns]] = {
        ".npy": binary.read_npy,
        ".npz": binary.read_npz,
        ".safetensors": binary.read_safetensors,
        **dict.fromkeys([".pt", ".pth"], binary.read_torch),
        **dict.fromkeys([".parquet", ".pq"], partial(binary.read_parquet, square=square)),
        ".h5ad": partial(binary.read_h5ad, slot="obsp" if square else "obsm"),
    }
    if data.startswith(b"\x93NUMPY"):
        suffix = ".npy"
    if re.match(rb"\x80[\x02-\x05]", data) and suffix not in (".pt", ".pth", ".safetensors"):
        raise InputError(f"{name} is a pickle, which could run code. Save the array with np.save instead.")
    if suffix in OTHER_FORMATS:
        raise InputError(f"{name}: numbers are not read from {suffix} files. Save them as {FORMATS}.")
    if key is not None and (suffix == ".npy" or suffix not in readers):
        raise InputError(f"{name} holds a single matrix, so leave out ':{key}'.")
    if suffix in readers:
        with reading(name, suffix):
            columns = readers[suffix](data, name, key)
    else:
        columns = read_number_text(data, name, square)
    _check_matrix(columns, name)
    return columns


def _check_matrix(columns: Columns, name: str) -> None:
    values = columns.numbers
    if values.dtype.kind not in "fiub":
        raise InputError(
            f"{name} holds values of type {values.dtype}, not real numbers. "
            "Save it again as float32 or float64."
        )
    if values.ndim != 2:
        advice = "Pool or flatten each item to one vector" if values.ndim > 2 else "Stack the items' vectors"
        raise InputError(f"{name} has the shape {values.shape}, not a row per item. {advice}.")
    if values.size == 0:
        raise InputError(
            f"{name} holds no numbers: its shape is {values.shape}. Save a matrix with a row per item."
        )
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        row = int(finite.argmin())
        column = int(np.isfinite(values[row]).argmin())
        title = repr(columns.names[column]) if columns.names else column + 1
        raise InputError(
            f"{name}, {columns.place(row)}, column {title} (counting from 1): {values[row, column]} is not a "
            f"finite number. Fill in or remove such rows: {np.sum(~finite):,} of {len(values):,}."
        )


def _describe(label: tuple[str, list[str]], role: str | None) -> str:
    title, cells = label
    column = repr(title) if title else f"the column that starts with {cells[0]!r}"
    if is_counter(cells):
        return f"row numbers left out ({column})" if title else "row numbers left out"
    return f"{role} from {column}" if role else f"{column} left out"


def _finish(columns: Columns, ids: list[str] | None, notes: list[str], name: str) -> Embeddings:
    if ids:
        check_ids(ids, columns, name)
    if notes := columns.notes + notes:
        height, width = columns.numbers.shape
        say(f"{name}: {height:,} x {width:,} numbers; {'; '.join(notes)}.")
    dtype = columns.numbers.dtype
    narrow = dtype.kind == "f" and dtype.itemsize <= 4
    values = np.require(columns.numbers, np.float32 if narrow else np.float64, ["C_CONTIGUOUS", "ALIGNED"])
    return Embeddings(values, None, ids) if ids and is_counter(ids) else Embeddings(values, ids)
