"""Options and output that the commands share."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capsule.device import Request

if TYPE_CHECKING:
    from capsule.api import Result

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A name under manifests/, or a folder.")]
RECORD_HELP = "A record or a deposit: a folder or a zip archive."
RecordArgument = Annotated[Path, typer.Argument(metavar="RECORD", help=RECORD_HELP)]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The record's folder. By default, a new one under features/."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
DeviceOption = Annotated[Request, typer.Option(help="auto takes a GPU if there is one; cuda demands one.")]
XFile = Annotated[
    str,
    typer.Argument(
        metavar="X",
        help="A row per item: .npy, .npz, .pt, .safetensors, .h5ad, .parquet or CSV. "
        "FILE:KEY picks one of several arrays.",
    ),
]
YFile = Annotated[
    str, typer.Argument(metavar="Y", help="The other side. Row i belongs to row i of X, or ids pair them.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Sets every random draw.")]
Unpaired = Annotated[bool, typer.Option("--unpaired", help="No true pairing is known, so nothing is scored.")]
ByRow = Annotated[bool, typer.Option("--by-row", help="Pair by row even though both files have ids.")]


def identity(result: Result) -> dict[str, Any]:
    return {"record": str(result.path), "digest": result.digest, "results_digest": result.results_digest}


def show_identity(result: Result) -> None:
    from capsule.terminal import printable

    path = result.path
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    print(printable(f"\nRecord: {shlex.quote(str(shown))}"))
    print(f"Digest: {result.digest}\nResults digest: {result.results_digest}")


def show(result: Result, *, as_json: bool, with_chronology: bool = False) -> None:
    """A run that has just ended. It exits with 1 if a cell failed."""
    from capsule import format_1
    from capsule.chronology.account import account
    from capsule.record.display import describe
    from capsule.record.reference import against_reference, find_reference
    from capsule.terminal import printable, say

    manifest, path = result.manifest, result.path
    if as_json:
        results = format_1.with_released_keys(manifest, result.results)
        marks = {"stand_in": manifest["stand_in"]} if "stand_in" in manifest else {}
        only_cell = results["cells"][0] if len(results["cells"]) == 1 else {}
        print(json.dumps({**marks, **only_cell, **results, **identity(result)}))
    else:
        reference = find_reference(manifest["name"])
        notes = (
            [against_reference(result.record, reference)]
            if reference and not reference.samefile(path)
            else []
        )
        print(describe(result.record, notes))
        if with_chronology:
            print(printable(f"\n{account(result.record).text()}"))
        show_identity(result)
    if result.verdict == "withheld":
        say("The finished cells are kept. A run for a new record in the same folder retries the rest.")
        raise typer.Exit(1)
