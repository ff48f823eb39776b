"""Commands on two files. Each is a study whose manifest is made on the spot."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from capsule.cli.common import AsJson, Out, run_and_print
from capsule.errors import InputError
from capsule.storage import expanded

if TYPE_CHECKING:
    from capsule.study.lock import Study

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


def study_of_files(x: str, y: str, kind: str, *, by_row: bool, **settings: Any) -> Study:
    """`kind` is "features" or "distances"; `settings` are the manifest's other keys."""
    from capsule.data.files.embeddings import split_key
    from capsule.strict import validated
    from capsule.study.lock import pin_study
    from capsule.study.manifest import Manifest

    data = {"name": settings["analysis"], "items": {"pair_by": "row" if by_row else "id"}, **settings}
    for side, argument in (("x", x), ("y", y)):
        path, key = split_key(argument)
        # Absolute, so that the record keeps only the file's own name.
        data[side] = {side: {kind: str(expanded(path).absolute()), "key": key}}
    return pin_study(validated(Manifest, data, "The options"), Path.cwd())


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
    if distances and metric:
        raise InputError(
            "--metric is for features, but --distances says that the files are distances already. "
            "Leave one of them out."
        )
    study = study_of_files(
        x,
        y,
        "distances" if distances else "features",
        by_row=by_row,
        analysis="match",
        seeds=[seed],
        paired=not unpaired,
        match={
            "distance": "other" if distances else metric or "cosine",
            "zscore": zscore,
            "exhaustive_up_to": exhaustive_up_to,
            "search": search,
            "effort": effort,
        },
    )
    run_and_print(study, out, "auto", as_json=as_json)


COMMANDS = (match,)
