"""The report of a `match` record."""

from functools import cache
from itertools import compress

import numpy as np

from capsule.analyses.match import wording
from capsule.analyses.match.maths import fields
from capsule.analyses.match.maths.fields import Assignment, Field, Matrix
from capsule.analyses.match.report import plots as match_plots
from capsule.analyses.match.report.finding import finding
from capsule.analyses.match.wording import rungs
from capsule.draws import shuffle
from capsule.record.reading import Record
from capsule.report import choices
from capsule.report.cells import name_of
from capsule.report.content import UNCHECKED, Block, Evidence, Panels, Section, Sheet, first_of
from capsule.study.analysis import ResultsTable
from capsule.study.items import Items
from capsule.study.manifest import SIDES, Json, Side, by_view_pair

__all__ = ["evidence", "finding"]

MOST_PANELS, MOST_RUNGS, MOST_IN_A_FIELD = 9, 60, 64
# Each random assignment costs n^2 steps.
MOST_DRAWN, STEPS_FOR_DRAWS, MOST_ITEMS_DRAWN = 2000, 30_000_000, 512
TERMS = {
    "correct": "Items that the blind answer has right. Chance is one.",
    "recovery": "The share of items that the blind answer has right.",
    "truth rank": "The truth's place among all assignments, cheapest first.",
    "best cost": "The blind answer's cost: the mean squared difference of the two sides' distances.",
    "gap": "From the cheapest cost to the next.",
    "Pearson": "The correlation of the distances under the blind answer.",
    "correlation": "That of the two sides' distances under the truth.",
    "eff. ranks": "The effective ranks of the two fields.",
    "shared": "Leading directions that the two fields have in common.",
    "cheapest": "The share that the cheapest known assignment has right.",
    "missed": "Seeds in which the blind search missed that assignment.",
    "gate": "Whether the truth is cheaper than every other known assignment (deeper), tied, or dearer "
    "(shallower). A star means that a search, and no proof, says so.",
}


def evidence(record: Record, cells: list[Json]) -> Evidence:
    conditions, paired = record.manifest["match"]["conditions"], record.manifest["paired"]
    # One cell stands for each view pair: its first that no condition has changed.
    plain = by_view_pair([cell for cell in cells if not conditions.get(cell["condition"])])
    firsts = {label: group[0] for label, group in plain.items()}
    which = f" Each is of seed {cells[0]['seed']}." if len(record.manifest["seeds"]) > 1 else ""
    if {cell["seed"] for cell in firsts.values()} != {cells[0]["seed"]}:
        which = " Each is of its first finished seed."
    which += " No condition is applied." if conditions else ""
    results, details = [_table(cells)], [_fields(record)]
    if paired and (conditions or (len(cells) > 1 and not cells[0]["exhaustive"])):
        results.insert(0, _ladders(cells))
    if not paired:  # The answers are all that there is to show.
        results.insert(0, _choices(record, {name_of(cell): cell for cell in cells}, "cells", ""))
    elif firsts and choices.pictured_side(record):
        results.insert(0, _choices(record, firsts, "view pairs", which))
    elif not conditions:
        results.append(_choices(record, firsts, "view pairs", which))
    if firsts:
        details.append(_costs(record, firsts, which))
    return Evidence(results, [*details, _diagnostics(cells)])


def _table(cells: list[Json]) -> Section:
    header, rows = wording.table(cells)
    note = "A view pair sets one view of the items against another. A cell is one view pair with one seed"
    note += ", under one condition." if cells[0]["condition"] else "."
    blocks: list[Block] = [note, Sheet("results", *_filled(header, rows), terms=TERMS)]
    if len(rows) < len(cells):
        each = [[name_of(cell), *wording.table([cell]).rows[0][1:]] for cell in cells]
        blocks.append(Sheet("seeds", *_filled(["cell", *header[1:]], each), "Each seed"))
    return Section("Every view pair and seed", blocks)


def _filled(header: list[str], rows: list[list[str]]) -> ResultsTable:
    """Less the columns that only a truth would fill."""
    kept = [any(entry != "-" for entry in column) for column in zip(*rows, strict=True)]
    return ResultsTable([*compress(header, kept)], [[*compress(row, kept)] for row in rows])


def _ladders(cells: list[Json]) -> Section:
    groups = rungs(cells)
    shown = dict([*groups.items()][:MOST_RUNGS])
    plot = match_plots.ladders(shown, narrow=False)
    plot = plot._replace(for_phones=match_plots.ladders(shown, narrow=True).svg)
    note = "A bar is what the blind search got right. A diamond is how well the fields agree at the truth."
    caption = (
        "Do fields that agree better give more back? Each point is a cell, marked by its gate. Where the "
        "search missed a cheaper assignment, a low recovery may be the fault of the search."
    )
    return Section(
        "The ladders" if cells[0]["condition"] else "Recovery by seed",
        [
            Panels(note + first_of(MOST_RUNGS, len(groups), "rungs"), [plot], 1),
            *([Panels(caption, [match_plots.recovery_by_correlation(cells)], 2)] if len(groups) > 1 else []),
        ],
    )


