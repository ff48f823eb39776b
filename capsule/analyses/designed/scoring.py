"""Scoring a fixed fit on each of a design's sets of queries."""

from functools import lru_cache

import numpy as np

from capsule.analyses import Json, Outcome
from capsule.analyses.designed.rows import StoredSets
from capsule.design import controls
from capsule.design.settings import Fit, Score
from capsule.device import Device
from capsule.maps import retrieval
from capsule.maps.retrieval import Queries
from capsule.solvers.arrays import Array, numbered, place
from capsule.solvers.linear import prepare
from capsule.study.items import Items
from capsule.study.manifest import Cell, Manifest, Side


def score_cell(
    manifest: Manifest, items: Items, cell: Cell, x: Array, y: Array, fit: Outcome, device: Device
) -> Json:
    sets = StoredSets(manifest, items)
    rule, matrix = sets.design.fits[str(cell.condition)], fit.witnesses["map"]

    @lru_cache(maxsize=2)  # Scores often share their gallery, which is the large part.
    def prepared(side: Side, name: str) -> Array:
        rows = (x if side == "x" else y)[sets.stored(side, name)]
        return place(prepare(rows, fit.witnesses[f"{side}-mean"]), device)

    scores: Json = {}
    for name, score in sets.design.scores.items():
        if rule.kind == "probe":
            [side] = rule.sets
            scores[name] = {side: _probed(sets, score, rule, prepared(side, score.queries), matrix, device)}
            continue
        gallery, queries = prepared("y", score.gallery), prepared("x", score.queries)
        scores[name] = {
            "x_to_y": _retrieved(sets, score, *retrieval.cosine_factors(queries, gallery, matrix))
        }
        if score.both_ways:
            sides = retrieval.cosine_factors(
                prepared("x", score.gallery), prepared("y", score.queries), matrix
            )
            scores[name]["y_to_x"] = _retrieved(sets, score, *sides[::-1])
    return {"scores": scores}


def _retrieved(sets: StoredSets, score: Score, queries: Array, gallery: Array) -> Json:
    partners = np.searchsorted(sets.sets[score.gallery], sets.sets[score.queries])
    column = next(iter(sets.classes.values()), None)
    classes = numbered(sets.column(column, score.gallery))[0] if column else None
    counted = retrieval.count(
        queries, gallery, partners, None if classes is None else classes[partners], classes
    )
    return _direction(sets, score, counted, len(gallery), column)


def _probed(sets: StoredSets, score: Score, fit: Fit, queries: Array, matrix: Array, device: Device) -> Json:
    column = sets.classes[str(fit.classes)]
    trained, numbers = numbered(sets.column(column, *fit.sets.values()))
    truth = np.array([numbers.get(name, -1) for name in sets.column(column, score.queries)])
    offset = place(controls.intercept(trained, priors=fit.priors), device)
    counted = retrieval.count(queries, place(matrix.T, device), None, truth, np.arange(len(numbers)), offset)
    return _direction(sets, score, counted, len(numbers), column)


def _direction(
    sets: StoredSets, score: Score, counted: Queries, size: int, classes: list[str] | None
) -> Json:
    found = retrieval.measures(counted, size) | {"by_group": None, "by_class": None}
    for kind in score.by:
        column = sets.groups if kind == "group" else classes
        assert column
        numbers, names = numbered(sets.column(column, score.queries))
        found[f"by_{kind}"] = by = {}
        for name, number in names.items():
            some = np.flatnonzero(numbers == number)
            by[name] = {"queries": len(some)} | retrieval.measures(retrieval.among(counted, some), size)
            del by[name]["within_class"]
    return found
