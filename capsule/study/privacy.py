"""Keeping this machine's paths out of what goes into a record."""

import re

from capsule.terminal import say

# Two folders deep, since some vocabularies have ids such as /m/01g317.
ABSOLUTE_PATH = re.compile(r"((?:[A-Za-z]:|~|file://|[/\\]+[^/\\]+)[/\\].*[/\\])([^/\\]+)")


def hide_folders(sides: list[list[str]]) -> None:
    """Ids that are absolute paths keep the file's name, and a number for its folder. Equal ids stay equal."""
    numbers: dict[str, int] = {}
    for ids in sides:
        for row, name in enumerate(ids):
            if path := ABSOLUTE_PATH.fullmatch(name):
                ids[row] = f"folder-{numbers.setdefault(path[1], len(numbers) + 1)}/{path[2]}"
    if numbers:
        say("Some ids are paths. The record keeps their file names, and numbers their folders.")
