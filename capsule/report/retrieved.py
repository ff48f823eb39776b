"""Photographs beside the labels that a record's maps bring back for them."""

from collections.abc import Callable

import numpy as np

from capsule.analyses import Json
from capsule.analyses.designed.rows import StoredSets
from capsule.analyses.map import split_of
from capsule.maps.retrieval import nearest
from capsule.record.maps import fitted_map
from capsule.record.reading import Record
from capsule.report import choices
from capsule.report.content import UNCHECKED, Section, first_of
from capsule.solvers.arrays import Indices
from capsule.study.items import Items
from capsule.study.manifest import Manifest, MapSettings


def plain(record: Record, firsts: dict[str, Json]) -> list[Section]:
    """`firsts` has one cell for each pairing."""
    if choices.pictured_side(record) != "x":
        return []

    def rows(cell: Json) -> tuple[Indices, Indices]:
        x, y = (record.array(f"features/{side}/{cell[side]}.npy") for side in "xy")
        if not record.manifest["paired"]:
            return np.arange(len(x)), np.arange(len(y))
        drawn = split_of(_manifest(record), Items(record.items, {}), cell["seed"], (x, y))
        return drawn.scored[:, 0], drawn.scored[:, 1]

    return [_section(record, firsts, "blind maps", rows)]


def designed(record: Record, firsts: dict[str, Json], score: Json, *, by_class: bool) -> list[Section]:
    """`firsts` has one cell for each fit that is a map."""
    if choices.pictured_side(record) != "x" or not firsts:
        return []
    sets = StoredSets(_manifest(record), Items({}, {}, tables=record.items["tables"]))
    rows = sets.stored("x", score["queries"]), sets.stored("y", score["gallery"])
    population, class_of = record.items["tables"]["population"], None
    if by_class:
        class_of = dict(zip(population["id"], next(iter(population["classes"].values())), strict=True))
    return [_section(record, firsts, "fits", lambda _: rows, class_of)]


def _manifest(record: Record) -> Manifest:
    """Only what decides which rows are scored."""
    settings = MapSettings.model_validate(record.manifest["map"])
    return Manifest.model_construct(paired=record.manifest["paired"], map=settings)


def _section(
    record: Record,
    firsts: dict[str, Json],
    kind: str,
    rows: Callable[[Json], tuple[Indices, Indices]],
    class_of: dict[str, str] | None = None,
) -> Section:
    chosen = {}
    for label, cell in [*firsts.items()][: choices.MOST_CHOOSERS]:
        fitted, (queries, gallery) = fitted_map(record, cell["name"]), rows(cell)
        shown = queries[: choices.MOST_SHOWN]
        images = fitted.embed(record.array(f"features/x/{cell['x']}.npy")[shown], "x", "x")
        partners = fitted.embed(record.array(f"features/y/{cell['y']}.npy")[gallery], "y", "y")
        chosen[label] = dict(
            zip(shown.tolist(), gallery[nearest(images, partners, 1)[0][:, 0]].tolist(), strict=True)
        )
    note = f"For each, the nearest of {len(gallery):,} labels under the first seed's map."
    note += f" They are looked up {UNCHECKED}."
    note += first_of(len(shown), len(queries), "queries") + first_of(len(chosen), len(firsts), kind)
    return choices.section(record, "x", chosen, note, class_of)
