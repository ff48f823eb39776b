"""The verdict of a `match` record, what was recomputed for it, and what was not proved."""

from typing import Any

Cells = list[dict[str, Any]]

VERDICTS = {
    "withheld": "withheld. {failed} of {cells} cells failed.",
    "unscored": "unscored. No truth is known, so the assignments cannot be called right or wrong.",
    "recovered": "recovered. In every cell, the true pairing is {claim}.",
    "mixed": "mixed. The true pairing is {claim} in {recovered} of {cells} cells.",
    "not recovered": "not recovered. In no cell is the true pairing {claim}.",
}
ENUMERATED_CLAIM = "the only cheapest assignment"
SEARCHED_CLAIM = "both the blind answer and the only cheapest assignment known"
REMARKS = {
    "shallower": "A wrong assignment is cheaper in {shallower} of {cells}.",
    "tied": "The true pairing ties with another in {tied} of {cells}.",
    "unproved": "In {unproved} of {cells}, marked `deeper*`, no cheaper assignment was found; one may exist.",
    "missed": "The blind search missed a cheaper assignment in {missed} of {cells}.",
    "free": "In {free} of {cells}, marked `free basis`, another truncation to the same rank is as valid.",
    "borderline": "Another machine might round differently in {borderline} of {cells}, marked `borderline`.",
}
SEARCH_NOT_PROVED = (
    "that a searched cell has no cheaper assignment than those in the record, whatever its gate",
    "that a searched cell's answer came from a blind search, or from the `search` and `effort` named",
)
RANK_NOT_PROVED = ("that a truncation chose among equal eigenvalues without looking at the truth",)


def is_recovered(cell: dict[str, Any]) -> bool:
    return cell.get("gate") == "deeper" and cell["correct"] == cell["n"]


def count_searched(cells: Cells) -> int:
    return sum(cell.get("exhaustive") is False for cell in cells)


def coverage(cells: Cells, due: int) -> str:
    parts = []
    if due:
        parts.append(
            f"{sum(cell.get('assignments') or 0 for cell in cells):,} of {due:,} assignments recomputed"
        )
    if searched := count_searched(cells):
        parts.append(f"every swap tried in {searched:,} searched cell{'s' * (searched > 1)}")
    return "; ".join(parts) or "no cell recomputed"


def verdict(cells: Cells, summary: dict[str, Any]) -> str:
    facts = summary | {
        "claim": SEARCHED_CLAIM if count_searched(cells) else ENUMERATED_CLAIM,
        "recovered": sum(map(is_recovered, cells)),
        "unproved": sum(cell.get("proved") is False for cell in cells),
        "missed": sum(cell.get("search_missed") is True for cell in cells),
        "free": sum(cell.get("free_basis") is True for cell in cells),
        "borderline": sum(cell.get("borderline") is True for cell in cells),
    }
    sentences = [VERDICTS[summary["verdict"]], *(REMARKS[key] for key in REMARKS if facts[key])]
    return " ".join(sentences).format(**facts)


def not_proved(cells: Cells) -> tuple[str, ...]:
    free = any(cell.get("free_basis") for cell in cells)
    return (SEARCH_NOT_PROVED if count_searched(cells) else ()) + (RANK_NOT_PROVED if free else ())
