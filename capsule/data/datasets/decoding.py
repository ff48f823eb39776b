"""JSON decoded into only the fields that are needed, since some of these files are hundreds of megabytes."""

from codecs import BOM_UTF8
from typing import TypeVar

import msgspec

from capsule.data.files.source import reading, unpack
from capsule.errors import InputError

Layout = TypeVar("Layout")


def decode(data: bytes, name: str, layout: type[Layout], what: str) -> Layout:
    data, _ = unpack(data, name)
    if data.startswith(b"PK\x03\x04"):
        raise InputError(f"{name} is a zip archive. Unzip it, and give the JSON file that it holds.")
    with reading(name, what):
        return msgspec.json.decode(data.removeprefix(BOM_UTF8), type=layout)
