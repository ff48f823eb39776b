"""A study's items: which row of each side is which thing, and what each view is given."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsule.data.files.embeddings import Embeddings, read_distances, read_embeddings
from capsule.encoders.picture import Picture
from capsule.encoders.recipe import modality_of
from capsule.errors import InputError, listed
from capsule.storage import json_bytes
from capsule.study.inputs import Inputs
from capsule.study.labels import Shot, Thing
from capsule.study.listing import Listing, read_listing
from capsule.study.manifest import SIDES, Manifest, Side, recorded_name
from capsule.study.missing import absent_pictures
from capsule.study.privacy import hide_folders
from capsule.study.row_ids import ids_from_files, row_names, rows_for

Array = NDArray[Any]


@dataclass
class Items:
    columns: dict[Side, dict[str, list[Any]]]
    supplied: dict[tuple[Side, str], Array]  # The views that need no extraction, in their side's row order.
    pictures: dict[str, list[Picture]] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)
    boxes: dict[str, list[tuple[float, float, float, float]]] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)  # What replay needs beyond the two sides.
    derived: dict[Any, Any] = field(default_factory=dict)  # What one cell works out and others need again.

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
    """Every listed thing, on both sides."""
    return with_folders_hidden(assemble(manifest, inputs, read_listing(manifest, inputs)))


def assemble(
    manifest: Manifest, inputs: Inputs, listing: Listing, chosen: dict[Side, list[str]] | None = None
) -> Items:
    """`chosen` names each side's things, if it takes only some."""
    if world := manifest.items.world:
        return Items({side: {"id": [f"scene-{row}" for row in range(world.scenes)]} for side in SIDES}, {})
    things = listing.things
    files: dict[tuple[Side, str], tuple[str, Embeddings]] = {}
    for side, name, view in manifest.views():
        if view.file is not None:
            data = inputs.read(recorded_name(view.file, f"{side}.{name}"), view.file)
            reader = read_distances if view.features is None else read_embeddings
            files[side, name] = view.file, reader(data, view.file, view.key)

    ids = _with_content(manifest, things, chosen) if things else ids_from_files(manifest, files)
    items = Items({side: {"id": [*ids[side]]} for side in SIDES}, {})
    items.boxes = {name: thing.boxes for name, thing in things.items()}
    for side, name, view in manifest.views():
        if view.encoder is None:
            file, table = files.pop((side, name))
            names = row_names(table, list(things) or ids[side], file, by_id=manifest.items.pair_by == "id")
            rows = rows_for(ids[side], names, file)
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
    return items


def with_folders_hidden(items: Items, ids: dict[Side, list[str]] | None = None) -> Items:
    """Under ids that hold no path of this machine. `ids` gives them, if they have been made already."""
    before = {side: items.ids(side) for side in SIDES}
    for side in SIDES:
        items.columns[side]["id"] = [*(ids or before)[side]]
    hide_folders([items.ids(side) for side in SIDES])
    shown = {old: new for side in SIDES for old, new in zip(before[side], items.ids(side), strict=True)}
    items.pictures = {shown[name]: pictures for name, pictures in items.pictures.items()}
    items.texts = {shown[name]: texts for name, texts in items.texts.items()}
    items.boxes = {shown[name]: boxes for name, boxes in items.boxes.items() if name in shown}
    return items


def preview(manifest: Manifest, folder: Path) -> tuple[list[str], list[str]]:
    """Lines on the items, and on the pictures that are missing. No picture is opened."""
    return describe(manifest, folder, read_listing(manifest, Inputs(folder)))


def describe(
    manifest: Manifest, folder: Path, listing: Listing, chosen: dict[Side, list[str]] | None = None
) -> tuple[list[str], list[str]]:
    if world := manifest.items.world:
        return [f"{world.scenes:,} rendered scenes"], []
    if not (things := listing.things):
        return ["The rows of the views' files"], []
    ids, lines, files = _with_content(manifest, things, chosen), [], set()
    for side in SIDES:
        kinds = {modality_of(view.encoder) for view in getattr(manifest, side).values() if view.encoder}
        shots = [shot for name in ids[side] for shot in things[name].pictures if "image" in kinds]
        files |= {shot.file for shot in shots}
        texts = sum(len(things[name].texts) for name in ids[side] if "text" in kinds)
        counts = {"items": len(ids[side]), "pictures": len(shots), "texts": texts}
        lines.append(f"{side}: " + ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count))
    if not chosen:
        parts = Counter(thing.tags["part"] for thing in things.values() if "part" in thing.tags)
        lines += [f"part {name}: {count:,} items" for name, count in parts.items()]
    return lines, absent_pictures(manifest, folder, [*map(listing.path, files)])


def _with_content(
    manifest: Manifest, things: dict[str, Thing], chosen: dict[Side, list[str]] | None
) -> dict[Side, list[str]]:
    """Each side's items, once it is known that they have what its encoders read."""
    ids = chosen or {side: list(things) for side in SIDES}
    for side, name, view in manifest.views():
        if view.encoder:
            kind = "text" if modality_of(view.encoder) == "text" else "picture"
            contents = {item: getattr(things[item], f"{kind}s") for item in ids[side]}
            _require_for_all(contents, kind, f"{side}.{name}")
    return ids


def _require_for_all(contents: dict[str, list[Any]], kind: str, view: str) -> None:
    missing = [name for name, content in contents.items() if not content]
    if len(missing) == len(contents):
        raise InputError(
            f"{view} encodes {kind}s, but the items have none. See table and pictures in [items]."
        )
    if missing:
        raise InputError(
            f"{view} encodes {kind}s, but these items have none: {listed(missing, 50)}. "
            "Give them one, or remove them."
        )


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
    names = (shot.file for own in shots.values() for shot in own)
    paths = {name: inputs.place(name, listing.path(name)) for name in names}
    if absent := absent_pictures(manifest, inputs.folder, paths.values()):
        raise InputError("\n".join(absent))
    files = inputs.all_pinned(paths)
    return {name: [Picture(files[s.file], s.seconds) for s in own] for name, own in shots.items()}
