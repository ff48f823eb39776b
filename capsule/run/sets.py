"""Views with `sets`: an encoder's vectors for a scene's segments or descriptions, pooled into one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from capsule.data.scenes import pooling, segments
from capsule.device import Device
from capsule.draws import words
from capsule.encoders.decode import decode
from capsule.encoders.extract import extract
from capsule.encoders.recipe import PATCH_GRID, Recipe
from capsule.errors import InputError
from capsule.solvers.arrays import Matrix
from capsule.study.items import Array, Items
from capsule.study.scene_settings import Sets

PICTURES_AT_ONCE = 512  # Each one's patches take about a megabyte.


def encode_sets(views: Mapping[str, tuple[Recipe, Sets]], items: Items, device: Device) -> dict[str, Array]:
    """Views that share an encoder share its pass over the items."""
    of_recipe: dict[str, list[str]] = defaultdict(list)
    for view, (recipe, _) in views.items():
        of_recipe[recipe.model_dump_json()].append(view)
    arrays = {}
    for names in of_recipe.values():
        recipe, settings = views[names[0]][0], {name: views[name][1] for name in names}
        if recipe.modality == "text":
            members = dict.fromkeys(names, _descriptions(names[0], recipe, items, device))
        else:
            members = _segments(settings, recipe, items, device)
        for name, sets in settings.items():
            arrays[name] = pooling.pool(members[name], sets.width, sets.discriminant).astype(np.float32)
    return arrays


def _descriptions(view: str, recipe: Recipe, items: Items, device: Device) -> list[Matrix]:
    distinct = {text: [text] for texts in items.texts.values() for text in texts}
    vectors = dict(zip(distinct, extract({view: recipe}, distinct, device)[view], strict=True))
    return [np.array([vectors[text] for text in texts], dtype=np.float64) for texts in items.texts.values()]


def _segments(
    views: Mapping[str, Sets], recipe: Recipe, items: Items, device: Device
) -> dict[str, list[Matrix]]:
    members: dict[str, list[Matrix]] = {view: [] for view in views}
    for batch in _patches(next(iter(views)), recipe, items, device):
        with threadpool_limits(1):  # The problems are tiny, and k-means must not vary with the threads.
            for item, index, flat in batch:
                grid = flat.astype(np.float64).reshape(PATCH_GRID, PATCH_GRID, -1)
                for view, sets in views.items():
                    if sets.segments:
                        seed = int(words(sets.seed, "scenes/segments", 0, 1)[0]) % 2**32
                        found = segments.spectral(grid, sets.segments, seed)
                    else:
                        found = segments.boxed(grid, _boxes(items, item))
                    if index:
                        found = np.concatenate([members[view].pop(), found])
                    members[view].append(found)
    return members


def _patches(
    view: str, recipe: Recipe, items: Items, device: Device
) -> Iterator[list[tuple[str, int, Array]]]:
    """Batches of an item, which of its pictures, and that picture's patches."""
    places = ((item, index) for item, pictures in items.pictures.items() for index in range(len(pictures)))
    while batch := list(islice(places, PICTURES_AT_ONCE)):
        pictures = {f"{item} ({index + 1})": [items.pictures[item][index]] for item, index in batch}
        rows = extract({view: recipe}, pictures, device)[view]
        yield [(item, index, row) for (item, index), row in zip(batch, rows, strict=True)]


def _boxes(items: Items, item: str) -> list[segments.Box]:
    """Visual Genome has boxes that reach past the picture, and some with no area."""
    width, height = decode(items.pictures[item][0]).image.size
    shares = np.clip(np.array(items.boxes[item]) / [width, height, width, height], 0, 1)
    if not (inside := [(*box,) for box in shares if (box[2:] > box[:2]).all()]):
        raise InputError(
            f"Item {item!r} has no box within its picture of {width} x {height} pixels. "
            "Check that the picture has its original size, or remove it."
        )
    return inside
