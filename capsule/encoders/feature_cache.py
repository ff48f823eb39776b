"""Vectors already computed, found by the input's content and by everything else that could change them."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capsule.device import Device
from capsule.encoders.cache import cache_folder, cannot_write, partial_file
from capsule.encoders.recipe import Recipe
from capsule.errors import SetupError
from capsule.terminal import say

PICTURE_LIBRARIES = ("torch", "pillow", "pillow-heif", "av")
LIBRARIES_OF_LOADER = {
    "timm": ("timm", *PICTURE_LIBRARIES),
    "timm-checkpoint": ("timm", *PICTURE_LIBRARIES),
    "transformers": ("transformers", *PICTURE_LIBRARIES),
    "sentence-transformers": ("sentence-transformers", "transformers", "tokenizers", "torch"),
    "word-vectors": ("gensim",),
    "elmo": ("torch", "h5py"),
}
CHECKSUM_BYTES = 32


class Feature(NamedTuple):
    """`note` is what the user must be told about this input, on a later run too."""

    vector: np.ndarray
    note: str = ""


@cache
def code_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


class FeatureCache:
    """One small file for each vector: a checksum, the note, a zero byte, float32s.

    A file appears by a rename and never changes, so two runs at once need no lock.
    """

    def __init__(self, recipe: Recipe, device: Device) -> None:
        method = recipe.model_dump(mode="json")
        method["files"] = {file.name: file.sha256 for file in recipe.files}
        versions = {name: version(name) for name in ("numpy", *LIBRARIES_OF_LOADER[recipe.loader])}
        key = json.dumps([method, versions, code_digest(), device, platform.machine()], sort_keys=True)
        self.folder = cache_folder() / "features" / hashlib.sha256(key.encode()).hexdigest()

    def get(self, content: str) -> Feature | None:
        path = self._path(content)
        try:
            data = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise SetupError(f"Cannot read the cached feature {path}: {error.strerror}.") from error
        checksum, body = data[:CHECKSUM_BYTES], data[CHECKSUM_BYTES:]
        if checksum != self._checksum(path, body):
            say(f"The cached feature {path} is damaged, so it is being computed again.")
            return None
        note, _, numbers = body.partition(b"\0")
        return Feature(np.frombuffer(numbers, dtype="<f4"), json.loads(note))

    def put(self, content: str, feature: Feature) -> None:
        path = self._path(content)
        body = json.dumps(feature.note).encode() + b"\0" + feature.vector.astype("<f4").tobytes()
        with partial_file(self.folder) as partial:
            try:
                partial.write_bytes(self._checksum(path, body) + body)
                partial.replace(path)
            except OSError as error:
                raise cannot_write(self.folder, error) from error

    def __contains__(self, content: str) -> bool:
        return self._path(content).exists()

    def _path(self, content: str) -> Path:
        return self.folder / hashlib.sha256(content.encode()).hexdigest()

    def _checksum(self, path: Path, body: bytes) -> bytes:
        """It covers the file's place too, so that one vector cannot pass for another."""
        return hashlib.sha256(f"{self.folder.name}/{path.name}".encode() + body).digest()
