"""The two locks of a study, and a study opened against them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from capsule import format_1
from capsule.encoders.catalog import resolve
from capsule.encoders.recipe import Recipe
from capsule.errors import InputError, PinError, listed
from capsule.pins import RELOCK, Pin, read_file
from capsule.storage import json_bytes, write_atomically
from capsule.strict import Model, Strict, validated
from capsule.study.analysis import analysis_named
from capsule.study.inputs import Inputs
from capsule.study.items import Items
from capsule.study.manifest import ITEMS_LOCK, MANIFEST_FILE, Manifest, read_manifest
from capsule.study.missing import require_inputs
from capsule.terminal import say

PROTOCOL_LOCK = "protocol.lock.json"
# Within what a replayer accepts of a record: better refused now than after days of work.
MOST_JSON_BYTES = 256 * 2**20
MOST_ARRAY_BYTES = 8 * 2**30
MOST_FILES = 100_000
OTHER_FILES = 300  # More than a record has beside its views, witnesses and thumbnails.
MOST_THUMBNAILS = 50_000


class ProtocolLock(Strict):
    format: Literal[1, 2] = 2
    manifest: Pin
    encoders: dict[str, Recipe]


class ItemsLock(Strict):
    format: Literal[1] = 1  # An attestation signs these bytes, so they outlast a record's format.
    items: Pin
    files: dict[str, Pin]


@dataclass(frozen=True)
class Study:
    """Everything that a run needs, checked against its pins."""

    manifest: Manifest
    protocol: ProtocolLock
    items: Items
    items_lock: ItemsLock
    folder: Path | None = None  # None for a study that a command made in memory.
    thumbnails: dict[str, bytes] = field(default_factory=dict)  # By path, if they come from a record.

    @property
    def to_extract(self) -> dict[str, Recipe]:
        """The recipes of the views that have no array yet. A rerun from stored features has none."""
        supplied = {f"{side}/{name}" for side, name in self.items.supplied}
        return {view: recipe for view, recipe in self.protocol.encoders.items() if view not in supplied}

    def documents(self) -> dict[str, bytes]:
        return {
            "manifest.json": json_bytes(self.manifest.as_recorded()),
            PROTOCOL_LOCK: _lock_bytes(self.protocol),
            "items.json": self.items.document(),
            ITEMS_LOCK: _lock_bytes(self.items_lock),
        }


def _lock_bytes(lock: Strict) -> bytes:
    return json_bytes(lock.model_dump(mode="json", exclude_none=True))


def manifest_pin(manifest: Manifest) -> Pin:
    return Pin.of_bytes(json_bytes(manifest.as_recorded()))


def pin_protocol(manifest: Manifest, folder: Path) -> ProtocolLock:
    encoders = {}
    for side, name, view in manifest.views():
        if view.encoder:
            recipe = resolve(view.encoder, folder)
            if view.sets and recipe.modality == "image":
                # Segments and boxes need the patches of the whole picture.
                whole = {"resize": "squash", "size": recipe.preprocessing.crop}
                rule = recipe.preprocessing.model_copy(update=whole)
                recipe = recipe.model_copy(update={"pooling": "patches", "preprocessing": rule})
            encoders[f"{side}/{name}"] = recipe
    return ProtocolLock(manifest=manifest_pin(manifest), encoders=encoders)


def pin_items(manifest: Manifest, inputs: Inputs) -> tuple[Items, ItemsLock]:
    items = analysis_named(manifest.analysis).gather(manifest, inputs)
    lock = ItemsLock(items=Pin.of_bytes(items.document()), files=inputs.pins)
    _require_room(manifest, items, lock)
    return items, lock


def _require_room(manifest: Manifest, items: Items, lock: ItemsLock) -> None:
    if max(lock.items.size, len(_lock_bytes(lock))) > MOST_JSON_BYTES:
        raise InputError("These ids, texts and pins pass a record's limit of 256 MiB. Take a part at a time.")
    for (side, name), array in items.supplied.items():
        if array.nbytes >= MOST_ARRAY_BYTES:
            raise InputError(
                f"The view {side}.{name} passes a record's limit of 8 GiB. "
                "Use fewer rows or columns, or float32."
            )
    thumbnails = len(items.pictures) if manifest.items.thumbnails else 0
    if thumbnails > MOST_THUMBNAILS:
        raise InputError(f"A record holds at most {MOST_THUMBNAILS:,} thumbnails. Set thumbnails = false.")
    spare_files = MOST_FILES - thumbnails - len(manifest.x) - len(manifest.y) - OTHER_FILES
    most_cells = spare_files // manifest.most_witnesses()
    if (cells := len(manifest.cells())) > most_cells:
        raise InputError(
            f"A record holds at most {MOST_FILES:,} files, which is {most_cells:,} cells of this study; it "
            f"has {cells:,}. Use fewer seeds, or divide the study."
        )


def pin_study(manifest: Manifest, folder: Path) -> Study:
    """Take the files as they are now. Nothing is written."""
    items, items_lock = pin_items(manifest, Inputs(folder))
    return Study(manifest, pin_protocol(manifest, folder), items, items_lock)


def write_lock(folder: Path, lock: ProtocolLock | ItemsLock) -> Pin:
    data = _lock_bytes(lock)
    write_atomically(folder / (PROTOCOL_LOCK if isinstance(lock, ProtocolLock) else ITEMS_LOCK), data)
    return Pin.of_bytes(data)


def _read_lock(model: type[Model], path: Path) -> Model:
    if not path.exists():
        raise InputError(f"There is no {path}. Run `capsule lock` on the study first.")
    try:
        data = json.loads(read_file(path))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or run `capsule lock`.") from None
    return validated(model, data, str(path))


def open_protocol(folder: Path) -> tuple[Manifest, ProtocolLock]:
    manifest = read_manifest(folder)
    lock = _read_lock(ProtocolLock, folder / PROTOCOL_LOCK)
    pinned = format_1.pinned_manifest(manifest) if lock.format == 1 else manifest.as_recorded()
    if (found := Pin.of_bytes(json_bytes(pinned))) != lock.manifest:
        raise PinError(
            f"The settings in {folder / MANIFEST_FILE} are not the locked ones.\n"
            f"  expected {lock.manifest}\n  found    {found}\n{RELOCK}"
        )
    if lock.encoders.keys() != manifest.encoded_views():
        raise PinError(f"{folder / PROTOCOL_LOCK} does not list the manifest's encoders. {RELOCK}")
    return manifest, ProtocolLock(manifest=manifest_pin(manifest), encoders=lock.encoders)


def open_study(folder: Path) -> Study:
    """A study that is published before its data has no lock of its items. The first run makes it."""
    manifest, protocol = open_protocol(folder)
    require_inputs(manifest, folder)
    if not (folder / ITEMS_LOCK).exists():
        items, locked = pin_items(manifest, Inputs(folder))
        say(f"The items had no lock, so they are locked as they are now: {write_lock(folder, locked).sha256}")
        return Study(manifest, protocol, items, locked, folder)
    locked = _read_lock(ItemsLock, folder / ITEMS_LOCK)
    items, found = pin_items(manifest, Inputs(folder, locked.files))
    if gone := sorted(locked.files.keys() - found.files.keys()):
        raise PinError(f"These files were locked, but are no longer there: {listed(gone, 20)}\n{RELOCK}")
    if found.items != locked.items:
        raise PinError(
            f"The items of {folder} are not the locked ones.\n"
            f"  expected {locked.items}\n  found    {found.items}\n{RELOCK}"
        )
    return Study(manifest, protocol, items, locked, folder)
