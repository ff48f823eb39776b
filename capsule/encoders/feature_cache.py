"""Batches already computed, found by their inputs' content and by everything else that could change them."""

import hashlib
import json
import platform
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from capsule.device import Device
from capsule.encoders.batches import MICRO_BATCH_SIZE, Batch, content
from capsule.encoders.cache import cache_folder, staging
from capsule.encoders.feature import Feature, Outcome
from capsule.encoders.recipe import Modality, Recipe
from capsule.errors import SetupError
from capsule.parallel import allowed_threads
from capsule.storage import key_of
from capsule.terminal import say

# Raise it with any change to our own code that alters a vector, a note or a problem. Until then,
# tests/encoders/test_cache_key.py fails.
COMPUTATION_VERSION: dict[Modality, int] = {"image": 1, "text": 1}
PICTURE_LIBRARIES = ("torch", "pillow", "pillow-heif", "av")
LIBRARIES_OF_LOADER = {
    "timm": ("timm", *PICTURE_LIBRARIES),
    "timm-checkpoint": ("timm", *PICTURE_LIBRARIES),
    "transformers": ("transformers", *PICTURE_LIBRARIES),
    "sentence-transformers": ("sentence-transformers", "transformers", "tokenizers", "torch"),
    "word-vectors": ("gensim", "regex"),
    "elmo": ("torch", "h5py", "regex"),
}
SUFFIX = ".safetensors"
# What a damaged file raises: TypeError is for a type that NumPy lacks, or a header without metadata.
DAMAGE = (SafetensorError, KeyError, TypeError, ValueError)


def _recipe_key(recipe: Recipe) -> str:
    """Of the files, only their names and bytes count: a model may move."""
    settings = recipe.model_dump(mode="json") | {"files": {file.name: file.sha256 for file in recipe.files}}
    return key_of(settings, COMPUTATION_VERSION[recipe.modality])[:32]


def is_batch_independent(recipe: Recipe, device: Device, micro_batch_size: int) -> bool:
    """A CPU takes each picture singly, on one thread. So its vector is the same in any batch of any run."""
    return recipe.modality == "image" and device == "cpu" and micro_batch_size == 1


def cached_contents(recipe: Recipe, batches: Sequence[Batch]) -> list[set[str]]:
    """Which of their members the cache holds, for each device, thread count and set of libraries in it."""
    contents = {batch.key: set(map(content, batch.members)) for batch in batches}
    wanted: set[str] = set().union(*contents.values())
    return [
        (wanted & _index(folder).keys()).union(*(contents.get(path.stem, ()) for path in folder.iterdir()))
        for folder in cache_folder().glob(f"features/{_recipe_key(recipe)}-*/")
    ]


def _index(folder: Path) -> dict[str, str]:
    """By content, a batch that holds each batch-independent feature. `_read` checks it before any use."""
    index: dict[str, str] = {}
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        with suppress(OSError, *DAMAGE), safe_open(path, "numpy") as file:
            index |= dict.fromkeys(file.metadata()["members"].split(), path.stem)
    return index


def _checksum(path: Path, vectors: np.ndarray, metadata: dict[str, str]) -> str:
    """safetensors has none. This covers the file's place too, so that one batch cannot pass for another."""
    numbers = hashlib.sha256(vectors.data).hexdigest()
    return key_of(path.parts[-2:], vectors.dtype.str, vectors.shape, numbers, metadata)


class FeatureCache:
    """One safetensors file for each batch. It appears by a rename, so two runs at once need no lock.

    The tensor `vectors` has a row for each member that has a feature. The metadata holds `members` (their
    contents, if batch-independent), `remarks` (for each, whether it has a row, and its note or problem) and
    `checksum`.
    """

    def __init__(self, recipe: Recipe, device: Device, micro_batch_size: int | None = None) -> None:
        versions = {name: version(name) for name in ("numpy", *LIBRARIES_OF_LOADER[recipe.loader])}
        size = micro_batch_size or MICRO_BATCH_SIZE[recipe.modality, device]
        self.batch_independent = is_batch_independent(recipe, device, size)
        threads = allowed_threads() if device == "cpu" and not self.batch_independent else None
        environment = key_of(versions, device, threads, size, platform.machine())[:32]
        self.folder = cache_folder() / "features" / f"{_recipe_key(recipe)}-{environment}"

    def get(self, batch: Batch) -> Sequence[Outcome | None]:
        """For each member its feature, why it can have none, or None if it has yet to be encoded."""
        if own := self._read(batch.key):
            return own[1]
        contents = list(map(content, batch.members))
        found: dict[str, Outcome | None] = dict.fromkeys(contents)
        for key in {self._holders[member] for member in contents if member in self._holders}:
            for member, outcome in zip(*self._read(key) or ([], []), strict=True):
                if member in found:  # A copy lets the rest of that file go.
                    found[member] = deepcopy(outcome)
        return list(found.values())

    @cached_property
    def _holders(self) -> dict[str, str]:
        return _index(self.folder) if self.batch_independent else {}

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}{SUFFIX}"

    def _read(self, key: str) -> tuple[list[str], list[Outcome]] | None:
        path = self._path(key)
        try:
            # safetensors calls any file that it cannot open missing, so Python opens it first.
            with path.open("rb"), safe_open(path, "numpy") as file:
                vectors, metadata = file.get_tensor("vectors"), dict(file.metadata())
            if metadata.pop("checksum") != _checksum(path, vectors, metadata):
                raise ValueError("the checksum differs")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise SetupError(
                f"Cannot read the cached features {path}: {error.strerror or error}. "
                "Check its permissions, or delete it."
            ) from error
        except DAMAGE:
            say(f"The cached batch {path} is damaged, so it is being computed again.")
            with suppress(OSError):
                path.unlink()
            return None
        rows, remarks = iter(vectors), json.loads(metadata["remarks"])
        outcomes = [Feature(next(rows), text) if has_row else text for has_row, text in remarks]
        return metadata["members"].split(), outcomes

    def put(self, batch: Batch, outcomes: Sequence[Outcome]) -> None:
        path = self._path(batch.key)
        vectors = np.array([found.vector for found in outcomes if isinstance(found, Feature)], np.float32)
        remarks = [(False, found) if isinstance(found, str) else (True, found.note) for found in outcomes]
        members = " ".join(map(content, batch.members)) if self.batch_independent else ""
        metadata = {"members": members, "remarks": json.dumps(remarks)}
        data = save({"vectors": vectors}, metadata | {"checksum": _checksum(path, vectors, metadata)})
        with staging("features") as staged:
            # Not `save_file`, whose files only their owner can read.
            (staged / path.name).write_bytes(data)
            self.folder.mkdir(exist_ok=True)
            (staged / path.name).replace(path)

    def __contains__(self, key: str) -> bool:
        return self._path(key).is_file()
