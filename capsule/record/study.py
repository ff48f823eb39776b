"""The study that a record describes, ready to run again. Nothing in the record is trusted."""

import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from capsule import registry
from capsule.encoders.catalog import resolve
from capsule.encoders.fetch import fetch
from capsule.errors import InputError, listed
from capsule.pins import Pin
from capsule.record.reading import Record
from capsule.storage import flattened
from capsule.strict import validated
from capsule.study.found_inputs import FoundInputs
from capsule.study.items import Items
from capsule.study.lock import PROTOCOL_LOCK, ItemsLock, ProtocolLock, Study, manifest_pin, pin_items
from capsule.study.manifest import ITEMS_LOCK, SIDES, ItemSource, Manifest, parse_manifest
from capsule.study.plan import models_to_fetch
from capsule.terminal import say

THUMBNAIL = re.compile(r"thumbnails/[xy]/\d+\.jpg")


class RecordedStudy:
    """With a `first_seed`, it has as many seeds as the record, from that one on."""

    def __init__(self, record: Record, first_seed: int | None = None) -> None:
        self._record = record
        for path in record.hashes:
            deque(record.chunks(path), maxlen=0)
        protocol = validated(ProtocolLock, record.json(PROTOCOL_LOCK), f"{record.location}: {PROTOCOL_LOCK}")
        self._lock = validated(ItemsLock, record.json(ITEMS_LOCK), f"{record.location}: {ITEMS_LOCK}")
        for path, pin in (("manifest.json", protocol.manifest), ("items.json", self._lock.items)):
            if Pin.of_bytes(record.read(path)) != pin:
                raise record.damaged(f"{path} is not the one that its lock pins")
        self.manifest = manifest = self._manifest(first_seed)
        if protocol.encoders.keys() != manifest.encoded_views():
            raise record.damaged(f"{PROTOCOL_LOCK} does not list the manifest's encoders")
        self._protocol = ProtocolLock(manifest=manifest_pin(manifest), encoders=protocol.encoders)

    def _manifest(self, first_seed: int | None) -> Manifest:
        """It passes every check that a `study.toml` does, and would be recorded just so."""
        record, recorded = self._record, dict(self._record.manifest)
        if first_seed is not None:
            recorded["seeds"] = list(range(first_seed, first_seed + len(recorded["seeds"])))
        analysis, has_pictures = recorded["analysis"], any("pictures" in record.items[side] for side in SIDES)
        spelt = recorded | {
            "items": ItemSource.unrecorded(recorded["items"], has_pictures=has_pictures),
            analysis: registry.module(analysis, "manifest").MANIFEST.unrecorded_settings(recorded[analysis]),
        }
        manifest = parse_manifest(spelt, f"{record.location}: manifest.json")
        theirs, ours = dict(flattened(recorded)), dict(flattened(manifest.as_recorded()))
        if other := [key for key in theirs | ours if theirs.get(key) != ours.get(key)]:
            raise InputError(
                f"{record.location} has settings that this capsule would not write, so it cannot run them: "
                f"{listed(other)}."
            )
        return manifest

    def stored(self) -> Study:
        """With the record's own items and features."""
        record, manifest = self._record, self.manifest
        for side in SIDES:
            ids = record.ids(side)
            whole = all(isinstance(own, list) and len(own) == len(ids) for own in record.items[side].values())
            if not whole or len({name for name in ids if isinstance(name, str)}) < len(ids):
                raise record.damaged(f"the items of {side} are not columns with distinct ids")
        arrays = {(side, name): record.view(side, name) for side, name, _ in manifest.views()}
        for side, name, view in manifest.views():
            if view.distances and len(set(arrays[side, name].shape)) > 1:
                raise record.damaged(f"the distances of {side}/{name} are not square")
        items = Items(
            {side: record.items[side] for side in SIDES}, arrays, tables=record.items.get("tables", {})
        )
        lock = ItemsLock(items=Pin.of_bytes(items.document()), files=self._lock.files)
        shared = filter(THUMBNAIL.fullmatch, record.hashes) if manifest.items.thumbnails else ()
        return Study(
            manifest, self._protocol, items, lock, thumbnails={path: record.read(path) for path in shared}
        )

    def rebuilt(self, folders: Sequence[Path]) -> Study:
        """From the pinned files, wherever they lie in these folders. It fetches the models that it lacks."""
        items, lock = pin_items(self.manifest, FoundInputs(folders, self._lock.files))
        if recipes := self._protocol.encoders:
            say("\n  ".join(["The record's models, unless --inputs has copies:", *models_to_fetch(recipes)]))
            fetch(recipes.values(), None, folders)
        return Study(self.manifest, self._protocol, items, lock)

    def misnamed_encoders(self) -> list[str]:
        """The views that name a built-in encoder, but whose lock pins other files than the catalog's."""
        named = {f"{side}/{name}": view.encoder for side, name, view in self.manifest.views()}
        return [
            view
            for view, recipe in self._protocol.encoders.items()
            if isinstance(name := named[view], str) and recipe.files != resolve(name, Path()).files
        ]
