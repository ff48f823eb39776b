"""The `match` analysis: assign n things to n things by their distances alone."""

import math
from collections import Counter

import numpy as np

from capsule.analyses import Json, Outcome, Table
from capsule.device import Device
from capsule.draws import shuffle
from capsule.errors import InputError
from capsule.match import exhaustive, fields
from capsule.match.enumeration import every_cost
from capsule.match.fields import Assignment, Field
from capsule.study.items import Array, Items
from capsule.study.manifest import Cell, Manifest, Side
from capsule.terminal import listed

USES_GPU = False
FEWEST_ITEMS, MOST_ITEMS = 3, 12
MOST_ITEMS_WITH_EVERY_COST = 7
SMALLEST, LARGEST = 1e-100, 1e100
# Distances computed in float32 miss symmetry and a zero diagonal by up to this share of the largest.
FLOAT32_SLACK = 2e-3
GATES = ("deeper", "tied", "shallower")
TRUTH_KEYS = ("truth_cost", "truth_pearson", *exhaustive.Standing._fields, "correct", "gate")


def _rows(manifest: Manifest, items: Items) -> dict[Side, Assignment]:
    """The stored rows that take part, in their stored order."""
    if not manifest.paired:
        return {"x": np.arange(len(items.ids("x"))), "y": np.arange(len(items.ids("y")))}
    x_rows, y_rows = items.partners()
    return {"x": x_rows, "y": np.sort(y_rows)}


def check_items(manifest: Manifest, items: Items) -> None:
    n, other = map(len, _rows(manifest, items).values())
    if n != other:
        raise InputError(f"Matching is one to one, but x has {n:,} rows and y has {other:,}.")
    if n < FEWEST_ITEMS:
        raise InputError(
            f"Matching needs at least {FEWEST_ITEMS} items to tell anything apart; there are {n}."
        )
    if n > MOST_ITEMS:
        raise InputError(
            f"Matching tries every assignment, which is possible for at most {MOST_ITEMS} items; there are "
            f"{n:,}. Choose fewer, or fit a map with `capsule align`."
        )


def check_view(manifest: Manifest, items: Items, side: Side, name: str, array: Array) -> None:
    view = getattr(manifest, side)[name]
    source, rows = view.file or f"{side}.{name}", _rows(manifest, items)[side]
    ids = np.array(items.ids(side), dtype=object)[rows]
    sizes = np.abs(array[rows]).max(axis=1).astype(np.float64)
    if (extreme := (sizes > LARGEST) | ((sizes > 0) & (sizes < SMALLEST))).any():
        raise InputError(f"{source}: rescale it. Values of row {listed([*ids[extreme]])} are beyond 1e±100.")
    if view.distances:
        _check_distances(array[np.ix_(rows, rows)], source, [*ids], manifest.match.distance)
    elif manifest.match.distance == "cosine" and not sizes.all():
        raise InputError(
            f"{source}: row {listed([*ids[sizes == 0]])} is all zeros, so it has no cosine distance. "
            "Remove it, or use Euclidean distance."
        )


def _check_distances(matrix: Array, source: str, ids: list[str], kind: str) -> None:
    slack = FLOAT32_SLACK * np.abs(matrix).max()
    faults = {
        "the diagonal must be zero (for similarities, give 1 minus them)": np.diag(
            abs(matrix.diagonal()) > slack
        ),
        "distances cannot be negative": matrix < -slack,
        "the matrix must be symmetric": np.abs(matrix - matrix.T) > slack,
        "a cosine distance is at most 2": (matrix > 2 + slack) & (kind == "cosine"),
    }
    for rule, broken in faults.items():
        for row, column in np.argwhere(broken)[:1]:
            raise InputError(
                f"{source}: {rule}, but row {ids[row]}, column {ids[column]} is {matrix[row, column]}."
            )


def _field(manifest: Manifest, side: Side, name: str, array: Array, rows: Assignment) -> Field:
    if getattr(manifest, side)[name].distances:
        field = fields.supplied(array[np.ix_(rows, rows)])
    else:
        field = (fields.cosine if manifest.match.distance == "cosine" else fields.euclidean)(array[rows])
    return fields.zscored(field) if manifest.match.zscore else field


