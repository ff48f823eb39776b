"""Batches already computed, found by their inputs' content and by everything else that could change them."""

import hashlib
import json
import platform
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capsule.device import Device
from capsule.encoders.batches import Batch, content
from capsule.encoders.cache import cache_folder, staging
from capsule.encoders.recipe import Recipe
from capsule.errors import SetupError
from capsule.parallel import allowed_threads
from capsule.storage import key_of
from capsule.terminal import say

PICTURE_LIBRARIES = ("torch", "pillow", "pillow-heif", "av")
LIBRARIES_OF_LOADER = {
    "timm": ("timm", *PICTURE_LIBRARIES),
    "timm-checkpoint": ("timm", *PICTURE_LIBRARIES),
    "transformers": ("transformers", *PICTURE_LIBRARIES),
    "sentence-transformers": ("sentence-transformers", "transformers", "tokenizers", "torch"),
    "word-vectors": ("gensim", "regex"),
    "elmo": ("torch", "h5py", "regex"),
}
CHECKSUM_BYTES = 32


class Feature(NamedTuple):
    """`note` is what the user must be told about this input, on a later run too."""

    vector: np.ndarray
    note: str = ""


@cache
def code_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("[!.]*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def _method_key(recipe: Recipe) -> str:
    method = recipe.model_dump(mode="json") | {"files": {file.name: file.sha256 for file in recipe.files}}
    return key_of(method, code_digest())[:32]


def goes_alone(recipe: Recipe, device: Device, batch_size: int | None) -> bool:
    """A CPU takes each picture alone, on one thread. So its vector is the same in any batch of any run."""
    return recipe.modality == "image" and device == "cpu" and batch_size is None


def cached_contents(recipe: Recipe, batches: Sequence[Batch]) -> list[set[str]]:
    """Which of their members the cache holds, for each device, thread count and set of libraries in it."""
    contents = {batch.key: set(map(content, batch.members)) for batch in batches}
    wanted: set[str] = set().union(*contents.values())
    return [
        (wanted & _index(folder).keys()).union(*(contents.get(path.name, ()) for path in folder.iterdir()))
        for folder in cache_folder().glob(f"features/{_method_key(recipe)}-*/")
    ]


def _index(folder: Path) -> dict[str, str]:
    """By content, a batch that holds each member that went alone. `_read` checks it before any use."""
    index: dict[str, str] = {}
    for path in sorted(folder.glob("[!.]*")):
        with suppress(OSError, UnicodeError), path.open("rb") as file:
            file.seek(CHECKSUM_BYTES)
            index |= dict.fromkeys(file.readline().decode().split(), path.name)
    return index


class FeatureCache:
    """One file for each batch: a checksum, a line of the members that went alone, a line of JSON with the
    notes and problems, and float32s.

    A file appears by a rename, so two runs at once need no lock.
    """

    def __init__(self, recipe: Recipe, device: Device, batch_size: int | None = None) -> None:
        versions = {name: version(name) for name in ("numpy", *LIBRARIES_OF_LOADER[recipe.loader])}
        self.alone = goes_alone(recipe, device, batch_size)
        threads = allowed_threads() if device == "cpu" and not self.alone else None
        setup = key_of(versions, device, threads, batch_size, platform.machine())[:32]
        self.folder = cache_folder() / "features" / f"{_method_key(recipe)}-{setup}"

    def get(self, batch: Batch) -> Sequence[Feature | str | None]:
        """For each member its feature, why it can have none, or None if it has yet to be encoded."""
        if own := self._read(batch.key):
            return own[1]
        contents = list(map(content, batch.members))
        found: dict[str, Feature | str | None] = dict.fromkeys(contents)
        for key in {self._holders[member] for member in contents if member in self._holders}:
            for member, outcome in zip(*self._read(key) or ([], []), strict=True):
                if member in found:  # A copy lets the rest of that file go.
                    found[member] = deepcopy(outcome)
        return list(found.values())

    @cached_property
    def _holders(self) -> dict[str, str]:
        return _index(self.folder) if self.alone else {}

    def _read(self, key: str) -> tuple[list[str], list[Feature | str]] | None:
        path = self.folder / key
        try:
            data = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise SetupError(
                f"Cannot read the cached features {path}: {error.strerror}. "
                "Check its permissions, or delete it."
            ) from error
        checksum, body = data[:CHECKSUM_BYTES], data[CHECKSUM_BYTES:]
        if checksum != self._checksum(key, body):
            say(f"The cached batch {path} is damaged, so it is being computed again.")
            with suppress(OSError):
                path.unlink()
            return None
        members, header, numbers = body.split(b"\n", 2)
        width, remarks = json.loads(header)
        vectors = iter(np.frombuffer(numbers, dtype="<f4").reshape(-1, width))
        outcomes = [Feature(next(vectors), text) if has_vector else text for has_vector, text in remarks]
        return members.decode().split(), outcomes

    def put(self, batch: Batch, outcomes: Sequence[Feature | str]) -> None:
        vectors = np.array([found.vector for found in outcomes if isinstance(found, Feature)], "<f4")
        remarks = [(False, found) if isinstance(found, str) else (True, found.note) for found in outcomes]
        members = " ".join(map(content, batch.members)) if self.alone else ""
        body = f"{members}\n{json.dumps([vectors.shape[-1] or 1, remarks])}\n".encode() + vectors.tobytes()
        with staging("features") as staged:
            (staged / batch.key).write_bytes(self._checksum(batch.key, body) + body)
            self.folder.mkdir(exist_ok=True)
            (staged / batch.key).replace(self.folder / batch.key)

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).is_file()

    def _checksum(self, key: str, body: bytes) -> bytes:
        """It covers the file's place too, so that one batch cannot pass for another."""
        return hashlib.sha256(f"{self.folder.name}/{key}".encode() + body).digest()
