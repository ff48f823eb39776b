"""Which item each row of a supplied file is: by its ids, or else by its order."""

from dataclasses import replace

from capsule.data.files.columns import is_counter
from capsule.data.files.embeddings import Embeddings
from capsule.errors import InputError, listed
from capsule.study.manifest import Manifest, Side
from capsule.terminal import say


def ids_from_files(
    manifest: Manifest, files: dict[tuple[Side, str], tuple[str, Embeddings]]
) -> dict[Side, list[str]]:
    """With no table of items, each side's first file sets its rows."""
    if any(view.encoder for *_, view in manifest.views()):
        raise InputError("An encoder needs items. Give table, pictures or both under [items].")
    (x_file, x), (y_file, y) = files["x", next(iter(manifest.x))], files["y", next(iter(manifest.y))]
    if manifest.paired and manifest.items.pair_by == "id":
        x, y = _with_numbers_as_ids(x, y), _with_numbers_as_ids(y, x)
        if x.ids and y.ids and _off_by_one(x.ids, y.ids):
            raise InputError(
                f"The ids of {x_file} and {y_file} are numbers that differ by one, as when one file counts "
                "from 0 and the other from 1. Renumber one, or pass --by-row if the rows are in one order."
            )
    x_ids, y_ids = (table.names() for table in (x, y))
    if not manifest.paired:
        return {"x": x_ids, "y": y_ids}
    if x.ids and y.ids and manifest.items.pair_by == "id":
        shared = set(x_ids) & set(y_ids)
        if not shared:
            raise InputError(
                f"{x_file} ({listed(x_ids)}) and {y_file} ({listed(y_ids)}) share no id. If row i of one "
                'belongs to row i of the other, pass --by-row (manifest: pair_by = "row" under [items]). '
                "If no pairing is known, pass --unpaired (paired = false)."
            )
        say(f"Paired {len(shared):,} rows by id.")
        for file, ids in ((x_file, x_ids), (y_file, y_ids)):
            if alone := [name for name in ids if name not in shared]:
                say(f"Ids that are only in {file}: {len(alone):,} ({listed(alone)})")
        return {"x": x_ids, "y": y_ids}
    if len(x_ids) != len(y_ids):
        raise InputError(
            f"{x_file} has {len(x_ids):,} rows and {y_file} has {len(y_ids):,}, so they cannot be paired row "
            "by row. Give both files a column of ids, or the same rows. If no pairing is known, pass "
            "--unpaired (paired = false)."
        )
    if bool(x.ids) != bool(y.ids) and manifest.items.pair_by == "id":
        say(f"Paired row by row, because {y_file if x.ids else x_file} has no ids.")
    common = y_ids if y.ids and not x.ids else x_ids
    return {"x": common, "y": common}


def _with_numbers_as_ids(table: Embeddings, other: Embeddings) -> Embeddings:
    """Row numbers in order are ids after all if the other file has such numbers, out of order."""
    if table.row_numbers and not table.ids and not set(other.ids or ()).isdisjoint(table.row_numbers):
        return replace(table, ids=table.row_numbers)
    return table


def _off_by_one(x_ids: list[str], y_ids: list[str]) -> bool:
    counts = [{str(first + row) for row in range(len(x_ids))} for first in (0, 1)]
    return [set(x_ids), set(y_ids)] in (counts, counts[::-1])


def row_names(table: Embeddings, items: list[str], file: str, *, by_id: bool) -> list[str]:
    """Whose each row of a file is: by its own ids, or else by the order of all the items."""
    if by_id and table.ids:
        names = table.ids
    elif by_id and table.row_numbers and not is_counter(items) and set(items) <= set(table.row_numbers):
        say(f'{file}: its row numbers are the items\' ids, so rows go by them. pair_by = "row" ignores them.')
        names = table.row_numbers
    elif len(table.values) == len(items):
        return items
    else:
        raise InputError(
            f"{file} has {len(table.values):,} rows, but there are {len(items):,} items. "
            "Give it one row for each item, in order, or a column of their ids."
        )
    if others := len(set(names).difference(items)):
        say(f"Rows of {file} that are not among the items, and are left out: {others:,}")
    return names


def rows_for(ids: list[str], names: list[str], file: str) -> list[int] | None:
    """Which of a file's rows hold these ids, or None if it is all of them, in order."""
    if names == ids:
        return None
    row_of = {name: row for row, name in enumerate(names)}
    if missing := [name for name in ids if name not in row_of]:
        raise InputError(
            f"{file} has no row for {listed(missing)}. If its rows are the items in order, whatever its ids, "
            'set pair_by = "row" under [items].'
        )
    return [row_of[name] for name in ids]
