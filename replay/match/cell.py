"""One finished cell, from its features to every key that it reports.

Where rounding leaves a value open, the reported one is checked to be possible and then adopted. Everything
that follows from it is still recomputed, and in the end every key is compared.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from replay import format_1
from replay.errors import Disagreement
from replay.match import conditions, grading
from replay.match.costs import Costs
from replay.match.diagnostics import check_diagnostics
from replay.match.enumerated import EnumeratedCell
from replay.match.fields import Field, make_field
from replay.match.rows import Pairing
from replay.match.searched import SearchedCell
from replay.record import Cell, Record
from replay.shapes import agree_keys, require_keys

KEYS = (
    *("condition", "n", "exhaustive", "assignments", "assignment"),
    *("best_cost", "best_costs", "optima", "gap", "pearson"),
    *("truth_cost", "truth_pearson", "truth_rank", "truth_rank_high"),
    *("correct", "correct_min", "correct_mean", "correct_max"),
    *("rival_cost", "gate", "proved", "search_missed", "cheapest_correct"),
)
DERIVED_KEYS = ("grade", "by_hubness", "same_features")
COST_KEYS = ("best_cost", "best_costs", "gap", "truth_cost", "rival_cost")


def check_cell(record: Record, cell: Cell, condition: str | None, pairing: Pairing) -> dict[str, Any]:
    """The recomputed keys, and the marks `borderline`, `free_basis` and, if small, `answer_is_cheapest`."""
    settings, where = record.settings, f"cell {cell.name}"
    reported = format_1.match_cell(cell.reported) if record.format == 1 else cell.reported
    absent = format_1.MATCH_LACKS if record.format == 1 else ()
    derived_keys = [key for key in DERIVED_KEYS if key not in absent]
    require_keys(reported, [*KEYS, *derived_keys, "diagnostics"], where)
    exhaustive = pairing.n <= settings["exhaustive_up_to"]
    known: dict[str, Any] = {"condition": condition, "n": pairing.n, "exhaustive": exhaustive}
    agree_keys({key: reported[key] for key in known}, known, where)
    claimed = pairing.numbered(reported["assignment"], where)

    steps = settings["conditions"].get(condition, {})
    x, x_free = _conditioned_field(record, cell, steps, "x", cell.x, pairing.x_rows)
    y, y_free = _conditioned_field(record, cell, steps, "y", cell.y, pairing.y_rows)

    def check_costs(constant: tuple[bool, ...]) -> dict[str, Any]:
        costs = Costs(x, y, constant, settings["distance"], settings["zscore"])
        given = costs, pairing, reported, where
        checker = (
            EnumeratedCell(*given, cell.seed, record.deadline)
            if exhaustive
            else SearchedCell(*given, record.deadline, exact_rival=record.format > 1)
        )
        answer, keys = checker.recompute(claimed, partial(record.witness, cell))
        keys |= {"assignment": pairing.stored(answer), "pearson": costs.pearson(answer)}
        if pairing.truth is not None:
            keys |= {"truth_pearson": costs.pearson(pairing.truth), "correct": pairing.correct(answer)}
        expected = dict.fromkeys(KEYS) | known | keys  # A key that does not apply to this cell is null.
        margins = dict.fromkeys(COST_KEYS, costs.margin) | {"correct_mean": 1e-12}
        margins |= dict.fromkeys(("pearson", "truth_pearson"), costs.pearson_margin)
        agree_keys({key: reported[key] for key in KEYS}, {key: expected[key] for key in KEYS}, where, margins)
        return expected | {"borderline": checker.borderline}

    readings = list(product(x.constant(), y.constant()))
    keys = _first_that_agrees(check_costs, readings)
    partners = y if pairing.truth is None else y.reordered(pairing.truth)
    paired, squared = pairing.truth is not None, settings["distance"] == "euclidean"
    diagnostics, borderline = check_diagnostics(
        reported["diagnostics"], x, partners, paired, squared, cell.seed, where, absent
    )
    if derived_keys:
        derived = _derived(record, cell, paired)
        agree_keys({key: reported[key] for key in derived_keys}, derived, where)
        keys |= derived
    # Format 1's names differ.
    stored_names = zip(cell.reported["diagnostics"], reported["diagnostics"], strict=True)
    keys["diagnostics"] = {stored: diagnostics[name] for stored, name in stored_names}
    keys["borderline"] |= borderline or len(readings) > 1
    return keys | {"free_basis": x_free or y_free}


def _derived(record: Record, cell: Cell, paired: bool) -> dict[str, Any]:
    """The grade rests on the reported values and not the recomputed ones, so that rounding cannot move it."""
    x_shape, y_shape = record.shapes(cell)
    same = x_shape == y_shape and np.array_equal(record.features("x", cell.x), record.features("y", cell.y))
    return {
        "grade": grading.grade(cell.reported) if paired else None,
        "by_hubness": grading.by_hubness(cell.reported) if paired else None,
        "same_features": same,
    }


def _first_that_agrees(check: Callable[[Any], dict[str, Any]], readings: list[Any]) -> dict[str, Any]:
    disagreements = []
    for reading in readings:
        try:
            return check(reading)
        except Disagreement as error:
            disagreements.append(error)
    raise disagreements[0]


def _conditioned_field(
    record: Record, cell: Cell, steps: dict[str, Any], side: str, view: str, rows: list[int]
) -> tuple[Field, bool]:
    """The field, and whether its truncation had a free choice of basis."""
    array, where = record.features(side, view), f"cell {cell.name}, features/{side}/{view}.npy"
    if side == "y" and "omit" in steps:
        factors = {name: record.settings["factors"][name] for name in steps["omit"]}
        array = conditions.omit_factors(array, factors, where)
    kind = "distances" if "distances" in record.manifest[side][view] else record.settings["distance"]
    field, free = make_field(array, rows, kind, where), False
    if "rank" in steps:
        basis = record.witness(cell, f"basis-{side}")
        field, free = conditions.truncate(field, steps["rank"], basis, f"cell {cell.name}, basis-{side}.npy")
    if "noise" in steps:
        field = conditions.add_noise(field, steps["noise"], cell.seed, side)
    if "remove_hubs" in steps:
        field = conditions.remove_hubs(field)
    return field, free
