"""A study's items: which row of each side is which thing, and what each view is given."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsule.data.files.columns import is_counter
from capsule.data.files.embeddings import Embeddings, read_distances, read_embeddings
from capsule.encoders.picture import Picture
from capsule.encoders.recipe import modality_of
from capsule.errors import InputError, listed
from capsule.storage import json_bytes
from capsule.study.inputs import Inputs
from capsule.study.labels import Shot, Thing
from capsule.study.listing import Listing, read_listing
from capsule.study.manifest import SIDES, HeldPart, Manifest, Side, recorded_name
from capsule.study.missing import absent_pictures
from capsule.study.population import needed, population_of
from capsule.study.privacy import hide_folders
from capsule.terminal import say

Array = NDArray[Any]


@dataclass
class Items:
    columns: dict[Side, dict[str, list[Any]]]
    supplied: dict[tuple[Side, str], Array]  # The views that are not encoders, in their side's row order.
    pictures: dict[str, list[Picture]] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)
    boxes: dict[str, list[tuple[float, float, float, float]]] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)  # What replay needs beyond the two sides.

    def document(self) -> bytes:
        """`items.json`."""
        return json_bytes({**self.columns, **({"tables": self.tables} if self.tables else {})})

    def ids(self, side: Side) -> list[str]:
        return self.columns[side]["id"]

    def partners(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The truth: the rows of x that have a partner, in order, and each one's row of y."""
        row_in_y = {name: row for row, name in enumerate(self.ids("y"))}
        pairs = [(row, row_in_y[name]) for row, name in enumerate(self.ids("x")) if name in row_in_y]
        x_rows, y_rows = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        return x_rows, y_rows


def gather(manifest: Manifest, inputs: Inputs) -> Items:
    if world := manifest.items.world:
        return Items({side: {"id": [f"scene-{row}" for row in range(world.scenes)]} for side in SIDES}, {})
    listing = read_listing(manifest, inputs)
    things = listing.things
    population = population_of(manifest, things) if manifest.map.design else None
    files: dict[tuple[Side, str], tuple[str, Embeddings]] = {}
    for side, name, view in manifest.views():
        if view.file is not None:
            data = inputs.read(recorded_name(view.file, f"{side}.{name}"), view.file)
            reader = read_distances if view.features is None else read_embeddings
            files[side, name] = view.file, reader(data, view.file, view.key)

    ids = needed(manifest, things, population) if things else _ids_from_files(manifest, files)
    items = Items({side: {"id": [*ids[side]]} for side in SIDES}, {})
    items.boxes = {name: thing.boxes for name, thing in things.items()}
    for side, name, view in manifest.views():
        if view.encoder is None:
            file, table = files.pop((side, name))
            names = _row_names(table, list(things) or ids[side], file, by_id=manifest.items.pair_by == "id")
            rows = _rows_for(ids[side], names, file)
            values = table.values if rows is None else table.values[rows]
            items.supplied[side, name] = values[:, rows] if view.distances and rows is not None else values
        elif modality_of(view.encoder) == "text":
            items.texts |= (texts := {item: things[item].texts for item in ids[side]})
            items.columns[side]["texts"] = list(texts.values())
        elif "pictures" not in items.columns[side]:
            shots = {item: things[item].pictures for item in ids[side]}
            if not manifest.items.video_info:  # Clips that overlap may share a frame.
                _require_one_owner(shots)
            items.pictures |= _pictures(manifest, shots, listing, inputs)
            items.columns[side]["pictures"] = [
                [{k: v for k, v in shot._asdict().items() if v is not None} for shot in own]
                for own in shots.values()
            ]
    if population:
        items.tables = {"population": population.columns}
        for side in SIDES:
            items.columns[side]["id"] = [population.ids[row] for row in population.used(side)]
    else:
        _add_tags(manifest, things, items)
    if manifest.map.files():
        from capsule.analyses.align.annotations import annotate

        annotate(manifest, inputs, items.columns)
    hide_folders([columns["id"] for columns in items.columns.values()])
    shown = {old: new for side in SIDES for old, new in zip(ids[side], items.ids(side), strict=True)}
    items.pictures = {shown[name]: pictures for name, pictures in items.pictures.items()}
    items.texts = {shown[name]: texts for name, texts in items.texts.items()}
    items.boxes = {shown[name]: boxes for name, boxes in items.boxes.items() if name in shown}
    return items


def _add_tags(manifest: Manifest, things: dict[str, Thing], items: Items) -> None:
    """The columns that a map without a design reads."""
    columns = {}
    if isinstance(held := manifest.map.holdout, HeldPart):
        columns["part"] = [thing.tags.get("part", "") for thing in things.values()]
        if held.part not in columns["part"]:
            parts = listed(sorted(set(columns["part"]))) or "none, for want of a column `part`"
            raise InputError(
                f"map.holdout names the part {held.part!r}. The items' parts are: {parts}. Name one of them."
            )
        first = next(iter(things.values()))
        if manifest.items.table and (
            first.tags.keys() - {"part"} or (first.classes and not manifest.map.labels)
        ):
            say("Only a design checks a table's groups and sources. For classes, name it in map.labels.")
    if manifest.analysis == "map" and manifest.items.coco and manifest.items.coco.categories:
        columns["class"] = [thing.classes["category"] for thing in things.values()]
    for side in SIDES:
        items.columns[side] |= columns


def _require_one_owner(shots: dict[str, list[Shot]]) -> None:
    owners: dict[Shot, str] = {}
    for name, own in shots.items():
        for shot in own:
            if owners.setdefault(shot, name) != name:
                raise InputError(
                    f"{shot.file} belongs to both item {owners[shot]} and item {name}. Give its rows one id, "
                    "or remove the column of ids."
                )


def _pictures(
    manifest: Manifest, shots: dict[str, list[Shot]], listing: Listing, inputs: Inputs
) -> dict[str, list[Picture]]:
    paths = {shot.file: listing.path(shot.file) for own in shots.values() for shot in own}
    if absent := absent_pictures(manifest, inputs.folder, paths.values()):
        raise InputError("\n".join(absent))
    files = inputs.all_pinned(paths)
    return {name: [Picture(files[s.file], s.seconds) for s in own] for name, own in shots.items()}


def _ids_from_files(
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


def _row_names(table: Embeddings, items: list[str], file: str, *, by_id: bool) -> list[str]:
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


def _rows_for(ids: list[str], names: list[str], file: str) -> list[int] | None:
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
