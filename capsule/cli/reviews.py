"""Commands that test a record against its rerun, or against another record."""

import json
from pathlib import Path
from typing import Annotated

import typer

import capsule
from capsule.cli.common import RECORD_HELP, AsJson, DeviceOption, RecordArgument, identity, show_identity


def rerun(
    record: RecordArgument,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=2**63 - 1, metavar="S", help="Replace the seeds by as many from S on."),
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="Make the features again from the pinned files in it. Repeat for more."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the new record here. By default it is not kept.")
    ] = None,
    device: DeviceOption = "cpu",
    as_json: AsJson = False,
) -> None:
    """Solve a record again, and test its verdict. Exits with 1 if that is not confirmed."""
    found = capsule.rerun(record, seed=seed, inputs=inputs or (), out=out, device=device)
    if as_json:
        told = found.as_json() | identity(found.result)
        if not out:
            told["record"] = told["comparison"]["records"][1]["record"] = None
        print(json.dumps(told))
    else:
        print(found)
        if out:
            show_identity(found.result)
        else:
            print(f"\nResults digest: {found.result.results_digest}\n--out DIR keeps the new record.")
    if found.objections:
        raise typer.Exit(1)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help=RECORD_HELP)],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another, of any study.")],
    as_json: AsJson = False,
) -> None:
    """Put two records side by side. It shows settings, features, figures and verdicts."""
    found = capsule.compare(a, b)
    print(json.dumps(found.as_json()) if as_json else found)


COMMANDS = (rerun, compare)
