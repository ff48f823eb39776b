"""One finished cell, from its features to every key that it reports.

Where rounding leaves a value open, the reported one is checked to be possible and then adopted. Everything
that follows from it is still recomputed, and in the end every key is compared.
"""

from functools import partial
from typing import Any

from replay.match import conditions
from replay.match.costs import Costs
from replay.match.diagnostics import check_diagnostics
from replay.match.enumerated import EnumeratedCell
from replay.match.fields import Field, make_field
from replay.match.rows import Pairing
from replay.match.searched import SearchedCell
from replay.record import Cell, Record
from replay.shapes import agree_keys, require_keys

KEYS = (
    *(
        "condition",
        "n",
        "exhaustive",
        "assignments",
        "assignment",
        "best_cost",
        "best_costs",
        "optima",
        "gap",
    ),
    *("pearson", "truth_cost", "truth_pearson", "truth_rank", "truth_rank_high"),
    *("correct", "correct_min", "correct_mean", "correct_max"),
    *("rival_cost", "gate", "proved", "search_missed", "cheapest_correct", "diagnostics"),
)
COST_KEYS = ("best_cost", "best_costs", "gap", "truth_cost", "rival_cost")


def check_cell(record: Record, cell: Cell, condition: str | None, pairing: Pairing) -> dict[str, Any]:
    """The recomputed keys, and the marks `borderline` and `free_basis`."""
    settings, reported, where = record.settings, cell.reported, f"cell {cell.name}"
    require_keys(reported, KEYS, where)
    exhaustive = pairing.n <= settings["exhaustive_up_to"]
    keys: dict[str, Any] = {"condition": condition, "n": pairing.n, "exhaustive": exhaustive}
    agree_keys({key: reported[key] for key in keys}, keys, where)
    claimed = pairing.numbered(reported["assignment"], where)

    steps = settings["conditions"].get(condition, {})
    x, x_free = _conditioned_field(record, cell, steps, "x", cell.x, pairing.x_rows)
    y, y_free = _conditioned_field(record, cell, steps, "y", cell.y, pairing.y_rows)
    costs = Costs(x, y, settings["distance"], settings["zscore"])
    given = costs, pairing, reported, where
    checker = EnumeratedCell(*given, cell.seed) if exhaustive else SearchedCell(*given)
    answer, own_keys = checker.recompute(claimed, partial(record.witness, cell))
    keys |= own_keys | {"assignment": pairing.stored(answer), "pearson": costs.pearson(answer)}
    if pairing.truth is not None:
        keys |= {"truth_pearson": costs.pearson(pairing.truth), "correct": pairing.correct(answer)}
        y = y.reordered(pairing.truth)

    expected = dict.fromkeys(KEYS) | keys  # A key that does not apply to this cell is null.
    del expected["diagnostics"]
    margins = dict.fromkeys(COST_KEYS, costs.margin) | {"correct_mean": 1e-12}
    margins |= dict.fromkeys(("pearson", "truth_pearson"), costs.pearson_margin)
    agree_keys({key: reported[key] for key in expected}, expected, where, margins)
    paired, squared = pairing.truth is not None, settings["distance"] == "euclidean"
    diagnostics, borderline = check_diagnostics(
        reported["diagnostics"], x, y, paired, squared, cell.seed, where
    )
    marks = {"borderline": checker.borderline or borderline, "free_basis": x_free or y_free}
    return expected | {"diagnostics": diagnostics} | marks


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
