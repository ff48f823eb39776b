"""Commands on a study that has a manifest."""

import json
import shlex
import textwrap
from pathlib import Path
from typing import Annotated, Literal

import typer

from capsule.cli.common import AsJson, StudyArgument
from capsule.errors import InputError
from capsule.storage import write_atomically, writing_to


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The study goes in manifests/NAME.")],
    photos: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder of pictures. It stays where it is.")
    ],
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of pictures and texts. By default, file or folder names."),
    ] = None,
    text_column: Annotated[
        str | None, typer.Option(metavar="TITLE", help="Which column has the texts, if unclear.")
    ] = None,
    panel: Annotated[
        Literal["default", "original", "crossing"],
        typer.Option(help="Which encoders. crossing fits maps, so it needs a hundred items or more."),
    ] = "default",
) -> None:
    """Write and lock a study of your own pictures and words."""
    from capsule.errors import listed
    from capsule.scaffold import create
    from capsule.terminal import say

    folder, study = create(name, photos, labels, text_column, panel)
    items = study.items
    pictures, texts = (sum(map(len, content.values())) for content in (items.pictures, items.texts))
    say(f"Wrote and locked {folder}: {len(items.texts):,} items, {pictures:,} pictures, {texts:,} texts.")
    for shots, words in zip(items.columns["x"]["pictures"][:3], items.texts.values(), strict=False):
        say(f"  {listed([shot['file'] for shot in shots], 2)}: {listed(words, 2)}")
    if Path("Dockerfile.replay").exists():
        say(f"Next: make capsule STUDY={name}")
    else:
        place = shlex.quote(str(folder.resolve()))
        say(f"Next: capsule run {place}\nOr, from the project's checkout: make capsule STUDY={place}")


def plan(study: StudyArgument) -> None:
    """List a study's cells, items and models, and what is missing. Exits with 1 if anything is."""
    from capsule.study.manifest import find_study
    from capsule.study.plan import plan
    from capsule.terminal import printable

    sections, missing = plan(find_study(study))
    for heading, lines in [*sections, ("Missing", missing or ["Nothing."])]:
        print(printable(f"{heading}\n" + textwrap.indent("\n".join(lines), "  ") + "\n"))
    raise typer.Exit(1 if missing else 0)


def sheet(study: StudyArgument) -> None:
    """Write the sheet that tells a collector what to photograph."""
    from capsule.study.collection import blank_sheet, instructions
    from capsule.study.inputs import locate
    from capsule.study.manifest import find_study, read_manifest

    folder = find_study(study)
    source = read_manifest(folder).items
    if not (source.collection and source.table and source.pictures):
        raise InputError(
            f"{folder} has no [items.collection], so there is nothing to photograph. "
            "For pictures that you have, use `capsule new`."
        )
    table, pictures = locate(source.table, folder), locate(source.pictures, folder)
    kept = table.exists()
    if not kept and table.suffix.lower() != ".csv":
        raise InputError(f"The sheet is written as CSV, so name a .csv file in place of {source.table}.")
    if not kept:
        write_atomically(table, blank_sheet(source.collection))
    with writing_to(pictures):
        pictures.mkdir(parents=True, exist_ok=True)
    print(f"Sheet:       {table}{' (there already, and left as it is)' if kept else ''}")
    print(f"Photographs: {pictures}\n\n{instructions(source.collection)}")
    print(f"`capsule plan {shlex.quote(study)}` checks the collection.")


def lock(
    study: StudyArgument,
    protocol_only: Annotated[
        bool, typer.Option("--protocol-only", help="Lock the settings and models before the items exist.")
    ] = False,
) -> None:
    """Pin every input and model file by its SHA-256 and size. Repeat it after any change."""
    from capsule.study.analysis import analysis_named
    from capsule.study.lock import pin_protocol, pin_study, write_lock
    from capsule.study.manifest import find_study, read_manifest
    from capsule.study.missing import require_inputs

    folder = find_study(study)
    manifest = read_manifest(folder)
    if protocol_only:
        print(f"Protocol lock: {write_lock(folder, pin_protocol(manifest, folder)).sha256}")
        return
    require_inputs(manifest, folder)
    pinned = pin_study(manifest, folder)
    analysis_named(manifest.analysis).check_items(manifest, pinned.items)
    print(f"Protocol lock: {write_lock(folder, pinned.protocol).sha256}")
    print(f"Items lock:    {write_lock(folder, pinned.items_lock).sha256}")


def fetch(
    study: StudyArgument,
    copy: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A model file, or a folder of them, that you have already."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Download a study's model files into the cache. It can then run with no network."""
    from capsule.encoders.cache import cache_folder
    from capsule.encoders.fetch import fetch
    from capsule.storage import fresh_path
    from capsule.study.lock import open_protocol, open_study
    from capsule.study.manifest import ITEMS_LOCK, find_study
    from capsule.study.mounts import input_paths

    folder = find_study(study)
    manifest, protocol = open_protocol(folder)
    if as_json and not (folder / ITEMS_LOCK).exists():
        open_study(folder)  # The container that runs next cannot write the lock.
    fetch(protocol.encoders.values(), folder, copy or ())
    if not as_json:
        print(f"Every model file of {manifest.name} is in {cache_folder()}.")
        return
    plan = {
        "study": folder,
        "inputs": input_paths(manifest, folder),
        "needs_encoders_extra": bool(protocol.encoders or manifest.items.world)
        or any(".pt" in (view.file or "").lower() for *_, view in manifest.views()),
        "cache": cache_folder().resolve(),
        "record": fresh_path(manifest.name).resolve(),
    }
    print(json.dumps(plan, default=str))


def encoders() -> None:
    """List the built-in encoders, their licences and training data."""
    from capsule.encoders.catalog import describe

    for encoder in describe():
        print(f"{encoder.name} ({encoder.modality}): {encoder.model}")
        print(f"    Licence: {encoder.licence}\n    Trained on: {encoder.training_data}")


COMMANDS = (new, plan, sheet, lock, fetch, encoders)
