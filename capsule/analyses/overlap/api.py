"""`capsule.overlap`."""

import re
from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from capsule.api import Given, Location, Result, Rows
from capsule.api.result import the_one
from capsule.data.files.embeddings import split_key
from capsule.errors import InputError

LISTS = "lists/"


class OverlapResult(Result):
    """An `overlap` record. `cells` has its counts."""

    def listed(self, name: str) -> list[str]:
        """The entries of one of the record's lists.

        Parameters
        ----------
        name : str
            Such as "near-x" for the rows of x that have a near-duplicate, or "exclude-SPLIT".

        Returns
        -------
        list of str
        """
        files = [path for path in self.record.hashes if path.startswith(LISTS) and path.endswith(".txt")]
        name = the_one([Path(path).stem for path in files], name, "list")
        return self.record.read(f"{LISTS}{name}.txt").decode().split("\n")[:-1]


def overlap(
    sources: Location | None = None,
    splits: Location | Sequence[Location] = (),
    *,
    mapping: Location | None = None,
    folders: tuple[Location, Location] | None = None,
    features: tuple[Rows, Rows] | None = None,
    threshold: float | None = None,
    exact: bool = False,
    out: Location | None = None,
) -> OverlapResult:
    """Find the sources, files and features that two collections share.

    Parameters
    ----------
    sources : path, optional
        A file with the source id of each row of x. "FILE:COLUMN" picks a column.
    splits : path or sequence of paths
        Files with the ids of each split of y.
    mapping : path, optional
        From source ids to the splits' ids. "FILE:FROM,TO" picks the columns.
    folders : pair of paths, optional
        Find identical files in these.
    features : pair of array-likes of shape (rows, columns), or of paths, optional
        Find near-duplicates among one encoder's embeddings.
    threshold : float, default=0.95
        The least cosine of a near-duplicate, up to 0.9999.
    exact : bool, default=False
        Accept ids that look misspelt as they stand.
    out : path, optional
        The record's folder. Without it, the record is removed along with the result, unless you `save` it.

    Returns
    -------
    OverlapResult
    """
    for name, pair in (("folders", folders), ("features", features)):
        if pair is not None and not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise InputError(f"{name} must be a pair: one for x, and one for y.")
    if not isinstance(sources, str | PathLike | None):
        raise InputError("sources must be the path of a file of ids. Write them to one, a line for each.")
    if not (sources or folders or features):
        raise InputError("Give two or more lists of ids, or --folders X Y, or --features X Y.")
    if threshold is not None and not features:
        raise InputError("--threshold is for near-duplicates, so it needs --features X Y.")
    splits = [splits] if isinstance(splits, str | PathLike) else splits
    settings = {
        "sources": sources and _id_file(sources),
        "splits": _named([_id_file(split) for split in splits]),
        "mapping": mapping and _id_file(mapping),
        "folders": [Given.path(folder) for folder in folders or ()],
        "exact": exact,
        "threshold": threshold,
    }
    with Given() as given:
        manifest = {"analysis": "overlap", "paired": False, "overlap": settings}
        return given.run(manifest | (given.sides(*features) if features else {}), out)


def _id_file(argument: Location) -> dict[str, Any]:
    file, key = split_key(fspath(argument))
    if Path(Given.path(file)).is_dir():
        raise InputError(f"{argument} is a folder, not a list of ids. To compare folders, use --folders X Y.")
    return {"file": Given.path(file), "columns": key.split(",") if key else []}


def _named(splits: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each split under the name of its file and column, spelt so that it can be part of a file name."""
    named = {}
    for split in splits:
        words = [Path(split["file"].removesuffix(".gz")).stem, *split["columns"]]
        name = stem = re.sub("[^a-z0-9]+", "-", "-".join(words).lower())[:56].strip("-") or "split"
        copy = 1
        while name in named:
            name = f"{stem}-{(copy := copy + 1)}"
        named[name] = split
    return named


RESULT = OverlapResult
