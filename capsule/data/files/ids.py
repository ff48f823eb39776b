"""Lists of ids, and mappings from one kind of id to another."""

import re
from collections.abc import Collection, Sequence

from capsule.data.files.columns import ID_NAME, INDEX_NAME, is_counter
from capsule.data.files.id_cells import one_in_each, spelt
from capsule.data.files.id_columns import Column, read_columns
from capsule.errors import InputError, listed
from capsule.terminal import say

ID_TITLE = re.compile(r"(.*[ _.-]|image|img|coco|video|source|target|uu?)?ids?")


def read_ids(data: bytes, name: str, titles: Sequence[str] = (), *, exact: bool = False) -> list[str]:
    """One id for each row. `titles` may name the column, or give its number."""
    [column] = _chosen(data, name, titles, count=1)
    ids = spelt(column, name, exact=exact)
    if "" in ids:
        raise InputError(
            f"{name}, {column.place(ids.index(''))}: the id is missing. Remove such rows; or name a "
            "column that every row fills, and give the table again as the mapping."
        )
    if not ids:
        raise InputError(f"{name} holds no ids. Save one id for each row.")
    return ids


def read_mapping(
    data: bytes, name: str, sources: Collection[str], titles: Sequence[str] = (), *, exact: bool = False
) -> dict[str, list[str]]:
    """Each listed id's distinct targets, if any. The `sources` show whether it runs the right way."""
    left, right = _chosen(data, name, titles, count=2)
    keys = spelt(left, name, exact=exact)
    rows, right = one_in_each(right)
    targets = spelt(right, name, exact=exact)
    if not titles:
        forwards, backwards = (len(set(ids).intersection(sources)) for ids in (keys, targets))
        if backwards > forwards:
            raise InputError(
                f"{name} seems to map the other way: {backwards:,} sources are in its second column of ids, "
                f"and {forwards:,} in its first. Name the sources' column and then the other, as in "
                f"{name}:{right.title or 2},{left.title or 1}."
            )
    mapping: dict[str, dict[str, None]] = {}
    for row, target in zip(rows, targets, strict=True):
        if keys[row]:
            mapping.setdefault(keys[row], {})[target] = None
    return {key: list(filter(None, found)) for key, found in mapping.items()}


def _chosen(data: bytes, name: str, titles: Sequence[str], count: int) -> list[Column]:
    wanted = [title.strip().casefold() for title in titles]
    columns = read_columns(data, name, wanted, pairs=count == 2)
    by_name = {str(at + 1): column for at, column in enumerate(columns)} | {c.title: c for c in columns}
    choices = [column.title or str(at + 1) for at, column in enumerate(columns)]
    if unknown := [title for title in wanted if title not in by_name]:
        raise InputError(f"{name} has no column {unknown[0]!r}. Its columns are {listed(choices, 20)}.")
    if len(columns) < count:
        raise InputError(
            f"{name} needs {'two columns: a source, and its id in the splits' if columns else 'ids'}."
        )
    chosen = [by_name[title] for title in wanted] or _likeliest(columns, count)
    if len(chosen) != count:
        raise InputError(
            f"{name} has the columns {listed(choices, 20)}. Say which to read, as in "
            f"{name}:{','.join(choices[:count])} (manifest: columns)."
        )
    if not wanted and len(columns) > count and all(column.title for column in chosen):
        say(f"{name}: read {' -> '.join(column.title for column in chosen)}.")
    return chosen


def _likeliest(columns: list[Column], count: int) -> list[Column]:
    """The columns meant, if the file leaves no doubt."""
    titled = {column.title: column for column in columns}
    if count == 2 and {"coco_id", "flickr_id"} < titled.keys():  # Visual Genome's image_data.json.
        return [titled[title] for title in ("image_id", "id", "coco_id") if title in titled]
    if (
        len(columns) > count
        and columns[-1].title
        and INDEX_NAME.fullmatch(columns[0].title)
        and is_counter(columns[0].cells)
    ):
        columns = columns[1:]
    if len(columns) == count:
        return columns
    ids, names = ([c for c in columns if pattern.fullmatch(c.title)] for pattern in (ID_TITLE, ID_NAME))
    return ids or names
