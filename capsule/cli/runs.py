"""Commands that run a study, and that follow its progress."""

import json
from pathlib import Path
from typing import Annotated

import typer

import capsule
from capsule.cli.common import AsJson, DeviceOption, Out, StudyArgument, show


def run(
    study: StudyArgument,
    out: Out = None,
    device: DeviceOption = "auto",
    on: Annotated[
        str,
        typer.Option(
            metavar="WHERE",
            help="here: one cell at a time. local or local:N: in processes. slurm or slurm:N: as an array.",
        ),
    ] = "here",
    threads: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="For each cell.  [default: all cores, or a worker's share of them]"
        ),
    ] = None,
    slurm: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="An option of sbatch, such as time=4:00:00. Repeat for more."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a locked study, or resume it, and write its record. Missing model files are fetched first."""
    result = capsule.run_study(study, out=out, device=device, on=on, threads=threads, slurm=slurm or [])
    show(result, as_json=as_json, with_chronology=True)


def status(
    study: StudyArgument,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's --out, if it had one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show which features, cells and records of a study are done. It computes nothing."""
    from capsule.run.status import describe, status_of
    from capsule.study.manifest import find_study

    found = status_of(find_study(study), out)
    print(json.dumps(found) if as_json else describe(found))


COMMANDS = (run, status)
