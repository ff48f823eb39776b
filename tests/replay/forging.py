"""Edit a record, then make its hashes fit again, so that only the deeper checks can catch the edit."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

LOCKS = {"protocol.lock.json": "manifest", "items.lock.json": "items"}


def pin(content: bytes) -> dict:
    return {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}


def copy_record(record: Path, destination: Path) -> Path:
    """A copy that can be written to, even if the record cannot."""
    shutil.copytree(record, destination)
    for path in [destination, *destination.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    return destination


def write_sums(record: Path) -> None:
    files = sorted(path for path in record.rglob("*") if path.is_file() and path != record / "SHA256SUMS")
    lines = [f"{pin(path.read_bytes())['sha256']}  {path.relative_to(record).as_posix()}\n" for path in files]
    (record / "SHA256SUMS").write_bytes("".join(lines).encode())


def reseal(record: Path) -> None:
    """Recompute the locks' pins of the manifest and the items, and then SHA256SUMS."""
    for lock, key in LOCKS.items():
        with edit_json(record / lock) as value:
            value[key] = pin((record / f"{key}.json").read_bytes())
    write_sums(record)


@contextmanager
def edit_json(path: Path) -> Iterator:
    value = json.loads(path.read_bytes())
    yield value
    path.write_text(json.dumps(value))


@contextmanager
def edit_array(path: Path) -> Iterator[np.ndarray]:
    array = np.load(path)
    yield array
    np.save(path, array)


def places(value, trail=()) -> Iterator[tuple]:
    """The trail of keys and indices to everything inside a JSON value, and what is there."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*trail, key), value[key]
            yield from places(value[key], (*trail, key))


def replaced(value, trail: tuple, replacement):
    """A copy of a JSON value with one place changed."""
    if not trail:
        return replacement
    copy = value.copy()
    copy[trail[0]] = replaced(value[trail[0]], trail[1:], replacement)
    return copy


def single_changes(value, step: float = 1e-9) -> Iterator[tuple[tuple, object]]:
    """For each number, text, boolean and null in a JSON value: its trail, and a copy with it a little off."""
    for trail, old in places(value):
        if isinstance(old, bool):
            yield trail, replaced(value, trail, not old)
        elif isinstance(old, int | float):
            change = 1 if isinstance(old, int) else step * max(1, abs(old))
            yield trail, replaced(value, trail, old + change)
            yield trail, replaced(value, trail, old - change)
        elif isinstance(old, str):
            yield trail, replaced(value, trail, old + "x")
        elif old is None:
            yield trail, replaced(value, trail, 0)
