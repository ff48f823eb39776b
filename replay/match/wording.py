"""The table and the verdict of a `match` record."""

from typing import Any

HEADINGS = ["cell", "correct", "truth rank", "best cost", "truth cost", "gap", "optima", "Pearson", "gate"]
VERDICTS = {
    "withheld": "withheld. {failed} of {cells} cells failed.",
    "unscored": "unscored. No truth is known, so the assignments cannot be called right or wrong.",
    "recovered": "recovered. In every cell, the true pairing is the only cheapest assignment.",
    "mixed": "mixed. The true pairing is the only cheapest assignment in {deeper} of {cells} cells.",
    "not recovered": "not recovered. In no cell is the true pairing the only cheapest assignment.",
}


def table(cells: list[dict[str, Any]]) -> list[list[str]]:
    return [HEADINGS, *map(_row, cells)]


def verdict(summary: dict[str, Any]) -> str:
    words = VERDICTS[summary["verdict"]]
    if summary["shallower"]:
        words += " A wrong assignment is cheaper in {shallower} of {cells}."
    if summary["tied"]:
        words += " The true pairing ties with another in {tied} of {cells}."
    return words.format(**summary)


def _row(cell: dict[str, Any]) -> list[str]:
    if cell["status"] == "failed":
        return [cell["name"], *"-" * (len(HEADINGS) - 2), "failed"]
    correct = rank = "-"
    if cell["gate"]:
        low, high = cell["truth_rank"], cell["truth_rank_high"]
        correct, rank = f"{cell['correct']}/{cell['n']}", str(low) if low == high else f"{low}-{high}"
    costs = [_cost(cell[key]) for key in ("best_cost", "truth_cost", "gap")]
    pearson = "-" if cell["pearson"] is None else f"{cell['pearson']:.3f}"
    gate = (cell["gate"] or "-") + (", borderline" if cell["borderline"] else "")
    return [cell["name"], correct, rank, *costs, str(cell["optima"]), pearson, gate]


def _cost(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.6f}" if value == 0 or 1e-5 <= value < 100 else f"{value:.2e}"
