"""Pictures to features: one decode serves all encoders, on threads that work ahead of the models."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from capsule.device import Device
from capsule.encoders.batches import MICRO_BATCH_SIZE, Batch
from capsule.encoders.decode import Decoded, decode_each, reader, resize_and_crop
from capsule.encoders.feature import Feature, Outcome
from capsule.encoders.feature_cache import is_batch_independent
from capsule.encoders.picture import Picture
from capsule.encoders.prefetch import THREADS, prefetch_map
from capsule.encoders.recipe import ImageRecipe, Preprocessing
from capsule.errors import InputError, PinError
from capsule.parallel import allowed_threads
from capsule.pins import PinnedFile
from capsule.terminal import progress

MOST_KEPT_BYTES = 200_000_000

Crops = tuple[dict[Preprocessing, np.ndarray], str]

# By content, the crops and note of stills that `check` had to decode in full.
_kept_crops: dict[str, Crops] = {}


def _crops(decoded: Decoded, preprocessings: Iterable[Preprocessing]) -> Crops:
    return {each: resize_and_crop(decoded.image, each) for each in preprocessings}, decoded.note


def check(
    recipes: Collection[ImageRecipe], pictures: Iterable[Picture], encoded: Collection[str]
) -> dict[Picture, str]:
    """Why each unreadable picture is so. Every file is hashed; the contents in `encoded` are not decoded."""
    preprocessings = {recipe.preprocessing for recipe in recipes}
    most_kept = MOST_KEPT_BYTES // max(1, sum(3 * preprocessing.crop**2 for preprocessing in preprocessings))
    by_file: dict[PinnedFile, list[Picture]] = defaultdict(list)
    for picture in dict.fromkeys(pictures):
        by_file[picture.file].append(picture)

    def check_file(file: PinnedFile) -> dict[Picture, str]:
        problems = {}
        untried = [picture for picture in by_file[file] if picture.content not in encoded]
        try:
            with reader(file, draft=True) as read:
                for picture in sorted(untried, key=_latest_first):
                    try:
                        decoded = read(picture.seconds)
                    except InputError as error:
                        problems[picture] = str(error)
                        continue
                    if picture.seconds is None and not decoded.is_draft and len(_kept_crops) < most_kept:
                        _kept_crops[picture.content] = _crops(decoded, preprocessings)
                    if picture.seconds is not None:
                        break  # The video reaches this far. Its other frames wait for the one pass.
        except (InputError, PinError) as error:
            return dict.fromkeys(by_file[file], str(error))
        return problems

    found: dict[Picture, str] = {}
    with progress("Checking pictures", len(by_file)) as advance:
        for problems in prefetch_map(check_file, by_file, 4 * THREADS):
            found |= problems
            advance(1)
    return found


def _latest_first(picture: Picture) -> float:
    return -picture.seconds if picture.seconds is not None and picture.seconds >= 0 else -np.inf


def compute(
    recipes: Mapping[str, ImageRecipe],
    wanted: list[tuple[Batch, list[str]]],
    device: Device,
    micro_batch_size: int | None,
) -> Iterator[tuple[str, Batch, list[Outcome]]]:
    """`wanted` names, for each batch, the encoders that have yet to see it."""
    from capsule.encoders import image_models
    from capsule.encoders.runtime import MicroBatcher

    size = micro_batch_size or MICRO_BATCH_SIZE["image", device]
    independent = all(is_batch_independent(recipe, device, size) for recipe in recipes.values())
    passes_at_once, threads = (allowed_threads(), 1) if independent else (1, None)
    models = {
        name: MicroBatcher(image_models.load(name, r, device), size, threads) for name, r in recipes.items()
    }

    def encode(names: list[str], micro_batch: list[Crops]) -> dict[str, list[Outcome]]:
        vectors = {n: models[n]([crops[recipes[n].preprocessing] for crops, _ in micro_batch]) for n in names}
        return {name: list(map(Feature, vectors[name], (note for _, note in micro_batch))) for name in names}

    pictures: list[Any] = [picture for batch, _ in wanted for picture in batch.members]
    preprocessings = {recipe.preprocessing for recipe in recipes.values()}
    stream: Any = _prepared(pictures, preprocessings, max(4 * size, 2 * THREADS))
    with closing(stream):
        for batch, names in wanted:
            count = len(batch.members)
            micro_batches = (
                list(islice(stream, min(size, count - start))) for start in range(0, count, size)
            )
            found = list(
                prefetch_map(partial(encode, names), micro_batches, 2 * passes_at_once, passes_at_once)
            )
            yield from ((name, batch, [one for by_name in found for one in by_name[name]]) for name in names)


def _prepared(pictures: list[Picture], preprocessings: set[Preprocessing], depth: int) -> Iterator[Crops]:
    """A picture comes twice if two encoders lack different micro_batches of its batch."""
    kept = {p.content: _kept_crops.pop(p.content) for p in pictures if p.content in _kept_crops}
    kept = {content: crops for content, crops in kept.items() if preprocessings <= crops[0].keys()}
    others = [picture for picture in pictures if picture.content not in kept]
    decoded = decode_each(others, lambda picture: _crops(picture, preprocessings), depth)
    for picture in pictures:
        yield kept[picture.content] if picture.content in kept else next(decoded)
