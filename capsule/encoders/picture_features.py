"""Pictures to features: each is decoded once for all encoders, on threads that work ahead of the models."""

import os
import tempfile
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np

from capsule.device import Device
from capsule.encoders.cache import cache_folder, cannot_write
from capsule.encoders.decode import decode, reader, square
from capsule.encoders.feature_cache import Feature, FeatureCache
from capsule.encoders.picture import Picture
from capsule.encoders.recipe import ImageRecipe, Preprocessing
from capsule.errors import InputError, PinError
from capsule.pins import PinnedFile
from capsule.terminal import progress

BATCH_SIZE = {"cpu": 8, "cuda": 64}
# Each thread holds one full-size picture.
THREADS = min(8, os.cpu_count() or 1)

Job = TypeVar("Job")
Result = TypeVar("Result")


class Spool:
    """Squares that `check` has had to decode in full, kept on disk for `compute`.

    The file has no name, so it goes when the process does, however that ends.
    """

    def __init__(self) -> None:
        self.folder = cache_folder() / "features"
        self.places: dict[tuple[str, Preprocessing], tuple[int, str]] = {}
        self.lock = threading.Lock()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
        except OSError as error:
            raise cannot_write(self.folder, error) from error

    def put(self, picture: Picture, rule: Preprocessing, pixels: np.ndarray, note: str) -> None:
        with self.lock:
            try:
                offset = self.file.seek(0, os.SEEK_END)
                self.file.write(pixels.tobytes())
                self.file.flush()
            except OSError as error:
                raise cannot_write(self.folder, error) from error
            self.places[picture.content, rule] = offset, note

    def take(self, picture: Picture, rule: Preprocessing) -> tuple[np.ndarray, str] | None:
        with self.lock:
            if (picture.content, rule) not in self.places:
                return None
            offset, note = self.places.pop((picture.content, rule))
            self.file.seek(offset)
            data = self.file.read(rule.crop * rule.crop * 3)
            if not self.places:
                self.file.truncate(0)
        return np.frombuffer(data, np.uint8).reshape(rule.crop, rule.crop, 3), note


_spool = cache(Spool)


def ahead(work: Callable[[Job], Result], jobs: Iterable[Job], depth: int) -> Iterator[Result]:
    """`map` on threads, with at most `depth` results waiting, so that memory stays bounded."""
    pool = ThreadPoolExecutor(THREADS)
    waiting: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            waiting.append(pool.submit(work, job))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def check(recipes: Collection[ImageRecipe], pictures: Iterable[Picture]) -> dict[Picture, str]:
    """Why each unreadable picture is so. Every file is hashed; one with cached features is not decoded."""
    caches = [
        (recipe.preprocessing, FeatureCache(recipe, "cpu"), FeatureCache(recipe, "cuda"))
        for recipe in recipes
    ]
    spool = _spool()
    by_file: dict[PinnedFile, list[Picture]] = defaultdict(list)
    for picture in dict.fromkeys(pictures):
        by_file[picture.file].append(picture)

    def check_file(file: PinnedFile) -> dict[Picture, str]:
        problems = {}
        try:
            with reader(file, draft=True) as read:
                for picture in by_file[file]:
                    content = picture.content
                    rules = {rule for rule, cpu, cuda in caches if content not in cpu and content not in cuda}
                    if caches and not rules:
                        continue
                    try:
                        image, note, is_draft = read(picture.seconds)
                    except InputError as error:
                        problems[picture] = str(error)
                        continue
                    for rule in () if is_draft else rules:
                        spool.put(picture, rule, square(image, rule), note)
        except (InputError, PinError) as error:
            return dict.fromkeys(by_file[file], str(error))
        return problems

    found: dict[Picture, str] = {}
    with progress("Checking pictures", len(by_file)) as advance:
        for problems in ahead(check_file, by_file, 4 * THREADS):
            found |= problems
            advance(1)
    return found


def compute(
    recipes: Mapping[str, ImageRecipe],
    wanted: Mapping[Picture, list[str]],
    device: Device,
    batch_size: int | None,
) -> Iterator[tuple[str, Picture, Feature]]:
    """`wanted` names, for each picture, the encoders that have yet to see it."""
    from capsule.encoders import image_models
    from capsule.encoders.runtime import Batched

    size, spool = batch_size or BATCH_SIZE[device], _spool()
    models = {
        name: Batched(image_models.load(name, recipe, device), size) for name, recipe in recipes.items()
    }
    queues: dict[str, list[tuple[Picture, np.ndarray, str]]] = {name: [] for name in recipes}

    def prepare(picture: Picture) -> tuple[Picture, dict[Preprocessing, tuple[np.ndarray, str]]]:
        rules = {recipes[name].preprocessing for name in wanted[picture]}
        squares = {rule: kept for rule in rules if (kept := spool.take(picture, rule))}
        if missing := rules - squares.keys():
            image, note, _ = decode(picture)
            squares |= {rule: (square(image, rule), note) for rule in missing}
        return picture, squares

    def flush(name: str) -> Iterator[tuple[str, Picture, Feature]]:
        queue, queues[name] = queues[name], []
        vectors = models[name]([pixels for _, pixels, _ in queue])
        for (picture, _, note), vector in zip(queue, vectors, strict=True):
            yield name, picture, Feature(vector, note)

    for picture, squares in ahead(prepare, wanted, max(4 * size, 2 * THREADS)):
        for name in wanted[picture]:
            queues[name].append((picture, *squares[recipes[name].preprocessing]))
            if len(queues[name]) == size:
                yield from flush(name)
    for name in recipes:
        yield from flush(name)