def _choices(record: Record, firsts: dict[str, Json], kind: str, which: str) -> Section:
    side, chosen = choices.pictured_side(record) or "x", {}
    for label, cell in [*firsts.items()][: choices.MOST_CHOOSERS]:
        pairs = [(x, y) for x, y in enumerate(cell["assignment"]) if y is not None]
        chosen[label] = dict(pairs if side == "x" else ((y, x) for x, y in pairs))
    note = "The matcher saw only distances, in shuffled order, and gave each item one label."
    return choices.section(record, side, chosen, note + first_of(len(chosen), len(firsts), kind) + which)


def _rows(record: Record) -> dict[Side, Assignment]:
    """The rows that take part; if a truth is known, pair by pair."""
    if record.manifest["paired"]:
        return dict(zip(SIDES, Items(record.items, {}).partners(), strict=True))
    return {side: np.arange(len(record.items[side]["id"])) for side in SIDES}


def _field(record: Record, side: Side, view: str, rows: Assignment) -> Field:
    array = record.array(f"features/{side}/{view}.npy")
    if "distances" in record.manifest[side][view]:
        return fields.supplied(fields.reordered(array, rows))
    return (fields.cosine if record.manifest["match"]["distance"] == "cosine" else fields.euclidean)(
        array[rows]
    )


def _fields(record: Record) -> Section:
    rows, plots = _rows(record), []
    for side in SIDES:
        shown, labels = rows[side][:MOST_IN_A_FIELD], choices.labels(record, side)
        for view in [*record.manifest[side]][: MOST_PANELS // 2]:
            distances = _field(record, side, view, shown).distances
            title = side if view == side else f"{view} ({side})"
            plots.append(
                match_plots.field(f"field-{side}-{view}", title, distances, [labels[r] for r in shown])
            )
    note = "A field holds one view's distances between the items. " + (
        "Here both sides are in the true order, so fields that agree show the same pattern."
        if record.manifest["paired"]
        else "Here each side is in its stored order."
    )
    settings, views = record.manifest["match"], sum(len(record.manifest[side]) for side in SIDES)
    note += (
        " They are drawn before any condition or z-scoring."
        if settings["conditions"] or settings["zscore"]
        else ""
    )
    note += f" The distances are worked out from the record's arrays {UNCHECKED}."
    note += first_of(MOST_IN_A_FIELD, len(rows["x"]), "items")
    note += f" Of {views:,} views, {len(plots)} are drawn." if views > len(plots) else ""
    return Section("The fields", [Panels(note, plots, 3)])


def _costs(record: Record, firsts: dict[str, Json], which: str) -> Section:
    title, rows = "The cost of each assignment", _rows(record)
    shown, n = dict([*firsts.items()][:MOST_PANELS]), len(rows["x"])
    if n > MOST_ITEMS_DRAWN:
        return Section(
            title, [f"The costs are drawn for at most {MOST_ITEMS_DRAWN} items, and there are {n:,}."]
        )

    @cache
    def final_field(side: Side, view: str) -> Matrix:
        field = _field(record, side, view, rows[side])
        return (fields.zscored(field) if record.manifest["match"]["zscore"] else field).distances

    def population(cell: Json) -> Matrix:
        if (stored := f"witnesses/{cell['name']}/costs.npy") in record.hashes:
            return record.array(stored)
        a, b = final_field("x", cell["x"]), final_field("y", cell["y"])
        count = min(MOST_DRAWN, STEPS_FOR_DRAWS // n**2)
        return np.array(
            [fields.cost(a, b, shuffle(cell["seed"], "report/costs", k, n)) for k in range(count)]
        )

    plots = [
        match_plots.costs(cell, label, population(cell), alone=len(shown) == 1)
        for label, cell in shown.items()
    ]
    note = "The matcher takes the cheapest assignment that it finds."
    note += " It can be right only if the truth lies at the far left." if record.manifest["paired"] else ""
    if not all(f"witnesses/{cell['name']}/costs.npy" in record.hashes for cell in shown.values()):
        note += f" The random ones are drawn {UNCHECKED}."
    return Section(
        title,
        [
            Panels(
                note + first_of(MOST_PANELS, len(firsts), "view pairs") + which,
                plots,
                2 if len(plots) == 1 else 3,
            )
        ],
    )


def _diagnostics(cells: list[Json]) -> Section:
    values = [{"truth_pearson": cell["truth_pearson"], **cell["diagnostics"]} for cell in cells]
    keys = [key for key in values[0] if any(found[key] is not None for found in values)]
    rows = [
        [name_of(cell), *("-" if found[key] is None else f"{found[key]:.3g}" for key in keys)]
        for cell, found in zip(cells, values, strict=True)
    ]
    note = (
        "These describe the fields, and none decides: the same correlation occurs with recovery and without."
    )
    return Section(
        "Diagnostics",
        [
            note,
            Sheet(
                "diagnostics",
                ["cell", *(k.replace("_", " ") for k in keys)],
                rows,
                "Each cell" if len(rows) > 6 else "",
            ),
        ],
    )
