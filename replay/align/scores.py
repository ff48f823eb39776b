"""A fit's scores. Each function takes the `shift` of the bars last, so that it can be taken again."""

from collections import OrderedDict
from typing import Any

import numpy as np

from replay.align.fits import Fit, Sides, Workspace
from replay.align.metrics import Metric, Ranks
from replay.align.metrics.foscttm import foscttm
from replay.align.retrieval import Counts, Embedded, rank
from replay.align.rows import MAPPED_FLOOR, Indices, Matrix, Prepared, RowSets, unit
from replay.deadline import Deadline

WAYS = ("x_to_y", "y_to_x")
Folds = list[tuple[Sides, Matrix]]  # What prepares the rows, and the map: once, or for each fold.


def score_fit(fit: Fit, folds: Folds, score: dict[str, Any], shift: float) -> dict[str, Any]:
    """A direction for each way."""
    metrics, directions = fit.workspace.experiment.metrics, {}
    for way in WAYS[: 1 + score["both_ways"]] if fit.aligner else fit.sides():
        values = per_query(_count(fit, folds, score, way, shift), metrics)
        directions[way] = means(values)
        whole = {name: values[name] for name in values if not metrics[name].is_within_class}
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
    counts = rank(Embedded(unit(x @ mapping, MAPPED_FLOOR)), Embedded(y), np.arange(len(x)), shift, deadline)
    return float(foscttm(Ranks(*counts["partner"])).mean())


def _count(fit: Fit, folds: Folds, score: dict[str, Any], way: str, shift: float) -> Counts:
    sets, record, parts = fit.sets, fit.workspace.record, []

    def embed(own: Prepared, mapping: Matrix, side: str, rows: Indices) -> Embedded:
        vectors = own.of(rows)[:]
        if fit.aligner is None:  # A column of ones meets a probe's last row, so a similarity is u W + p.
            vectors = np.column_stack([vectors, np.ones(len(rows))])
        elif side == "x":
            vectors = unit(vectors @ mapping, MAPPED_FLOOR)
        return Embedded(vectors, fit.classes[side].codes[rows] if fit.classes else None)

    asking, offering = way[0], way[-1]
    for fold, (sides, mapping) in enumerate(folds):
        places = slice(fold, None, len(folds))
        queries = embed(sides[asking], mapping, asking, sets.rows(score["queries"], asking)[places])
        if fit.aligner is None:
            gallery, partners = Embedded(mapping.T, np.array(list(fit.targets))), None
        else:
            gallery = embed(sides[offering], mapping, offering, sets.rows(score["gallery"], offering))
            partners = _partners(sets, score)[places] if record.manifest["paired"] else None
        parts.append(rank(queries, gallery, partners, shift, record.deadline))
    return {target: np.hstack([part[target] for part in parts]) for target in parts[0]}


def _partners(sets: RowSets, score: dict[str, Any]) -> Indices:
    """The place of each query's pair in the gallery."""
    queries, gallery = sets.rows(score["queries"], "y"), sets.rows(score["gallery"], "y")
    order = np.argsort(gallery)
    return order[np.searchsorted(gallery, queries, sorter=order)]
