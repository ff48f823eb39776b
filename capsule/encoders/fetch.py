"""Fill the cache with the files that recipes pin: from the user's copies, mirrors or the source."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from capsule.encoders.cache import is_cached, store_copy
from capsule.encoders.recipe import ModelFile, Recipe
from capsule.errors import CapsuleError, InputError, PinError, SetupError, listed
from capsule.pins import RELOCK
from capsule.terminal import say

ADVICE = (
    "If you have them already, run `capsule fetch STUDY --copy PATH`. If a mirror has them, put its URL in "
    "CAPSULE_MIRRORS. Either is taken only when the hash agrees."
)


def is_url(source: str) -> bool:
    return source.startswith(("https://", "http://"))


def fetch(recipes: Iterable[Recipe], study_folder: Path | None, copies: Sequence[Path] = ()) -> None:
    """`copies` are files or folders that may hold the pinned files already.

    With no `study_folder`, as for the recipes of another's record, no path that a recipe gives is opened.
    """
    for copy in copies:
        if not copy.exists():
            raise InputError(
                f"There is no file or folder {copy} to copy a model from. Check the path after --copy."
            )
    missing = {file.sha256: file for recipe in recipes for file in recipe.files if not is_cached(file)}
    failures: list[CapsuleError] = []
    for file in missing.values():
        if any(_from_copy(file, copy) for copy in copies):
            continue
        if is_url(file.source):
            failures += _from_network(file)
        elif study_folder:
            _from_study(file, study_folder / file.source)
        else:
            raise InputError(
                f"The model file {file.source} (SHA-256 {file.sha256}) has no URL, and is not in "
                f"{listed([*map(str, copies)])}. Put it there."
            )
    if failures:
        kind = PinError if any(isinstance(failure, PinError) for failure in failures) else SetupError
        raise kind("\n".join(["Some model files could not be fetched.", *map(str, failures), ADVICE]))


def _from_copy(file: ModelFile, copy: Path) -> bool:
    names = {PurePosixPath(file.name).name, PurePosixPath(file.source).name, file.sha256}
    for path in filter(Path.is_file, sorted(copy.rglob("*")) if copy.is_dir() else [copy]):
        # A file that the user singles out may have been renamed, and some pins have no size.
        singled_out = path == copy and file.size is None
        if path.name in names or path.stat().st_size == file.size or singled_out:
            try:
                store_copy(path, str(path), file)
                return True
            except PinError as error:
                if path.name in names or path == copy:
                    say(f"Not using that copy: {error}")
    return False


def _from_study(file: ModelFile, path: Path) -> None:
    try:
        store_copy(path, str(path), file)
    except PinError as error:
        raise PinError(f"{error}\n{RELOCK}") from error


def _from_network(file: ModelFile) -> list[CapsuleError]:
    """Why each URL failed, or nothing if one had the file."""
    from capsule.encoders.download import download

    if file.size is None or file.size > 1e6:
        say(f"Fetching {file.source}" + (f" ({file.size / 1e6:,.0f} MB)" if file.size else ""))
    # A mirror may be another machine's cache, with files named by hash, or a plain folder of downloads.
    mirrored = [
        f"{mirror.rstrip('/')}/{name}"
        for mirror in os.environ.get("CAPSULE_MIRRORS", "").split()
        for name in (file.sha256, quote(PurePosixPath(file.source).name, safe="%"))
    ]
    failures: list[CapsuleError] = []
    for url in [*mirrored, file.source]:
        try:
            download(url, file)
            return []
        except CapsuleError as error:
            failures.append(error)
    return failures
