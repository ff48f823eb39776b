"""Where a model that is not built in lives, a folder or a hub repository, and the pinning of its files."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_url

from capsule.encoders.cache import cached_path, is_cached, store_copy
from capsule.encoders.download import HUB, SECONDS_OF_SILENCE, download
from capsule.encoders.fetch import is_url
from capsule.encoders.recipe import ModelFile
from capsule.errors import InputError, PinError, SetupError

WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def pin_file(name: str, source: str, study_folder: Path, sha256: str | None = None) -> ModelFile:
    """Put the file at `source`, a URL or a path, into the cache. It must have `sha256`, if that is given."""
    expected = ModelFile(name=name, source=source, sha256=sha256) if sha256 else None
    path = study_folder / source
    pin = download(source, expected) if is_url(source) else store_copy(path, str(path), expected)
    return ModelFile(name=name, source=source, sha256=pin.sha256, size=pin.size)


@contextmanager
def _looking_up(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # huggingface_hub's errors, and those of its HTTP client, share no base.
        raise SetupError(
            f"Cannot look up {subject} on the Hugging Face hub. Check the name, revision and network; "
            f"a folder's path starts with ./ or ../\n{error}"
        ) from error


class Repository:
    """Remembers each file that is asked for, as `pinned`."""

    def __init__(self, location: str, revision: str | None, study_folder: Path) -> None:
        self.location, self.study_folder = location, study_folder
        self.pinned: dict[str, ModelFile] = {}
        self.commit: str | None = None
        folder = study_folder / location
        if not (location.startswith(".") or folder.exists()):
            with _looking_up(location):
                info = HfApi().model_info(location, revision=revision, timeout=SECONDS_OF_SILENCE)
            self.commit, self.names = info.sha, {file.rfilename for file in info.siblings or ()}
        elif not folder.is_dir():
            raise InputError(f"{folder} is not a folder. A model is a folder with its config and weights.")
        elif revision:
            raise InputError(f"{location} is a folder, so it has no revision. Leave out `revision`.")
        else:
            self.names = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}

    @property
    def files(self) -> tuple[ModelFile, ...]:
        return tuple(file for _, file in sorted(self.pinned.items()))

    def pin(self, name: str) -> ModelFile:
        if name not in self.names:
            raise InputError(
                f"{self.location} has no {name}. "
                "Check that it is a whole model, of the kind that its entry names."
            )
        if name not in self.pinned:
            local = str(PurePosixPath(self.location, name))
            self.pinned[name] = (
                self._pin_hub(name) if self.commit else pin_file(name, local, self.study_folder)
            )
        return self.pinned[name]

    def pin_weights(self, subfolder: str = "") -> bool:
        """The first kind that is there, with its shards. False if there is none."""
        for name in self.present(WEIGHT_FILES, subfolder)[:1]:
            self.pin(name)
            for shard in self.settings(name)["weight_map"].values() if name.endswith(".json") else ():
                self.pin(str(PurePosixPath(subfolder, shard)))
            return True
        return False

    def present(self, names: Iterable[str], subfolder: str = "") -> list[str]:
        return [path for name in names if (path := str(PurePosixPath(subfolder, name))) in self.names]

    def settings(self, name: str) -> Any:
        file = self.pin(name)
        if self.commit and not is_cached(file):
            download(file.source, file)
        try:
            return json.loads(cached_path(file.sha256).read_bytes())
        except ValueError as error:
            raise InputError(
                f"{name} of {self.location} is not JSON: {error}. Get a fresh copy of the model."
            ) from error

    def _pin_hub(self, name: str) -> ModelFile:
        """The hub states a large file's SHA-256, and a small one's Git hash."""
        url = f"{HUB}{self.location}/resolve/{self.commit}/{quote(name)}"
        with _looking_up(url):
            at_endpoint = hf_hub_url(self.location, name, revision=self.commit)
            metadata = get_hf_file_metadata(at_endpoint, timeout=SECONDS_OF_SILENCE)
        stated = metadata.etag or ""
        if re.fullmatch("[0-9a-f]{64}", stated):
            return ModelFile(name=name, source=url, sha256=stated, size=metadata.size)
        file = pin_file(name, url, self.study_folder)
        data = cached_path(file.sha256).read_bytes()
        found = hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
        if re.fullmatch("[0-9a-f]{40}", stated) and found != stated:
            raise PinError(
                f"{url} is not the file that the hub lists: expected Git hash {stated}, found {found}. "
                "Try again, and check HF_ENDPOINT."
            )
        return file
