"""The `summary` of a `map` record."""

from capsule.analyses.align.decision import RULES, common
from capsule.analyses.align.estimates import effect, estimates, grids_of
from capsule.analyses.align.experiment import Experiment
from capsule.analyses.align.grading.grades import grade
from capsule.analyses.align.manifest import MapManifest
from capsule.study.manifest import Json, by_view_pair


def summarise(manifest: MapManifest, cells: list[Json]) -> Json:
    failed = sum(cell["status"] == "failed" for cell in cells)
    groups = [] if failed else by_view_pair(cells).values()
    view_pairs = [of_view_pair(manifest.experiment, group) for group in groups]
    experiment, graded = manifest.experiment, manifest.experiment.graded_fit
    for pair, group in zip(view_pairs, groups, strict=True):
        blind = [name for name in pair["fits"] if experiment.fits[name].part == "blind" and manifest.paired]
        pair["grades"] = {name: grade(experiment, name, group, pair["decision"]) for name in blind}
    grades = [pair["grades"][graded]["grade"] for pair in view_pairs if pair["grades"]]
    if failed or not manifest.paired:
        verdict = "withheld" if failed else "unscored"
    elif not experiment.decision:
        verdict = "described"
    else:
        verdict = common([pair["decision"]["verdict"] for pair in view_pairs], otherwise="mixed")
    return {
        "cells": len(cells),
        "failed": failed,
        "view_pairs": view_pairs,
        "grade": common(grades, otherwise="mixed") if grades else None,
        "verdict": verdict,
    }


def of_view_pair(experiment: Experiment, cells: list[Json]) -> Json:
    held = [name for name in experiment.fits if any(name in cell["fits"] for cell in cells)]
    grids, rule = {name: grids_of(experiment, cells, name) for name in held}, experiment.decision
    return {
        "x": cells[0]["x"],
        "y": cells[0]["y"],
        "fits": {name: estimates(experiment, own) for name, own in grids.items()},
        "effects": {
            name: estimates(experiment, effect(grids[given.of], grids[given.less]))
            for name, given in experiment.effects.items()
        },
        "decision": rule and RULES[rule.rule](experiment, rule, cells, grids),
    }
