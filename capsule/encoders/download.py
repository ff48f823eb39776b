"""All use of the network: bytes from a URL, with progress and retries, and two questions to the hub."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import requests
from huggingface_hub import HfApi, constants, get_hf_file_metadata, get_token

from capsule.encoders.cache import CHUNK_BYTES
from capsule.errors import PinError, SetupError
from capsule.terminal import progress, say

HUB = "https://huggingface.co/"
SECONDS_BEFORE_RETRY = (1, 4)
STATUSES_WORTH_A_RETRY = {408, 429, 500, 502, 503, 504}
SECONDS_TO_CONNECT = 15
SECONDS_OF_SILENCE = 60

Result = TypeVar("Result")


def _at_endpoint(url: str) -> str:
    return f"{constants.ENDPOINT}/{url.removeprefix(HUB)}"


@contextmanager
def _asking_about(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # huggingface_hub's errors, and those of its HTTP client, share no base.
        raise SetupError(
            f"Cannot look up {subject} on the Hugging Face hub. Check the name, revision and network; "
            f"a folder's path starts with ./ or ../\n{error}"
        ) from error


def hub_listing(repository: str, revision: str | None) -> tuple[str | None, set[str]]:
    """The commit that `revision` stands for today, and the names of its files."""
    with _asking_about(repository):
        info = HfApi(constants.ENDPOINT).model_info(repository, revision=revision, timeout=SECONDS_OF_SILENCE)
    return info.sha, {file.rfilename for file in info.siblings or ()}


def hub_file(url: str) -> tuple[str, int | None]:
    """The hash and size that the hub states for a file."""
    with _asking_about(url):
        metadata = get_hf_file_metadata(_at_endpoint(url), timeout=SECONDS_OF_SILENCE)
    return metadata.etag or "", metadata.size


def _chunks(url: str, pinned: bool) -> Iterator[bytes]:
    headers = {}
    if url.startswith(HUB):
        # The user's hub endpoint and token apply to the hub alone; requests drops the token on a redirect.
        url, token = _at_endpoint(url), get_token()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
    timeout = (SECONDS_TO_CONNECT, float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", SECONDS_OF_SILENCE)))
    with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
        response.raise_for_status()
        if not pinned and response.headers.get("Content-Type", "").startswith("text/html"):
            raise PinError(f"{url} gave a web page, not a model's file.")
        name, size = url.rpartition("/")[2], int(response.headers.get("Content-Length", 0))
        if size > CHUNK_BYTES:
            say(f"Downloading {url} ({size / 1e6:,.0f} MB)")
        # A pin reports a short download better, with the size and hash expected and found.
        response.raw.enforce_content_length = not pinned
        with progress(name, size) as advance:
            for chunk in response.iter_content(CHUNK_BYTES):
                advance(len(chunk))
                yield chunk


def download(url: str, consume: Callable[[Iterator[bytes]], Result], *, pinned: bool = True) -> Result:
    """Hand the body to `consume`. Start again if the connection fails or `consume` rejects the bytes."""
    waits = list(SECONDS_BEFORE_RETRY)
    while True:
        try:
            return consume(_chunks(url, pinned))
        except PinError:
            if not waits:
                raise
        except requests.RequestException as error:
            final = error.response is not None and error.response.status_code not in STATUSES_WORTH_A_RETRY
            if final or not waits:
                raise SetupError(f"Cannot download {url}: {error}") from error
        say(f"The download of {url} failed; trying again.")
        time.sleep(waits.pop(0))
