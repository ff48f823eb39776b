"""The table of a `match` record: a row for each cell, or in a large record for all of a condition's seeds."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from replay.match.wording import Cells, count_searched

MOST_SINGLE_CELLS, MOST_ROWS = 24, 60


def table(cells: Cells, seeds: int) -> list[list[str]]:
    pooled = len(cells) > MOST_SINGLE_CELLS
    columns = POOLED if pooled else SEARCHED if count_searched(cells) else ENUMERATED
    step = seeds if pooled else 1
    groups = [cells[start : start + step] for start in range(0, len(cells), step)]
    rows = [[f"mean of {step} seeds" if step > 1 else "cell", *columns, "gate"]]
    for group in groups[:MOST_ROWS]:
        name = group[0]["name"].removesuffix(f"__seed{group[0]['seed']}" if step > 1 else "")
        done = [cell for cell in group if cell["status"] == "done"]
        rows.append([name, *(column(done) if done else "-" for column in columns.values()), _gates(group)])
    if len(groups) > MOST_ROWS:
        rows.append([f"{len(groups) - MOST_ROWS:,} more rows", *[""] * len(columns), "see --json"])
    return rows


def _gates(cells: Cells) -> str:
    # A search does not prove `deeper`, so the table never shows the bare word for it.
    gates = Counter(cell.get("gate", "failed") or "-" for cell in cells if cell.get("proved") is not False)
    gates += Counter("deeper*" for cell in cells if cell.get("proved") is False)
    words = [gate if len(gates) == 1 else f"{gates[gate]} {gate}" for gate in sorted(gates)]
    marks = [mark for mark in ("borderline", "free_basis") if any(cell.get(mark) for cell in cells)]
    return ", ".join(words + marks).replace("_", " ")


def _mean(key: str, written: Callable[[float, int], str]) -> Callable[[Cells], str]:
    """A column of a key's mean over the cells that have it. `written` gets the mean and n."""

    def column(cells: Cells) -> str:
        values = [cell[key] for cell in cells if cell[key] is not None]
        return written(sum(values) / len(values), cells[0]["n"]) if values else "-"

    return column


def _cost(value: float, n: int) -> str:
    return f"{value:.6f}" if value == 0 or 1e-5 <= value < 100 else f"{value:.2e}"


def _correlation(value: float, n: int) -> str:
    return f"{value:.3f}"


def _share(value: float, n: int) -> str:
    return f"{value:.0f}/{n}" if value.is_integer() else f"{value:.1f}/{n}"


def _rank(cells: Cells) -> str:
    low, high = cells[0]["truth_rank"], cells[0]["truth_rank_high"]
    return "-" if low is None else str(low) if low == high else f"{low}-{high}"


ENUMERATED: dict[str, Callable[[Any], str]] = {
    "correct": _mean("correct", _share),
    "truth rank": _rank,
    "best cost": _mean("best_cost", _cost),
    "truth cost": _mean("truth_cost", _cost),
    "gap": _mean("gap", _cost),
    "optima": lambda cells: str(cells[0]["optima"]),
    "Pearson": _mean("pearson", _correlation),
}
POOLED = {
    "correct": ENUMERATED["correct"],
    "cheapest": _mean("cheapest_correct", _share),
    "answer cost": ENUMERATED["best cost"],
    "truth r": _mean("truth_pearson", _correlation),
}
SEARCHED = {key: POOLED[key] for key in ("correct", "cheapest", "answer cost")} | {
    "truth cost": ENUMERATED["truth cost"],
    "rival cost": _mean("rival_cost", _cost),
    "truth r": POOLED["truth r"],
}
