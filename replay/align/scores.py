"""A fit's scores. Each function takes the `shift` of the bars last, so that it can be taken again."""

from collections import OrderedDict
from typing import Any

import numpy as np

from replay.align.fits import Fit, Sides, Workspace
from replay.align.metrics import Metric, Ranks
from replay.align.metrics.foscttm import foscttm
from replay.align.retrieval import Counts, Embedded, rank
from replay.align.rows import MAPPED_FLOOR, Indices, Matrix, unit
from replay.deadline import Deadline

WAYS = ("x_to_y", "y_to_x")
Folds = list[tuple[Sides, Matrix]]  # What prepares the rows, and the map: once, or for each fold.


def score_fit(fit: Fit, folds: Folds, score: dict[str, Any], shift: float) -> dict[str, Any]:
    """A direction for each way."""
    workspace, directions = fit.workspace, {}
    for way, counts in _count(fit, folds, score, shift).items():
        values = per_query(counts, workspace.experiment.metrics)
        directions[way] = means(values)
        whole = {
            name: values[name] for name in values if not workspace.experiment.metrics[name].is_within_class
        }
        for kind in score["by"]:
            column = fit.classes if kind == "class" and fit.classes else fit.sets.groups
            entries = column[way[0]].among(fit.sets.rows(score["queries"], way[0]))
            directions[way][f"by_{kind}"] = OrderedDict(
                (name, {"queries": len(places)} | means(whole, places)) for name, places in entries.items()
            )
    return directions


def per_query(counts: Counts, metrics: dict[str, Metric]) -> dict[str, Matrix]:
    """The values of each metric that has what it needs, for the queries that count, if there are any."""
    values = {}
    for name, metric in metrics.items():
        if (own := counts.get(metric.target)) is not None:
            own = own[:, Ranks(*own).size >= 2] if metric.is_within_class else own
            if own.size:
                values[name] = metric.value(Ranks(*own))
    return values


def means(values: dict[str, Matrix], places: Indices | slice = slice(None)) -> dict[str, Any]:
    return {name: float(own[places].mean()) for name, own in values.items()}


def oracle(workspace: Workspace) -> dict[str, Any]:
    """For a ranker that knows the partner's class: ahead = 0, and level is the size of that class."""
    sets, directions = workspace.sets, {}
    for way in WAYS:
        classes = sets.classes["class"][way[-1]].codes[sets.rows("scored", way[-1])]
        counts = np.array(np.broadcast_arrays(0, np.bincount(classes)[classes], 1, len(classes)))
        directions[way] = means(per_query({"partner": counts}, workspace.experiment.metrics))
    return directions


def forward_foscttm(x: Matrix, y: Matrix, mapping: Matrix, deadline: Deadline, shift: float) -> float:
    """From x to y, for q prepared pairs x (q, a) and y (q, b) under a map (a, b)."""
    mapped = unit(x @ mapping, MAPPED_FLOOR)
    queries = Embedded(mapped, partner=np.einsum("ij,ij->i", mapped, y))
    [counts] = rank(queries, Embedded(y), shift, False, deadline)
    return float(foscttm(Ranks(*counts["partner"])).mean())


def _count(fit: Fit, folds: Folds, score: dict[str, Any], shift: float) -> dict[str, Counts]:
    deadline = fit.workspace.record.deadline
    if fit.aligner is None:
        [(sides, mapping)] = folds
        [(side, own)] = sides.items()
        rows = fit.sets.rows(score["queries"], side)
        classes = fit.sets.classes[fit.settings["classes"]][side].codes[rows]
        # A column of ones meets the map's last row, so the similarities are u W + p.
        queries = Embedded(np.column_stack([own.of(rows)[:], np.ones(len(rows))]), classes)
        return {
            side: rank(queries, Embedded(mapping.T, np.array(list(fit.targets))), shift, False, deadline)[0]
        }
    if score["both_ways"] and score["queries"] == score["gallery"] and len(folds) == 1:
        return dict(
            zip(WAYS, rank(*_embed(fit, *folds[0], score, WAYS[0]), shift, True, deadline), strict=True)
        )
    counts = {}
    for way in WAYS[: 1 + score["both_ways"]]:
        parts = []
        for fold, (sides, mapping) in enumerate(folds):
            queries, gallery = _embed(fit, sides, mapping, score, way)
            parts += rank(queries[fold :: len(folds)], gallery, shift, False, deadline)
        counts[way] = {target: np.hstack([part[target] for part in parts]) for target in parts[0]}
    return counts


def _embed(
    fit: Fit, sides: Sides, mapping: Matrix, score: dict[str, Any], way: str
) -> tuple[Embedded, Embedded]:
    """The queries and the gallery. If they are one set, either may serve as the queries."""

    def embed(side: str, name: str) -> tuple[Matrix, Indices | None]:
        rows = fit.sets.rows(name, side)
        vectors = sides[side].of(rows)[:]
        vectors = unit(vectors @ mapping, MAPPED_FLOOR) if side == "x" else vectors
        return vectors, fit.classes[side].codes[rows] if fit.classes else None

    (first, asked), (second, offered) = embed(way[0], score["queries"]), embed(way[-1], score["gallery"])
    if not fit.workspace.record.manifest["paired"]:
        return Embedded(first, asked), Embedded(second, offered)
    if score["queries"] == score["gallery"]:
        partner = np.einsum("ij,ij->i", first, second)
        return Embedded(first, asked, partner, offered), Embedded(second, offered, partner, asked)
    # Only a design has two sets. They are in increasing order, and a pair has one class.
    places = np.searchsorted(fit.sets.rows(score["gallery"], "y"), fit.sets.rows(score["queries"], "y"))
    return Embedded(first, asked, np.einsum("ij,ij->i", first, second[places]), asked), Embedded(
        second, offered
    )
