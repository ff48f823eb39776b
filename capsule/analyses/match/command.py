"""`capsule match`."""

from typing import Annotated, Literal

import typer

import capsule
from capsule.cli.common import AsJson, ByRow, Out, Seed, Unpaired, XFile, YFile, show
from capsule.storage import fresh_path


def match(
    x: XFile,
    y: YFile,
    distances: Annotated[
        bool, typer.Option("--distances", help="The files are square distance matrices.")
    ] = False,
    metric: Annotated[
        Literal["cosine", "euclidean"] | None,
        typer.Option(help="How features become distances.  [default: cosine]"),
    ] = None,
    zscore: Annotated[bool, typer.Option("--zscore", help="Standardise each side's distances.")] = False,
    exhaustive_up_to: Annotated[
        int, typer.Option(metavar="N", help="Try every assignment of up to N items (at most 13).")
    ] = 12,
    search: Annotated[
        Literal["strong", "spectral"], typer.Option(help="The search for more items than that.")
    ] = "strong",
    effort: Annotated[float, typer.Option(help="Multiplies the search's steps and retries.")] = 1,
    unpaired: Unpaired = False,
    by_row: ByRow = False,
    seed: Seed = 0,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Pair the rows of two files by their distances alone. Then score the answer against the truth."""
    result = capsule.match(
        x,
        y,
        distances=distances,
        metric=metric,
        zscore=zscore,
        exhaustive_up_to=exhaustive_up_to,
        search=search,
        effort=effort,
        paired=not unpaired,
        by_row=by_row,
        seed=seed,
        out=out or fresh_path("match"),
    )
    show(result, as_json=as_json)


COMMANDS = (match,)
