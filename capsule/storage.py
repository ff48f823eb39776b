"""Naming files, and writing them so that a reader never sees half of one."""

import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from capsule.errors import SetupError

RECORDS = Path("features")
PARTIAL = ".partial-"
SECONDS_UNTIL_ABANDONED = 3600


def expanded(path: str | Path) -> Path:
    """With `~` spelt out. In a container, CAPSULE_HOME says where the caller's home is."""
    parts = Path(path).parts
    if parts[:1] == ("~",) and (home := os.environ.get("CAPSULE_HOME")):
        return Path(home, *parts[1:])
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on an unknown user.


def fresh_path(study: str) -> Path:
    """For a record that was given no folder."""
    return RECORDS / study / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


def json_bytes(value: Any) -> bytes:
    """The one spelling of a value, since these bytes are hashed."""
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The entries of nested objects, under dotted keys."""
    if isinstance(value, dict):
        for key, entry in value.items():
            yield from flattened(entry, f"{path}.{key}" if path else key)
    else:
        yield path, value


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def spreadsheet_text(text: str) -> str:
    """A CSV cell that a spreadsheet shows rather than runs."""
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not text[1:].isdecimal()
    return f"'{text}" if is_formula else text


def partial_name(path: Path) -> Path:
    # Not `tempfile`, whose files only their owner can read: replay runs as another user.
    return path.with_name(f"{PARTIAL}{uuid.uuid4().hex}")


@cache
def remove_abandoned(folder: Path, prefix: str) -> None:
    """Remove what killed runs left half written. A live writer touches its file far more often."""
    for path in folder.glob(f"{prefix}*"):
        with suppress(OSError):
            touched = max(part.lstat().st_mtime for part in (path, *path.rglob("*")))
            if time.time() - touched > SECONDS_UNTIL_ABANDONED:
                (shutil.rmtree if path.is_dir() else os.unlink)(path)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"Cannot write to {path}: {error.strerror or error}. "
            "Check the path, its permissions and the free space."
        ) from error


def write_atomically(path: Path, data: bytes) -> None:
    partial = partial_name(path)
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
