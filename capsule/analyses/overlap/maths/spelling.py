"""Ids that differ only in spelling. A join misses them, and so would call a leak disjoint."""

import re
from collections.abc import Iterable

EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}(#\d+|\s+\d+)?$")  # Also with a caption's or a class's number.
NUMBER = re.compile(r"(?:coco_[a-z]+\d{4}_)?0*(\d+)(?:\.0+)?")


def _loosely(id: str) -> str:
    if id.isdecimal():
        return id.lstrip("0") or "0"
    stem = EXTENSION.sub("", id.casefold().replace("\\", "/").rpartition("/")[2]) or id
    return number[1] if (number := NUMBER.fullmatch(stem)) else stem


def lookalikes(ours: Iterable[str], theirs: Iterable[str]) -> dict[str, str]:
    """Each of `ours` that `theirs` lacks, but has with another case, folder, extension or padding."""
    known = dict.fromkeys(theirs)
    spelt = {_loosely(id): id for id in known}
    return {id: other for id in ours if id not in known and (other := spelt.get(_loosely(id)))}
