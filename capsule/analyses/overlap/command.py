"""The command that finds what two collections share."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from capsule.cli.common import AsJson, Out, run_and_print
from capsule.errors import InputError
from capsule.storage import expanded

Two = tuple[str, str] | None


def overlap(
    sources: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOURCES]", help="The source id of each row of x. FILE:COLUMN picks a column."
        ),
    ] = None,
    splits: Annotated[
        list[str] | None, typer.Argument(metavar="[SPLIT]...", help="The ids of each split of y.")
    ] = None,
    mapping: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="From source ids to the splits' ids. FILE:FROM,TO picks the columns."
        ),
    ] = None,
    folders: Annotated[Two, typer.Option(metavar="X Y", help="Find identical files in two folders.")] = None,
    features: Annotated[
        Two,
        typer.Option(metavar="X Y", help="Find near-duplicates in two files of one encoder's embeddings."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="COSINE", help="The least for a near-duplicate, up to 0.9999.  [default: 0.95]"),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Accept ids that look misspelt as they stand.")
    ] = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Find the sources, files and features two collections share. Writes lists of what to remove."""
    from capsule.strict import validated
    from capsule.study.lock import pin_study
    from capsule.study.manifest import SIDES, Manifest

    if not (sources or folders or features):
        raise InputError("Give two or more lists of ids, or --folders X Y, or --features X Y.")
    if threshold is not None and not features:
        raise InputError("--threshold is for near-duplicates, so it needs --features X Y.")
    settings = {
        "sources": sources and _id_file(sources),
        "splits": _named([_id_file(split) for split in splits or ()]),
        "mapping": mapping and _id_file(mapping),
        "folders": [str(expanded(folder).absolute()) for folder in folders or ()],
        "exact": exact,
        **({} if threshold is None else {"threshold": threshold}),
    }
    data = {"name": "overlap", "analysis": "overlap", "paired": False, "overlap": settings}
    for side, (file, key) in zip(SIDES, map(_located, features or ()), strict=False):
        data[side] = {side: {"features": file, "key": key}}
    run_and_print(
        pin_study(validated(Manifest, data, "The options"), Path.cwd()), out, "auto", as_json=as_json
    )


def _located(argument: str) -> tuple[str, str | None]:
    from capsule.data.files.embeddings import split_key

    path, key = split_key(argument)
    # Absolute, so that the record keeps only the file's own name.
    return str(expanded(path).absolute()), key


def _id_file(argument: str) -> dict[str, Any]:
    file, key = _located(argument)
    if Path(file).is_dir():
        raise InputError(f"{argument} is a folder, not a list of ids. To compare folders, use --folders X Y.")
    return {"file": file, "columns": key.split(",") if key else []}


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


COMMANDS = (overlap,)