def run_cell(manifest: Manifest, items: Items, cell: Cell, x: Array, y: Array, device: Device) -> Outcome:
    rows = _rows(manifest, items)
    x_field, y_field = (
        _field(manifest, "x", cell.x, x, rows["x"]),
        _field(manifest, "y", cell.y, y, rows["y"]),
    )
    a, b, n = x_field.distances, y_field.distances, len(rows["x"])
    tolerance = fields.tolerance(
        a, b, unit_scale=manifest.match.distance == "cosine" or manifest.match.zscore
    )

    x_order, y_order = shuffle(cell.seed, "match/x", 0, n), shuffle(cell.seed, "match/y", 0, n)
    solution = exhaustive.solve(fields.reordered(a, x_order), fields.reordered(b, y_order), tolerance)
    answer = y_order[solution.answer][np.argsort(x_order)]

    partner_of = dict(zip(rows["x"].tolist(), rows["y"][answer].tolist(), strict=True))
    values: Json = {
        "n": n,
        "exhaustive": True,
        "assignments": math.factorial(n),
        "assignment": [partner_of.get(row) for row in range(len(x))],
        "best_cost": solution.best_cost,
        "optima": solution.optima,
        "gap": solution.gap,
        "pearson": fields.pearson(x_field, y_field, answer),
        **dict.fromkeys(TRUTH_KEYS),
    }
    if manifest.paired:
        truth = np.searchsorted(rows["y"], items.partners()[1])
        standing = exhaustive.standing(a, b, truth, solution.best_cost, tolerance)
        values |= standing._asdict() | {
            "truth_cost": fields.cost(a, b, truth),
            "truth_pearson": fields.pearson(x_field, y_field, truth),
            "correct": int(np.count_nonzero(answer == truth)),
            "gate": exhaustive.gate(standing),
        }
    return Outcome(values, {"costs": every_cost(a, b)} if n <= MOST_ITEMS_WITH_EVERY_COST else {})


def summarise(manifest: Manifest, cells: list[Json]) -> Json:
    gates = Counter(cell.get("gate") for cell in cells)
    failed = sum(cell["status"] == "failed" for cell in cells)
    if failed or not manifest.paired:
        outcome = "withheld" if failed else "unscored"
    else:
        outcome = (
            "recovered" if gates["deeper"] == len(cells) else "mixed" if gates["deeper"] else "not recovered"
        )
    return {
        "cells": len(cells),
        "failed": failed,
        **{gate: gates[gate] for gate in GATES},
        "verdict": outcome,
    }


def table(cells: list[Json]) -> Table:
    def number(value: float | None, form: str = "#.4g") -> str:
        return "-" if value is None else format(value, form)

    def row(cell: Json) -> list[str]:
        low, high = cell["truth_rank"], cell["truth_rank_high"]
        return [
            cell["name"].replace("__", " + "),
            "-" if low is None else f"{cell['correct']}/{cell['n']}",
            "-" if low is None else f"{low:,}" + (f"-{high:,}" if high > low else ""),
            *(number(cell[key]) for key in ("best_cost", "truth_cost")),
            number(cell["gap"], ".1e"),
            number(cell["pearson"], ".3f"),
            cell["gate"] or "-",
        ]

    header = ["pairing", "correct", "truth rank", "best cost", "truth cost", "gap", "Pearson", "gate"]
    return Table(header, [row(cell) for cell in cells])


def verdict(results: Json) -> str:
    summary, cells = results["summary"], results["cells"]
    n, total = cells[0]["n"], cells[0]["assignments"]
    if summary["verdict"] == "unscored":
        answers = "\n".join(f"{c['name']}: {c['assignment']} (optima: {c['optima']:,})" for c in cells)
        return f"No truth is known, so nothing is scored. The row of y for each row of x:\n{answers}"
    findings = {
        "deeper": f"the true assignment is the only cheapest of all {total:,}",
        "tied": "the truth ties with another assignment, so the distances cannot decide",
        "shallower": "a wrong assignment fits the distances better than the truth",
    }
    sentences = [
        f"In {summary[gate]} of {len(cells)} cells, {finding}."
        if len(cells) > 1
        else f"{finding.capitalize()}."
        for gate, finding in findings.items()
        if summary[gate]
    ]
    caution = f"These are {n} observations; a random assignment gets one right."
    return " ".join([f"{summary['verdict'].capitalize()}.", *sentences, caution])


def changes(cells: list[tuple[Json, Json]]) -> str:
    changed = [
        f"{cell['name']} {key} {reference[key]} -> {cell[key]}"
        for cell, reference in cells
        for key in ("assignment", "truth_rank", "gate")
        if cell[key] != reference[key]
    ]
    return f"Changed: {'; '.join(changed)}." if changed else "No assignment or rank changed."
