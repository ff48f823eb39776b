"""`capsule overlap`."""

from typing import Annotated

import typer

import capsule
from capsule.cli.common import AsJson, Out, show
from capsule.storage import fresh_path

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
    result = capsule.overlap(
        sources,
        splits or (),
        mapping=mapping,
        folders=folders,
        features=features,
        threshold=threshold,
        exact=exact,
        out=out or fresh_path("overlap"),
    )
    show(result, as_json=as_json)


COMMANDS = (overlap,)
