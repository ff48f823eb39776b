"""Running a study: one that has a folder, or one that is made on the spot from arrays or files."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from capsule import device as devices
from capsule.api.result import Location, Result, load, temporary
from capsule.data.arguments import integer, matrix
from capsule.data.files.embeddings import split_key
from capsule.run.placement import Placement
from capsule.storage import expanded, fresh_path, writing_to
from capsule.strict import plain
from capsule.study.lock import Study, open_study, pin_study
from capsule.study.manifest import Json, find_study, parse_manifest

Rows: TypeAlias = ArrayLike | Location


def run_study(
    study: Location,
    *,
    out: Location | None = None,
    device: devices.Request = "auto",
    on: str = "here",
    threads: int | None = None,
    slurm: Sequence[str] = (),
) -> Result:
    """Run a locked study, or resume it. Missing model files are fetched first.

    Parameters
    ----------
    study : path or str
        Its folder, or a name under `manifests/`.
    out : path, optional
        The record's folder. By default a new one under `features/<study>/`, where a stopped run resumes.
    device : {"auto", "cpu", "cuda"}, default="auto"
    on, threads, slurm
        Where the cells run, as the options of `capsule run`.

    Returns
    -------
    MatchResult, AlignResult or OverlapResult
    """
    threads = None if threads is None else integer(threads, "threads", 1)
    placement = Placement.parse(on, threads, [slurm] if isinstance(slurm, str) else slurm)
    opened = open_study(find_study(fspath(study)))
    return _run(opened, fresh_path(opened.manifest.name) if out is None else out, device, placement)


def _run(study: Study, out: Location, device: devices.Request, placement: Placement | None = None) -> Result:
    from capsule.run.pipeline import run  # It refuses Windows, where a record can still be read and applied.

    devices.check(device)
    run(study, expanded(Path(out)), device, placement)
    return load(out)


class Given:
    """The inputs of a study that has no folder. Arrays become files, and are pinned like any other."""

    def __enter__(self) -> Self:
        self._folder = TemporaryDirectory(prefix="capsule-")
        self.lengths: dict[str, int] = {}  # Of the arrays that were saved, by name.
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    @staticmethod
    def path(location: Location) -> str:
        """Absolute, so that the record keeps only the file's own name."""
        return str(expanded(Path(location)).absolute())

    def saved(self, array: NDArray[Any], name: str) -> str:
        """The file has no suffix, so that a message about it names the argument."""
        with writing_to(path := Path(self._folder.name, name)), path.open("wb") as file:
            np.save(file, array, allow_pickle=False)
        self.lengths[name] = len(array)
        return name

    def sides(self, X: Rows, Y: Rows, *, by_row: bool = False, kind: str = "features") -> Json:
        """The manifest's views. Each is an array, a file, or `FILE:KEY`."""
        manifest: Json = {"items": {"pair_by": "row" if by_row else "id"}}
        for side, rows in (("x", X), ("y", Y)):
            if isinstance(rows, str | PathLike):
                file, key = split_key(fspath(rows))
                manifest[side] = {side: {kind: self.path(file), "key": key}}
            else:
                manifest[side] = {side: {kind: self.saved(matrix(rows, side.upper()), side.upper())}}
        return manifest

    def run(self, manifest: Json, out: Location | None, device: devices.Request = "auto") -> Any:
        """With no `out`, the record lasts as long as the result does."""
        data = plain({"name": manifest["analysis"], **manifest})
        study = pin_study(parse_manifest(data, "The options"), Path(self._folder.name))
        if out is not None:
            return _run(study, out, device)
        return temporary(lambda folder: _run(study, folder, device))
