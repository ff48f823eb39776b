"""Photographs beside the labels that a record's maps bring back for them."""

from capsule.analyses.align import wording
from capsule.analyses.align.experiment import Experiment
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.ranks import nearest
from capsule.analyses.align.rows.sets import row_sets
from capsule.analyses.align.rows.settings import SCORED
from capsule.analyses.align.stored import stored_map, stored_maps
from capsule.record.reading import Record
from capsule.report import choices
from capsule.report.content import UNCHECKED, Section, first_of
from capsule.study.items import Items
from capsule.study.manifest import SIDES, Json, by_view_pair


def sections(record: Record, experiment: Experiment) -> list[Section]:
    groups, firsts = by_view_pair(record.results["cells"]), dict[str, tuple[Json, str]]()
    for label, cells in groups.items():
        for cell, fit in stored_maps(cells):
            firsts.setdefault(f"{label}: {fit}" if len(groups) > 1 else fit, (cell, fit))
    if choices.pictured_side(record) != "x" or not firsts:
        return []
    sets, class_of = (SCORED, SCORED), None
    if experiment.design:
        name, metric = wording.leading(experiment, record.results["summary"]["view_pairs"][0])
        sets, population = (
            (experiment.scores[name].queries, experiment.scores[name].gallery),
            record.items["tables"]["population"],
        )
        if metrics()[metric].target == "class":
            class_of = dict(zip(population["id"], next(iter(population["classes"].values())), strict=True))
    items, chosen = Items(record.items, {}, tables=record.items.get("tables", {})), {}
    for label, (cell, fit) in [*firsts.items()][: choices.MOST_CHOOSERS]:
        x, y = (record.array(f"features/{side}/{cell[side]}.npy") for side in SIDES)
        rows = row_sets(experiment, items, record.manifest["paired"], cell["seed"], (x, y))
        queries, gallery = map(rows.rows, SIDES, sets)
        fitted, shown = stored_map(record, cell, fit), queries[: choices.MOST_SHOWN]
        best, _ = nearest(fitted.transform(x[shown]), fitted.transform_y(y[gallery]), 1)
        chosen[label] = dict(zip(shown.tolist(), gallery[best[:, 0]].tolist(), strict=True))
    note = f"For each, the nearest of {len(gallery):,} labels under the first seed's map."
    note += f" They are looked up {UNCHECKED}."
    note += first_of(len(shown), len(queries), "queries") + first_of(len(chosen), len(firsts), "maps")
    return [choices.section(record, "x", chosen, note, class_of)]
