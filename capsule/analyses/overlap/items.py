"""The items of an `overlap` study: its ids, its files' hashes and its arrays."""

import os
import re
from collections.abc import Collection, Iterable
from itertools import filterfalse
from pathlib import Path
from typing import Any

from capsule.analyses.overlap.manifest import OverlapManifest, OverlapSettings
from capsule.analyses.overlap.maths.spelling import lookalikes
from capsule.data.files.embeddings import read_embeddings
from capsule.data.files.ids import read_ids, read_mapping
from capsule.errors import InputError, listed
from capsule.pins import RELOCK
from capsule.study import items as generic
from capsule.study.inputs import Inputs, locate
from capsule.study.items import Items
from capsule.study.manifest import SIDES, ItemSource, recorded_name
from capsule.study.privacy import hide_folders
from capsule.terminal import say

MOST_FILES = 500_000  # So that their pins fit in a record's lock.
EXACT = "pass --exact (manifest: exact = true)"


def gather(manifest: OverlapManifest, inputs: Inputs) -> Items:
    settings = manifest.overlap
    if manifest.items != ItemSource() or any(view.features is None for *_, view in manifest.views()):
        raise InputError("An overlap takes no [items], and its views are files: x.NAME = { features = ... }.")
    if not (settings.sources or settings.folders or manifest.x):
        raise InputError("Give sources and splits, two folders, or a view of features on each side.")
    items = Items({side: {"id": []} for side in SIDES}, {})
    if settings.sources:
        items.tables |= _join_tables(settings, inputs)
    for side, name, view in manifest.views():
        file = str(view.features)
        table = read_embeddings(inputs.read(recorded_name(file, f"{side}.{name}"), file), file, view.key)
        items.columns[side]["id"], items.supplied[side, name] = table.names(), table.values
        _require_lines(items.ids(side), f"the id in {file}")
    hide_folders([items.ids(side) for side in SIDES])
    if settings.folders:
        items.tables["files"] = _hashes(settings.folders, inputs)
    return items


def preview(manifest: OverlapManifest, folder: Path) -> tuple[list[str], list[str]]:
    if not manifest.overlap.sources:
        return generic.preview(manifest, folder)
    tables = _join_tables(manifest.overlap, Inputs(folder))
    lists = {"x": tables["sources"]} | {f"split {name}": ids for name, ids in tables["splits"].items()}
    return [f"{name}: {len(ids):,} rows from {len(set(ids)):,} sources" for name, ids in lists.items()], []


def _require_lines(texts: Iterable[str], what: str) -> None:
    if broken := next(filter(re.compile("[\r\n\ud800-\udfff]").search, texts), None):
        raise InputError(f"Rename {what} {broken!r}: the lists need one line of UTF-8 for each.")


def _join_tables(settings: OverlapSettings, inputs: Inputs) -> dict[str, Any]:
    files = settings.id_files()

    def content(role: str) -> bytes:
        return inputs.read(recorded_name(files[role].file, role), files[role].file)

    def ids(role: str) -> list[str]:
        return read_ids(content(role), files[role].file, files[role].columns, exact=settings.exact)

    sources, splits = ids("sources"), {name: ids(f"splits.{name}") for name in settings.splits}
    distinct = dict.fromkeys(sources)
    keys: list[str] = []
    targets, leading = [list(distinct)], files["sources"].file
    if link := settings.mapping:
        mapping = read_mapping(content("mapping"), link.file, distinct, link.columns, exact=settings.exact)
        _compare_spelling(distinct, leading, mapping, link.file, exact=settings.exact)
        if not (keys := [source for source in distinct if source in mapping]):
            raise InputError(
                f"No source ({listed(sources)}) is among the ids that {link.file} maps "
                f"({listed(list(mapping))}). Name the right columns, as in {link.file}:FROM,TO."
            )
        targets, leading = [mapping[key] for key in keys], link.file
    reached = dict.fromkeys(target for found in targets for target in found)
    for name, split in splits.items():
        _compare_spelling(reached, leading, split, settings.splits[name].file, exact=settings.exact)
    hide_folders([sources, *splits.values(), keys, *targets])
    tables = {"sources": sources, "splits": splits}
    return tables | ({"mapping": dict(zip(keys, targets, strict=True))} if link else {})


def _compare_spelling(
    ours: Collection[str], our_file: str, theirs: Collection[str], their_file: str, *, exact: bool
) -> None:
    if not (alike := lookalikes(ours, theirs)):
        return
    one, other = next(iter(alike.items()))
    found = (
        f"Ids of {our_file} that {their_file} has only in another spelling, which is no match: "
        f"{len(alike):,}, such as {one!r} and {other!r}."
    )
    if not exact and len(alike) > len(set(theirs).intersection(ours)):
        raise InputError(
            f"{found} Spell them alike or give a mapping; if they are different things, {EXACT}."
        )
    say(found)


def _hashes(folders: list[str], inputs: Inputs) -> dict[str, dict[str, str]]:
    roots = [locate(folder, inputs.folder) for folder in folders]
    inner, outer = sorted((root.resolve() for root in roots), reverse=True)
    if inner.is_relative_to(outer):
        raise InputError(
            f"{inner} is within {outer}, so its files would match themselves. Give separate folders."
        )
    files = {
        side: _checked(inputs.files_in(folder, f"folder:{side}/"), root)
        for side, folder, root in zip(SIDES, folders, roots, strict=True)
    }
    paths = {f"folder:{side}/{name}": path for side in SIDES for name, path in files[side].items()}
    if len(paths) > MOST_FILES:
        raise InputError(
            f"The folders hold {len(paths):,} files; the limit is {MOST_FILES:,}. Take a part at a time."
        )
    # Nothing reads these files later, so locked pins must be checked here.
    locked = inputs.all_pinned(paths)
    if inputs.locked is not None:
        for name, found in Inputs(inputs.folder).all_pinned(paths).items():
            locked[name].pin.require(found.pin, str(found.path), RELOCK)
    return {
        side: {name: locked[f"folder:{side}/{name}"].pin.sha256 for name in files[side]} for side in SIDES
    }


def _checked(found: dict[str, Path], root: Path) -> dict[str, Path]:
    files = dict(sorted(found.items()))
    if not files:
        raise InputError(f"{root} holds no files. Name a folder that has some; hidden files do not count.")
    _require_lines(files, f"the file in {root}")
    if odd := next(filterfalse(os.path.isfile, files.values()), None):
        raise InputError(f"{odd} is not a plain file that can be read. Restore it, or move it away.")
    return files
