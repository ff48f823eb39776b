"""Locked wheels for an image build that cannot reach a package index itself."""

from __future__ import annotations

import platform
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from host import venv
from host.shell import run, say

# The address is a build argument, so a port that changed would defeat Docker's layer cache.
PREFERRED_PORT = 28417
IMAGE_PYTHON = {"python_version": "3.11", "python_full_version": "3.11.2"}
IMAGE_GLIBC_MINOR = 36


def for_image(lock: str) -> str:
    """The lock's requirements whose markers hold in the image, whatever the host's Python is."""
    from packaging.markers import Marker

    kept = []
    for line in lock.replace("\\\n", "").splitlines():
        parts = re.fullmatch(r"(\S+)\s*(?:;(.*?))?(--hash.*)", line)
        if parts and (not parts[2] or Marker(parts[2]).evaluate(IMAGE_PYTHON)):
            kept.append(f"{parts[1]} {parts[3]}")
    return "\n".join(kept)


def _download(lock: str, folder: Path) -> None:
    policies = ["2014", "2010", "1", *(f"_2_{minor}" for minor in range(IMAGE_GLIBC_MINOR, 4, -1))]
    platforms = [f"--platform=manylinux{policy}_{platform.machine()}" for policy in policies]
    with tempfile.NamedTemporaryFile("w") as wanted:
        wanted.write(for_image(venv.lock_file(lock).read_text()))
        wanted.flush()
        pinned = ["--only-binary=:all:", "--require-hashes", "--no-deps", "-r", wanted.name]
        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "--python-version=3.11",
            *platforms,
            *pinned,
            "-d",
            folder,
        )


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """The build's own output is enough."""


@contextmanager
def served(lock: str) -> Iterator[str]:
    """Yield a loopback address that lists the lock's wheels. Copying them in would double the image."""
    folder = venv.FOLDER / "wheels"
    stamp = folder / f"{lock}-{venv.fingerprint(lock)}"
    if not stamp.exists():
        venv.install("installer")
        say(f"Downloading the wheels of requirements/{lock}.txt")
        run(venv.PYTHON, "-m", "dev.wheels", lock, folder)
        stamp.touch()
    handler = partial(_Handler, directory=str(folder))
    try:
        server = ThreadingHTTPServer(("127.0.0.1", PREFERRED_PORT), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


if __name__ == "__main__":  # Run by .venv's Python, which has `packaging`.
    _download(sys.argv[1], Path(sys.argv[2]))
