"""Visual Genome's `region_descriptions.json`: for each picture, boxes with a phrase each."""

import json
import math
from typing import Any

from capsule.data.files.source import unpack
from capsule.errors import InputError, listed
from capsule.study.album import Album
from capsule.study.labels import Shot, Thing
from capsule.terminal import say

LAYOUT = '[{"id": 1, "regions": [{"phrase": "...", "x": 0, "y": 0, "width": 9, "height": 9}]}]'


def from_regions(data: bytes, name: str, album: Album) -> dict[str, Thing]:
    """The file covers the whole data set, so the pictures in the album say which scenes are meant."""
    things: dict[str, Thing] = {}
    try:
        for scene in json.loads(unpack(data, name)[0]):
            identity = str(scene["id"] if "id" in scene else scene["image_id"])
            if len(found := album.candidates(identity)) > 1:
                raise InputError(
                    f"{name}: the picture of scene {identity} could be {listed(found)}. Keep one."
                )
            if found and (regions := [region for region in scene["regions"] if region["phrase"].strip()]):
                thing = things.setdefault(identity, Thing([Shot(found[0])]))
                thing.texts += [region["phrase"].strip() for region in regions]
                thing.boxes += map(_box, regions)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{name} is not in the layout of Visual Genome's regions ({error!r}). Expected {LAYOUT}"
        ) from None
    if not things:
        raise InputError(
            f"No scene of {name} has its picture, such as 1.jpg for id 1, in {album.root}. "
            "Check `pictures` under [items]."
        )
    say(f"{name}: {len(things):,} of the {len(album.paths):,} pictures have regions.")
    return things


def _box(region: dict[str, Any]) -> tuple[float, float, float, float]:
    left, top, width, height = (float(region[key]) for key in ("x", "y", "width", "height"))
    if not math.isfinite(left + top + width + height):
        raise ValueError("a box is not finite")
    return left, top, left + width, top + height
