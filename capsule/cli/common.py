"""Options and output that the commands share."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capsule.device import Request

if TYPE_CHECKING:
    from capsule.run.placement import Placement
    from capsule.study.lock import Study

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A name under manifests/, or a folder.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The record's folder. By default, a new one under features/."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
DeviceOption = Annotated[Request, typer.Option(help="auto takes a GPU if there is one; cuda demands one.")]


def _headline(cells: list[dict[str, Any]]) -> dict[str, Any]:
    """What scripts read at the top level: the only cell, or a map's means over its seeds."""
    if len(cells) == 1:
        return cells[0]
    if len({(cell["x"], cell["y"]) for cell in cells}) > 1 or not all("foscttm" in cell for cell in cells):
        return {}
    return {
        key: None if cells[0][key] is None else sum(cell[key] for cell in cells) / len(cells)
        for key in ("foscttm", "paired_foscttm")
    }


def run_and_print(
    study: Study, out: Path | None, device: Request, *, as_json: bool, placement: Placement | None = None
) -> None:
    from capsule import analyses
    from capsule.chronology.account import account
    from capsule.record.display import describe
    from capsule.record.reading import Record
    from capsule.record.reference import compare, find_reference
    from capsule.record.seal import fresh_path
    from capsule.run.pipeline import run
    from capsule.terminal import printable, say

    manifest = study.manifest
    analysis = analyses.of(manifest)
    reference = find_reference(manifest.name)
    try:
        record, digest, results = run(study, out or fresh_path(manifest.name), device, placement)
    except KeyboardInterrupt:
        say("Stopped. What was finished is kept, and the same command resumes.")
        raise
    if as_json:
        marks = {"stand_in": manifest.stand_in} if manifest.stand_in else {}
        places = {"record": str(record), "digest": digest}
        print(json.dumps({**marks, **_headline(results["cells"]), **results, **places}))
    else:
        notes = [compare(record, reference, analysis)] if reference else []
        shown = record.relative_to(Path.cwd()) if record.is_relative_to(Path.cwd()) else record
        print(describe(manifest.title, results, analysis, notes, manifest.stand_in))
        if study.folder:  # Two files have no chronology to speak of.
            print(printable(f"\n{account(Record(record)).text()}"))
        print(printable(f"\nRecord: {shlex.quote(str(shown))}\nDigest: {digest}"))
    if any(cell["status"] != "done" for cell in results["cells"]):
        say("The finished cells are kept. A run for a new record in the same folder retries the rest.")
        raise typer.Exit(1)
