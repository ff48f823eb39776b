"""The summary, from the reported numbers of the cells, which agree by now."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from replay.align import decision
from replay.align.agreement import Agreement
from replay.align.estimates import Estimator
from replay.align.grade import check_grades
from replay.align.settings import Experiment
from replay.format_1 import UNREPORTED
from replay.record import Cell, Record
from replay.shapes import agree_keys, conform, require, require_keys


def check_summary(
    record: Record, experiment: Experiment, done: list[Cell], found: dict[str, Any]
) -> tuple[dict[str, Any], bool]:
    """The recomputed summary, and whether a decision in it was borderline."""
    conform(
        found, {"cells": int, "failed": int, "view_pairs": [dict], "grade": object, "verdict": str}, "summary"
    )
    failed, count = len(record.cells) - len(done), len(found["view_pairs"])
    summary: dict[str, Any] = {"cells": len(record.cells), "failed": failed}
    agree_keys({key: found[key] for key in summary}, summary, "summary")
    groups = [list(cells) for _, cells in groupby([] if failed else done, lambda cell: (cell.x, cell.y))]
    require(count == len(groups), "view_pairs", "summary", f"{len(groups)} entries", count)
    estimator, agreement = Estimator(experiment.design, record.deadline), Agreement("summary")
    summary["view_pairs"] = view_pairs = [
        _check_view_pair(experiment, cells, reported, estimator, agreement)
        for cells, reported in zip(groups, found["view_pairs"], strict=True)
    ]
    _add_grades(record, experiment, groups, found, summary, agreement)
    if failed or not record.manifest["paired"]:
        verdict = "withheld" if failed else "unscored"
    elif experiment.decision:
        verdict = decision.unanimous((entry["decision"]["verdict"] for entry in view_pairs), "mixed")
    else:
        verdict = "described"
    summary["verdict"] = Agreement("summary").value(found["verdict"], verdict, "verdict")
    return summary, agreement.borderline


def _add_grades(
    record: Record,
    experiment: Experiment,
    groups: list[list[Cell]],
    found: dict[str, Any],
    summary: dict[str, Any],
    agreement: Agreement,
) -> None:
    """Each view pair's `grades`, and the summary's `grade`."""
    blind, grades = experiment.blind if record.manifest["paired"] else (), []
    for cells, reported, entry in zip(groups, found["view_pairs"], summary["view_pairs"], strict=True):
        agreement.where, own = f"summary, view pair {entry['x']}__{entry['y']}", reported["grades"]
        if blind and own is not UNREPORTED:
            entry["grades"] = check_grades(experiment, cells, entry["decision"], own, agreement)
            grades.append(entry["grades"][experiment.decision.get("unpaired", blind[0])]["grade"])
        else:
            entry["grades"] = agreement.value(own, {}, "grades")
    grade = decision.unanimous(grades, "mixed") if grades else None
    summary["grade"] = Agreement("summary").value(found["grade"], grade, "grade")


def _check_view_pair(
    experiment: Experiment,
    cells: list[Cell],
    found: dict[str, Any],
    estimator: Estimator,
    agreement: Agreement,
) -> dict[str, Any]:
    x, y, rule = cells[0].x, cells[0].y, experiment.decision
    agreement.where = f"summary, view pair {x}__{y}"
    require_keys(found, ("x", "y", "fits", "effects", "decision", "grades"), agreement.where)
    held = {name for cell in cells for name in cell.reported["fits"]}
    fits = {name: _grids(experiment, name, cells) for name in experiment.fits if name in held}
    effects = {
        name: _each(np.subtract, fits[effect["of"]], fits[effect["less"]])
        for name, effect in experiment.effects.items()
    }
    keys = {"x": x, "y": y, **_each(estimator.estimate, {"fits": fits, "effects": effects}), "decision": None}
    if rule and experiment.split:
        keys["decision"] = decision.across_cells(rule, [cell.reported["decision"] for cell in cells])
    elif rule:
        sign = -1 if experiment.metrics[rule["metric"]].less_is_better else 1
        grids = {
            name: sign * fits[name][rule["score"]]["x_to_y"][rule["metric"]] for name in experiment.aligners
        }
        keys["decision"] = decision.by_bootstrap(rule, grids, estimator, found["decision"], agreement)
    return {key: agreement.value(found[key], keys[key], key) for key in keys}


def _grids(experiment: Experiment, fit: str, cells: list[Cell]) -> dict[str, Any]:
    """One fit's, nested by score, way and metric."""
    seeds = [cell.reported["fits"][fit]["scores"] for cell in cells if fit in cell.reported["fits"]]
    grids: dict[str, Any] = {name: {} for name in experiment.scores}
    for name, score in experiment.scores.items():
        for way, first in seeds[0][name].items():
            directions = [seed[name][way] for seed in seeds]
            rows = [own["by_group"].values() if score["weigh_groups"] else [own] for own in directions]
            grids[name][way] = {
                key: np.array([[entry[key] for entry in row] for row in rows], float)
                for key, metric in experiment.metrics.items()
                if key in first and not metric.is_within_class
            }
    return grids


def _each(function: Callable[..., Any], *nests: Any) -> Any:
    """Apply a function to the grids at each place in nested objects of one form."""
    if isinstance(nests[0], dict):
        return {key: _each(function, *(nest[key] for nest in nests)) for key in nests[0]}
    return function(*nests)
