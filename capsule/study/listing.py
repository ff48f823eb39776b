"""All the things that a study could use, from whichever layout its manifest names."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from capsule.encoders.recipe import modality_of
from capsule.errors import listed
from capsule.study.album import Album
from capsule.study.inputs import PACKAGE_PREFIX, Inputs, locate
from capsule.study.labels import Thing, from_names
from capsule.study.manifest import Manifest, recorded_name
from capsule.study.regions import from_regions
from capsule.terminal import say


class Listing(NamedTuple):
    things: dict[str, Thing]
    path: Callable[[str], Path]  # Where a picture of that name lies, or should.


def read_listing(manifest: Manifest, inputs: Inputs) -> Listing:
    source = manifest.items
    if source.coco:
        from capsule.study.published import from_coco

        things = from_coco(source, inputs, official=not manifest.stand_in)
        return Listing(things, locate(source.coco.folder, inputs.folder).joinpath)
    if not source.pictures:
        return Listing(_things(manifest, inputs, None), Path)
    # These layouts name their pictures, so they can say which are still to come.
    awaited = manifest.tagged or bool(source.collection or source.video_info)
    # Beside a data set's videos may lie millions of frames that were extracted from them.
    album = inputs.album(source.pictures, may_be_absent=awaited, only_videos=bool(source.video_info))
    return Listing(_things(manifest, inputs, album), lambda name: album.paths.get(name, album.root / name))


def _things(manifest: Manifest, inputs: Inputs, album: Album | None) -> dict[str, Thing]:
    source = manifest.items
    own_pictures = not (source.video_info or str(source.pictures).startswith(PACKAGE_PREFIX))
    if album and own_pictures:
        table = Path(source.table or "").name
        if others := [name for name in album.other_files if name != table]:
            say(f"Not pictures that can be read, so left out: {listed(others)}")
    if source.table is None:
        return from_names(album) if album else {}
    from capsule.study import collection, label_table, published, tagged_table

    data = inputs.read(recorded_name(source.table, "table"), source.table)
    if source.layout == "epic-kitchens":
        return published.from_epic_kitchens(data, source, inputs, album)
    if album and source.layout == "visual-genome":
        return from_regions(data, source.table, album)
    if album and source.collection:
        things = collection.from_sheet(data, source.table, album, source.collection)
    elif manifest.tagged:
        worded = any(view.encoder and modality_of(view.encoder) == "text" for *_, view in manifest.views())
        things = tagged_table.from_table(data, source.table, album, source.text_column, needs_texts=worded)
    else:
        things = label_table.from_table(
            data, source.table, album, source.text_column, skip_absent=source.skip_absent
        )
    if album and own_pictures:
        used = {shot.file for thing in things.values() for shot in thing.pictures}
        if unused := [name for name in album.paths if name not in used]:
            say(f"Not in {source.table}, so left out: {listed(unused)}")
    return things
