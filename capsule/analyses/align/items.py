"""The items of a `map` study: all that are listed, with their parts and classes, or a design's choice."""

from pathlib import Path
from typing import Any

from capsule.analyses.align.annotations import annotate
from capsule.analyses.align.manifest import MapManifest
from capsule.analyses.align.rows.checks import check_design, check_sizes
from capsule.analyses.align.rows.population import Population
from capsule.analyses.align.rows.settings import HeldPart
from capsule.errors import InputError, listed
from capsule.study.inputs import Inputs
from capsule.study.items import Items, assemble, describe, with_folders_hidden
from capsule.study.labels import TAGS, Thing
from capsule.study.listing import read_listing
from capsule.study.manifest import SIDES, Side
from capsule.study.privacy import hide_folders
from capsule.study.tagged_table import MOST_ROWS
from capsule.terminal import say


def gather(manifest: MapManifest, inputs: Inputs) -> Items:
    listing = read_listing(manifest, inputs)
    if not manifest.map.design:
        items = assemble(manifest, inputs, listing)
        _add_tags(manifest, listing.things, items)
        annotate(manifest, inputs, items.columns)
        return with_folders_hidden(items)
    population = _population(manifest, listing.things)
    items = assemble(manifest, inputs, listing, _used(manifest, population, list(listing.things)))
    items.tables = {"population": population.columns}
    return with_folders_hidden(items, _used(manifest, population, population.ids))


def preview(manifest: MapManifest, folder: Path) -> tuple[list[str], list[str]]:
    listing = read_listing(manifest, Inputs(folder))
    if not manifest.map.design:
        return describe(manifest, folder, listing)
    population = _population(manifest, listing.things)
    lines, missing = describe(manifest, folder, listing, _used(manifest, population, list(listing.things)))
    for name, rows in population.sets.items():
        sources = len(population.values(population.sources, name))
        lines.append(f"set {name}: {len(rows):,} rows from {sources:,} sources")
    return lines, missing


def _used(manifest: MapManifest, population: Population, names: list[str]) -> dict[Side, list[str]]:
    """The `names` of the rows that need features on each side."""
    rows = {side: population.union(manifest.experiment.sets_used(side)) for side in SIDES}
    return {side: [names[row] for row in rows[side]] for side in SIDES}


def _population(manifest: MapManifest, things: dict[str, Thing]) -> Population:
    design, first = manifest.experiment.design, next(iter(things.values()))
    assert design
    if len(things) > MOST_ROWS:
        raise InputError(
            f"There are {len(things):,} items, and a design takes at most {MOST_ROWS:,}. List fewer."
        )
    if design.selection and "part" in first.tags:
        raise InputError("The items have parts already. Remove that column, or the design's selection.")
    columns: dict[str, Any] = {"id": list(things)}
    columns |= {tag: [thing.tags[tag] for thing in things.values()] for tag in TAGS if tag in first.tags}
    hide_folders([columns[name] for name in ("id", "group", "source") if name in columns])
    if first.classes:
        columns["classes"] = {key: [thing.classes[key] for thing in things.values()] for key in first.classes}
    population = Population(columns, design)
    if not manifest.stand_in:
        check_sizes(population)
    check_design(population, manifest.experiment)
    if idle := sorted(set(columns.get("part", ())) - {rule.part for rule in design.sets.values()}):
        say(f"No set of the design takes these parts, so their rows are left out: {listed(idle)}")
    return population


def _add_tags(manifest: MapManifest, things: dict[str, Thing], items: Items) -> None:
    """The columns that a map without a design reads."""
    columns = {}
    if isinstance(held := manifest.map.holdout, HeldPart):
        columns["part"] = [thing.tags.get("part", "") for thing in things.values()]
        if held.part not in columns["part"]:
            parts = listed(sorted(set(columns["part"]))) or "none, for want of a column `part`"
            raise InputError(
                f"map.holdout names the part {held.part!r}. The items' parts are: {parts}. Name one of them."
            )
        first = next(iter(things.values()))
        if manifest.items.table and (
            first.tags.keys() - {"part"} or (first.classes and not manifest.map.labels)
        ):
            say("Only a design checks a table's groups and sources. For classes, name it in map.labels.")
    if manifest.items.coco and manifest.items.coco.categories:
        columns["class"] = [thing.classes["category"] for thing in things.values()]
    for side in SIDES:
        items.columns[side] |= columns
