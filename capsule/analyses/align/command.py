"""`capsule align` and `capsule apply`."""

import csv
import io
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import capsule
from capsule.cli.common import AsJson, ByRow, DeviceOption, Out, Seed, Unpaired, XFile, YFile, show
from capsule.errors import InputError
from capsule.storage import fresh_path, spreadsheet_text, write_atomically


def _number(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="N", min=0, help=text)


def _pairs(text: str | None) -> int | list[int] | str | None:
    """A count, several, or a file. One that is named like a list of counts is still a file."""
    if text is None or text.isdecimal():
        return int(text) if text else None
    if not re.fullmatch(r"[-\d, ]*\d[-\d, ]*", text) or os.path.lexists(text):
        return text
    if not all(count.strip().isdecimal() for count in text.split(",")):
        raise InputError(
            f"--pairs is a count or a file, and {text} is neither. Give 0 or more, several counts such as "
            "0,10,100, or a file's path."
        )
    if re.fullmatch(r"[1-9]\d{0,2}(,0\d\d)+", text):
        raise InputError(f"--pairs {text} could be one count or several. Write each with no commas inside.")
    if len(set(counts := [int(count) for count in text.split(",")])) < len(counts):
        raise InputError(f"--pairs {text} has a count twice. Give distinct counts.")
    return counts


def align(
    x: XFile,
    y: YFile,
    holdout: Annotated[
        int | None, _number("Pairs held out for scoring; 0 scores on all.  [default: a fifth]")
    ] = None,
    method: Annotated[
        Literal["population", "paper", "search"] | None,
        typer.Option(
            help="paper is the Rosetta paper's method, and search is that beside a challenger. --clusters, "
            "--restarts, --batch and --steps set those two.  "
            "[default: population, or search if you change one]"
        ),
    ] = None,
    pairs: Annotated[
        str | None,
        typer.Option(
            metavar="N|N,N,...|FILE",
            help="Known pairs: how many to reveal, several counts for a curve, or a table of x id and y id.",
        ),
    ] = None,
    baselines: Annotated[
        bool,
        typer.Option(
            "--baselines",
            help="Also fit the identity, Gromov-Wasserstein, SCOT, mini-vec2vec and the paper's method.",
        ),
    ] = False,
    labels: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="The rows' classes, for scoring only. Give it twice for x and y."),
    ] = None,
    unpaired: Unpaired = False,
    by_row: ByRow = False,
    seed: Seed = 0,
    seeds: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="How many seeds to run, from --seed on.")
    ] = 1,
    clusters: Annotated[int | None, _number("Clusters on each side.  [default: 30]")] = None,
    restarts: Annotated[int | None, _number("Cluster matchings to average.  [default: 30]")] = None,
    batch: Annotated[int | None, _number("Rows in one assignment.  [default: 10000]")] = None,
    steps: Annotated[int | None, _number("Steps of refinement.  [default: 100]")] = None,
    near_copies: Annotated[
        Literal["apart", "ignore"],
        typer.Option(help="apart scores no pair whose row of either side is nearly that of another."),
    ] = "apart",
    device: DeviceOption = "auto",
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Map one file's space onto the other's, without pairs. Then score the map beside its controls."""
    if len(labels := labels or []) > 2:
        raise InputError("--labels is given more than twice. Give one file, or one for each side.")
    result = capsule.align(
        x,
        y,
        holdout=holdout,
        method=method,
        pairs=_pairs(pairs),
        baselines=baselines,
        labels=labels[0] if labels else None,
        y_labels=labels[1] if labels[1:] else None,
        paired=not unpaired,
        by_row=by_row,
        seed=seed,
        seeds=seeds,
        clusters=clusters,
        restarts=restarts,
        batch=batch,
        steps=steps,
        near_copies=near_copies,
        device=device,
        out=out or fresh_path("map"),
    )
    show(result, as_json=as_json)


def apply(
    record: Annotated[Path, typer.Argument(metavar="RECORD", help="A record that `capsule align` wrote.")],
    rows: Annotated[
        str, typer.Argument(metavar="ROWS", help="New rows, from the same encoder as their side.")
    ],
    side: Annotated[Literal["x", "y"], typer.Option(help="Which side the rows are of.")] = "x",
    gallery: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Rows of the other side to search.  [default: the record's]"),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Partners for each row.")] = 5,
    cell: Annotated[
        str | None, typer.Option(metavar="NAME", help="The cell whose map to use.  [default: the first]")
    ] = None,
    fit: Annotated[
        str | None, typer.Option(metavar="NAME", help="The fit whose map to use.  [default: the first]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="The partners.  [default: standard output]")
    ] = None,
    mapped: Annotated[
        Path | None, typer.Option(metavar="FILE.npy", help="Also save the rows in the shared space, y's.")
    ] = None,
) -> None:
    """Find partners for new rows, with a record's map. Writes CSV: id, rank, partner and similarity."""
    import numpy as np

    if out and mapped and out.resolve() == mapped.resolve():
        raise InputError("--out and --mapped name the same file. Choose two.")
    for path in filter(None, (out, mapped)):
        if path.exists():
            raise InputError(f"{path} already exists. Remove it, or choose another name.")
        if path.resolve().is_relative_to(record.resolve()):
            raise InputError(f"{path} is inside the record, which must not change. Choose another place.")
    if not isinstance(result := capsule.load(record), capsule.AlignResult):
        raise InputError(
            f"{record} is a `{result.manifest['analysis']}` record. `capsule align` makes a map."
        )
    with result.record.expecting_form():
        found = result.apply(rows, side=side, gallery=gallery, top=top, cell=cell, fit=fit)

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["id", "rank", "partner", "similarity"])
    for name, best, similarities in zip(found.ids, found.rows, found.similarities, strict=True):
        for rank, (row, similarity) in enumerate(zip(best, similarities, strict=True), start=1):
            writer.writerow(
                [spreadsheet_text(name), rank, spreadsheet_text(found.gallery_ids[row]), f"{similarity:.6f}"]
            )
    if mapped:
        np.save(buffer := io.BytesIO(), found.mapped)
        write_atomically(mapped, buffer.getvalue())
    if out:
        write_atomically(out, text.getvalue().encode())
    else:
        sys.stdout.write(text.getvalue())


COMMANDS = (align, apply)
