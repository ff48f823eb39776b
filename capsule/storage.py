"""Writing files so that a reader never sees half of one."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from capsule.errors import SetupError


def json_bytes(value: Any) -> bytes:
    """The one spelling of a value, since these bytes are hashed."""
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def partial_name(path: Path) -> Path:
    # Not `tempfile`, whose files only their owner can read: replay runs as another user.
    return path.with_name(f".partial-{uuid.uuid4().hex}")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"Cannot write to {path}: {error.strerror}.") from error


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
