"""The `map` analysis: fit a map blind on one split, and score retrieval on another."""

from itertools import groupby

import numpy as np

from capsule.analyses import Json, Outcome
from capsule.analyses.map_wording import changes, table, verdict
from capsule.device import Device
from capsule.maps import blind, retrieval, scoring
from capsule.maps import split as splits
from capsule.maps import verdict as rules
from capsule.maps.scoring import Gallery
from capsule.maps.split import Split
from capsule.solvers.arrays import Indices, numbered
from capsule.solvers.linear import check_rows, check_spread
from capsule.study.items import Array, Items
from capsule.study.manifest import SIDES, Cell, HeldPart, Manifest, Side
from capsule.terminal import say, stages

__all__ = ["USES_GPU", "changes", "check_items", "check_view", "run_cell", "summarise", "table", "verdict"]

USES_GPU = True
TRUTH_KEYS = (
    "foscttm", "paired_foscttm", "null_foscttm", "oracle", "gate", "threshold", "paired_beats", "standing"
)  # fmt: skip


def split_of(manifest: Manifest, items: Items, seed: int, arrays: tuple[Array, Array] | None = None) -> Split:
    counts, pairs = (len(items.ids("x")), len(items.ids("y"))), manifest.map.pairs
    known = _known_pairs(items) if isinstance(pairs, str) else splits.NO_PAIRS
    if not manifest.paired:
        return splits.unpaired(*counts, known, seed)
    truth = np.column_stack(items.partners())
    holdout = manifest.map.holdout
    held = np.array(items.columns["x"]["part"]) == holdout.part if isinstance(holdout, HeldPart) else holdout
    return splits.paired(*counts, truth, known if isinstance(pairs, str) else pairs, held, seed, arrays)


def _known_pairs(items: Items) -> Indices:
    row_of = [
        {number: row for row, number in enumerate(items.columns[side]["pair"]) if number is not None}
        for side in SIDES
    ]
    return np.array([[rows[number] for rows in row_of] for number in range(len(row_of[0]))])


def check_items(manifest: Manifest, items: Items) -> None:
    split = split_of(manifest, items, manifest.seeds[0])
    blind.check_sizes(len(split.x), len(split.y), manifest.map)


def check_view(manifest: Manifest, items: Items, side: Side, name: str, array: Array) -> None:
    source = getattr(manifest, side)[name].file or f"{side}.{name}"
    check_rows(array, source, items.ids(side))
    check_spread(array, source)


def run_cell(manifest: Manifest, items: Items, cell: Cell, x: Array, y: Array, device: Device) -> Outcome:
    settings, split, report = manifest.map, split_of(manifest, items, cell.seed, (x, y)), stages(cell.name)
    if manifest.paired:
        taking_part = len(split.training) + (0 if split.overlapping else len(split.scored))
        if copies := len(items.partners()[0]) - taking_part:
            say(f"{cell.name}: {copies:,} pairs only repeat others, so they take no part.")
    blind.check_sizes(len(split.x), len(split.y), settings)
    problem, x_mean, y_mean = blind.pose(x, y, split, cell.seed, device)
    fit = blind.fit(problem, settings, report)

    # The blind answer is fixed. Only from here on is the truth used.
    witnesses = fit.witnesses | {"map": fit.map, "x-mean": x_mean, "y-mean": y_mean}
    values: Json = {
        "rows": {
            "x": len(split.x),
            "y": len(split.y),
            "known": len(split.known),
            "scored": len(split.scored),
        },
        "objectives": {"challenger": None} | fit.objectives,
        "chosen": fit.chosen,
        "scores": None,
        **dict.fromkeys(TRUTH_KEYS),
    }
    if not (manifest.paired or settings.labels):
        return Outcome(values, witnesses)
    gallery = _gallery(items, split, x, y, paired=manifest.paired)
    prepared = gallery.prepared(x_mean, y_mean, device)
    values["scores"] = {"blind": scoring.score(prepared, fit.map)}
    if not manifest.paired:
        return Outcome(values, witnesses)

    report("Refining from the paired map, for the gate")
    true_pairs = scoring.prepared_pairs(x, y, split.training, x_mean, y_mean, device)
    chain, gate_witnesses = blind.refine_from_pairs(problem, settings, fit, true_pairs)
    values["gate"] = {
        "objective": chain.objective,
        "foscttm": scoring.foscttm(prepared.x, prepared.y, chain.map),
        "state": rules.gate(chain.objective, fit.objectives[fit.chosen]),
    }
    del problem, prepared
    report("Fitting the controls")
    nulls, luck = scoring.null_controls(x, y, split, gallery, settings.nulls, cell.seed, device)
    values["scores"] |= scoring.paired_controls(x, y, split, gallery, device) | nulls
    values |= _judgement(values["scores"], luck, split, settings.margin)
    if gallery.x_classes is not None and gallery.y_classes is not None:
        values["oracle"] = {
            "x_to_y": retrieval.oracle(gallery.y_classes),
            "y_to_x": retrieval.oracle(gallery.x_classes),
        }
    return Outcome(values, witnesses | gate_witnesses)


def _gallery(items: Items, split: Split, x: Array, y: Array, *, paired: bool) -> Gallery:
    x_rows, y_rows = split.scored.T if paired else (slice(None), slice(None))
    if "class" not in items.columns["x"]:
        return Gallery(x[x_rows], y[y_rows], paired)
    classes, _ = numbered([*items.columns["x"]["class"], *items.columns["y"]["class"]])
    x_classes, y_classes = classes[: len(x)], classes[len(x) :]
    return Gallery(x[x_rows], y[y_rows], paired, x_classes[x_rows], y_classes[y_rows])


def _judgement(scores: Json, luck: list[float], split: Split, margin: float) -> Json:
    found, paired = (scores[name]["x_to_y"]["foscttm"] for name in ("blind", "paired"))
    to_beat = rules.threshold(luck, len(split.scored), margin, cross_fitted=split.overlapping)
    return {
        "foscttm": found,
        "paired_foscttm": paired,
        "null_foscttm": luck,
        "threshold": to_beat,
        "paired_beats": paired < to_beat,
        "standing": rules.standing(found, paired, to_beat),
    }


def summarise(manifest: Manifest, cells: list[Json]) -> Json:
    failed = sum(cell["status"] == "failed" for cell in cells)
    summary: Json = {"cells": len(cells), "failed": failed, "pairings": []}
    if failed or not manifest.paired:
        return summary | {"verdict": "withheld" if failed else "unscored"}
    for (x, y), group in groupby(cells, key=lambda cell: (cell["x"], cell["y"])):
        seeds = list(group)
        standing = rules.common([cell["standing"] for cell in seeds], otherwise="partial")
        outcome = rules.decide([cell["paired_beats"] for cell in seeds], standing)
        summary["pairings"].append({"x": x, "y": y, "standing": standing, "verdict": outcome})
    return summary | {"verdict": rules.common([p["verdict"] for p in summary["pairings"]], otherwise="mixed")}
