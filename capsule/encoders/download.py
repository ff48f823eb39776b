"""One URL into the cache: through huggingface_hub for a file on the hub, and through pooch for any other.

The libraries only transfer. Neither holds a file to a pin's size, and the hub's does not check its hash.
"""

import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import huggingface_hub
import pooch
from huggingface_hub.errors import OfflineModeIsEnabled

from capsule.encoders.cache import staging, store, store_copy
from capsule.encoders.recipe import ModelFile
from capsule.errors import PinError, SetupError
from capsule.pins import Pin
from capsule.terminal import console, say

HUB = "https://huggingface.co/"
HUB_FILE = re.compile(re.escape(HUB) + r"(?:(dataset|space)s/)?(.+?)/resolve/([^/]+)/([^?#]+)")
SECONDS_BEFORE_RETRY = (1, 4)
STATUSES_WORTH_A_RETRY = {408, 429, 500, 502, 503, 504}
SECONDS_TO_CONNECT = 15
SECONDS_OF_SILENCE = 60


class _TransientError(SetupError):
    """A failure that another attempt may not meet."""


def download(url: str, expected: ModelFile | None = None) -> Pin:
    """Start again if the connection fails or the bytes are not the `expected` ones."""
    for seconds in SECONDS_BEFORE_RETRY:
        try:
            return _attempt(url, expected)
        except (PinError, _TransientError):
            say(f"The download of {url} failed; trying again.")
            time.sleep(seconds)
    return _attempt(url, expected)


def _attempt(url: str, expected: ModelFile | None) -> Pin:
    with staging() as folder:
        try:
            path = _from_hub(url, folder) if HUB_FILE.match(url) else _from_web(url, folder, expected)
        except Exception as error:  # The two libraries' errors share no base.
            if isinstance(error, PinError) or getattr(error, "errno", None):
                raise  # An error with a number is the disk's, which `staging` reports.
            raise _explained(url, error) from error
        # Another machine's cache holds an archive's member, under the member's hash.
        if not (expected and expected.archive_sha256) or url.endswith(expected.sha256):
            return store(path, url, expected)
        archive = ModelFile(name=Path(expected.source).name, source=url, sha256=expected.archive_sha256)
        archive.require(Pin.of_file(path), url)
        return store_copy(path, url, expected)


def _explained(url: str, error: BaseException) -> SetupError:
    if isinstance(error, ValueError):  # A forced download wraps the real failure in one.
        error = error.__cause__ or error
    status = getattr(getattr(error, "response", None), "status_code", None)
    final = status not in (None, *STATUSES_WORTH_A_RETRY) or isinstance(error, OfflineModeIsEnabled)
    return (SetupError if final else _TransientError)(f"Cannot download {url}: {error}")


def _from_hub(url: str, folder: Path) -> Path:
    """Forced, so that the library's own cache, whose bytes nothing has checked, plays no part."""
    kind, repository, revision, name = HUB_FILE.findall(url)[0]
    path = huggingface_hub.hf_hub_download(
        repository,
        unquote(name),
        repo_type=kind or "model",
        revision=unquote(revision),
        local_dir=folder,
        force_download=True,
    )
    return Path(path)


def _from_web(url: str, folder: Path, expected: ModelFile | None) -> Path:
    def refuse_page(response: Any, **_: Any) -> None:
        """With no hash to go by, a network's sign-in page would be pinned."""
        if response.status_code == 200 and response.headers.get("Content-Type", "").startswith("text/html"):
            raise PinError(f"{url} gave a web page, not a model's file.")

    pooch.HTTPDownloader(
        progressbar=console.is_terminal,
        chunk_size=1 << 20,
        timeout=(SECONDS_TO_CONNECT, SECONDS_OF_SILENCE),
        hooks={"response": [] if expected else [refuse_page]},
    )(url, folder / "download", None)
    return folder / "download"
