"""The `map` analysis, written from docs/map-format.md and its pages on aligners, designs and grades.

    settings           Settings, and every rule that needs no rows
    split              A split
    design_population  A design's population and sets
    design             What fits and scores ask of those sets
    rows               Preparing rows
    distances          Nearest, and farthest first
    near_copies        Near-copies, and thinning
    fits               Fits
    aligners/          One file for each aligner
    chains             Their building blocks: batches, cluster starts and chains
    certificates       The polar factor, and the checks of assignments, clusters and bases
    population/        The population search, which is repeated in full
    witnesses          Witnesses
    scores             Scores
    retrieval          `ahead` and `level`
    metrics/           One file for each metric
    grading            The evidence for a grade
    groups             Its groups
    cell               Cells, and the gate
    summary            Summary
    estimates          Its estimates, and the bootstrap
    decision           Decision rules
    grade              The grade
    agreement          Agreement
    table              What a reviewer is shown

Those modules know format 2 alone. A record of format 1 is translated here, as it enters.
"""

from collections import Counter
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from replay import format_1
from replay.align import table
from replay.align.cell import CellCheck
from replay.align.design import Design
from replay.align.design_population import POPULATION
from replay.align.fits import Workspace
from replay.align.grading import GradedPairs
from replay.align.near_copies import NearCopies, Views
from replay.align.rows import RowSets
from replay.align.settings import Experiment
from replay.align.split import Split
from replay.align.summary import check_summary
from replay.analyses import Findings
from replay.manifest import SIDES
from replay.record import Cell, Record
from replay.vectors import read_view

COLUMNS: dict[str, Any] = {"class?": [str], "part?": [str], "pair?": list}
TABLES: dict[str, Any] = {"tables?": {"population": POPULATION}}


def axis(settings: dict[str, Any]) -> dict[str, bool]:
    experiment = Experiment(settings)
    return experiment.seeded if experiment.design else {}


def input_files(settings: dict[str, Any], tables: dict[str, Any]) -> set[str]:
    split = settings.get("split")
    return {name for name in (split["pairs"], *split["labels"]) if type(name) is str} if split else set()


def check(record: Record) -> Findings:
    experiment = Experiment(record.settings)
    experiment.check_study(record)
    design = Design(record, experiment) if experiment.design else None
    done, reported = record.done, record.summary
    if record.format == 1:
        done = [
            replace(cell, reported=format_1.map_cell(cell.reported, record.settings, f"cell {cell.name}"))
            for cell in done
        ]
        reported = format_1.map_summary(reported, record.settings, record.manifest)
    certified: Counter[str] = Counter()
    with np.errstate(all="ignore"):  # A forged witness may overflow. Every check is such that a NaN fails it.
        checked = _check_cells(record, experiment, design, done, certified)
    cells = [cell.heading() | checked.get(cell.name, {}) for cell in record.cells]
    summary, borderline = check_summary(record, experiment, done, reported)
    rows = table.rows(experiment, cells, summary, borderline)
    not_proved = table.not_proved(experiment, list(checked.values()), record.format)
    if record.format == 1:  # Its own keys, which agree by now.
        summary = record.summary
        marks = {name: {"borderline": keys["borderline"]} for name, keys in checked.items()}
        cells = [cell.heading() | cell.reported | marks.get(cell.name, {}) for cell in record.cells]
    blindness = table.blindness(experiment, list(checked.values()))
    return Findings(cells, summary, rows, _coverage(certified), not_proved, blindness=blindness)


def _coverage(counts: Counter[str]) -> str:
    parts = ["{maps:,} maps rebuilt"]
    if counts["searches"]:
        parts.append("{searches:,} of them by repeating the search")
    if counts["assignments"]:
        parts.append("{starts:,} cluster starts and {assignments:,} assignments certified")
    return ", ".join(parts).format_map(counts)


def _check_cells(
    record: Record, experiment: Experiment, design: Design | None, done: list[Cell], certified: Counter[str]
) -> dict[str, dict[str, Any]]:
    """The recomputed keys of each finished cell, by its name."""
    held, checked = experiment.held_fits(record), {}
    views: Views = {}
    for names, cells in groupby(done, lambda cell: (cell.x, cell.y)):
        for side, name in zip(SIDES, names, strict=True):
            if side not in views or views[side].name != name:
                views[side] = NearCopies(name, read_view(record, side, name), record.deadline)
        stored = {side: view.stored for side, view in views.items()}
        same_features = np.array_equal(stored["x"], stored["y"])
        if design:
            sets: RowSets = design.for_views(views)
            graded = GradedPairs(experiment, sets, views, experiment.design["seed"], record.deadline)
        for cell in cells:
            if not design:
                sets = Split(record, views, cell.seed, experiment.keeps_copies_apart)
                graded = GradedPairs(experiment, sets, views, cell.seed, record.deadline)
            workspace = Workspace(record, experiment, cell, stored, sets, certified)
            checked[cell.name] = CellCheck(workspace, held[cell.name], graded, same_features).check()
    return checked
