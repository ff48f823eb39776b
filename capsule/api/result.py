"""A record, as objects and data frames."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from numpy.typing import NDArray

from capsule import registry
from capsule.errors import InputError, listed
from capsule.record import display
from capsule.record.reading import Record
from capsule.record.seal import Content, claim, seal
from capsule.storage import PARTIAL, expanded, write_atomically, writing_to
from capsule.study.manifest import SIDES, Json, Side

if TYPE_CHECKING:
    import polars

Location: TypeAlias = str | PathLike[str]


class Result:
    """A record, opened. `str(result)` is its table and verdict, as the commands print them.

    Each file is held to its hash as it is read. Only `replay verify` recomputes the numbers.

    Attributes
    ----------
    path : Path
        The record's folder or archive. It is temporary if the run was given no `out`: see `save`.
    digest : str
        What a paper cites.
    manifest, results : dict
        The study's settings and every reported number, in today's format whatever the record's.
    """

    def __init__(self, record: Record) -> None:
        self.record, self.path, self.digest = record, record.location, record.digest
        self.manifest: Json = record.manifest
        self.results: Json = record.results
        self._temporary = False

    @property
    def verdict(self) -> str:
        """In a word or two, such as "recovered" or "both work". It is "withheld" if a cell failed."""
        return self.results["summary"]["verdict"]

    @property
    def cells(self) -> polars.DataFrame:
        """A row for each cell, with a column for each of its single values.

        `to_pandas()` converts it, if pyarrow is installed.
        """
        return frame(self.record.flat_cells())

    def ids(self, side: Side) -> list[str]:
        """The id of each row of the side "x" or "y"."""
        return self.record.items[checked_side(side)]["id"]

    def features(self, side: Side, view: str | None = None) -> NDArray[Any]:
        """A view's stored array.

        Parameters
        ----------
        side : {"x", "y"}
        view : str, optional
            Its name. It is needed only if the side has several.

        Returns
        -------
        ndarray of shape (rows, columns)
            In the order of `ids(side)`.
        """
        name = the_one(list(self.manifest[checked_side(side)]), view, "view")
        return self.record.array(f"features/{side}/{name}.npy")

    def cell(self, name: str | None = None) -> Json:
        """A finished cell of `results`. Its `name` is needed only if there are several."""
        cells = {cell["name"]: cell for cell in self.record.finished_cells}
        return cells[the_one(list(cells), name, "finished cell")]

    def save(self, out: Location) -> Self:
        """Copy the record, which keeps its digest.

        Parameters
        ----------
        out : path
            A new or empty folder.

        Returns
        -------
        Result
            The copy.
        """
        self.record.keep_out(out := expanded(Path(out)), "out")
        files = {name: partial(self.record.read, name) for name in self.record.hashes}
        return type(self)(_copy(files, self.record.sums, out))

    def report(self, out: Location) -> Path:
        """Write the record as one HTML page.

        Parameters
        ----------
        out : path
            Its name, which ends in ".html".

        Returns
        -------
        Path
        """
        from capsule.report import page, saving

        path = saving.page_path(self.record, expanded(Path(out)))
        write_atomically(path, page(self.record).encode())
        return path

    def __reduce__(self) -> tuple[Any, ...]:
        """A temporary record travels whole: its folder goes with the process that made it, as in joblib."""
        if not self._temporary:
            return load, (self.path.absolute(),)
        return _unpickled, ({name: self.record.read(name) for name in self.record.hashes}, self.record.sums)

    def __str__(self) -> str:
        with self.record.expecting_form():
            return display.describe(self.record)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict}, digest {self.digest[:12]}>"


def load(record: Location) -> Result:
    """Open a record or a deposit.

    Parameters
    ----------
    record : path
        A folder or a zip archive, of this release's format or an earlier one's.

    Returns
    -------
    MatchResult, AlignResult or OverlapResult
    """
    opened = Record(expanded(Path(record)))
    return registry.module(opened.manifest["analysis"], "api").RESULT(opened)


def temporary(write: Callable[[Path], Result]) -> Result:
    """The result that `write` makes in a folder which lasts as long as that result does."""
    folder = TemporaryDirectory(prefix="capsule-")
    try:
        result = write(Path(folder.name, "record"))
    except BaseException:
        folder.cleanup()
        raise
    result._temporary = True
    weakref.finalize(result.record, folder.cleanup)
    return result


def _copy(files: Mapping[str, Content], sums: bytes, out: Path) -> Record:
    claim(out)
    with writing_to(out), TemporaryDirectory(prefix=PARTIAL, dir=out.resolve().parent) as scratch:
        seal(out, files, Path(scratch), sums)
    return Record(out)


def _unpickled(files: dict[str, bytes], sums: bytes) -> Result:
    return temporary(lambda folder: load(_copy(files, sums, folder).location))


def frame(rows: list[Json], columns: Sequence[str] = ()) -> polars.DataFrame:
    """With no rows it still has the `columns`, so that it can be filtered like any other."""
    import polars

    return polars.DataFrame(rows, infer_schema_length=None) if rows else polars.DataFrame(schema=[*columns])


def checked_side(side: Side) -> Side:
    if side not in SIDES:
        raise InputError(f"side must be 'x' or 'y', not {side!r}.")
    return side


def the_one(names: list[str], wanted: str | None, kind: str) -> str:
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted not in names:
        problem = f"There is no {kind} {wanted!r}" if wanted is not None else f"Name the {kind}"
        raise InputError(f"{problem}. The record has: {listed(names) or 'none'}.")
    return str(wanted)
