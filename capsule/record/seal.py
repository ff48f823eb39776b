"""A record's folder: written once, atomically, and never over another."""

import os
import shutil
from collections.abc import Callable, Mapping
from itertools import filterfalse
from pathlib import Path

import numpy as np

from capsule.errors import InputError
from capsule.pins import Pin
from capsule.record.reading import FILE_PATH
from capsule.storage import writing_to
from capsule.study.items import Array

# A function is called only as its file is written, so that a record may be larger than memory.
Content = bytes | Array | Callable[[], bytes | Array]


def claim(out: Path) -> None:
    """Fail now, rather than after the work, if no record can go there."""
    with writing_to(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(
                f"{out} already exists, and a record is never overwritten. Choose another --out."
            )
        if out.resolve() == Path.cwd() or out.is_mount():
            raise InputError(f"A record is moved into place whole. Name a new folder inside {out}.")
        out.resolve().parent.mkdir(parents=True, exist_ok=True)


def seal(out: Path, files: Mapping[str, Content], scratch: Path, sums: bytes | None = None) -> None:
    """Write the files and their `SHA256SUMS` in `scratch`, and move them. A copy keeps its own `sums`."""
    out = out.resolve()
    partial = scratch / "record"
    for name in filterfalse(FILE_PATH.fullmatch, files):  # Some come from another's record.
        raise InputError(f"{name!r} cannot be the name of a file in a record.")
    try:
        with writing_to(out):
            lines = "".join(
                f"{_write(partial / name, files[name]).sha256}  {name}\n" for name in sorted(files)
            )
            _write(partial / "SHA256SUMS", sums or lines.encode())
            claim(out)  # Another run may have filled it meanwhile. If so, the rename would fail too.
            partial.rename(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write(path: Path, content: Content) -> Pin:
    if callable(content):
        content = content()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            np.save(file, np.asarray(content, content.dtype.newbyteorder("<"), order="C"), allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())
    return Pin.of_file(path)
