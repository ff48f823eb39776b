"""How much of the truth a matching recovered, from a cell's reported numbers."""

import math

from capsule.study.manifest import Json

RECOVERED, TIES, MOSTLY = "recovered", "recovered up to ties", "mostly recovered"
FELL_SHORT, NOT_RECOVERED = "the search fell short", "not recovered"
# Chance gets five or more right four times in a thousand.
MOST, FEWEST_RIGHT = 0.75, 5
LEAST_TRUTH_PEARSON, LEAST_EFFECTIVE_RANK = 0.5, 1.5
LEAST_HUB_PEARSON, MOST_RESIDUAL_PEARSON, MARGIN = 0.9, 0.5, 3


def _is_most(correct: int, n: int) -> bool:
    return correct == n or correct >= max(MOST * n, FEWEST_RIGHT)


def _ties_are_few(cell: Json) -> bool:
    """If nearly every assignment ties, as on a constant field, then nothing was found."""
    if cell["truth_pearson"] is None:
        return False
    if cell["exhaustive"]:
        return cell["optima"] ** 2 <= cell["assignments"]
    # A search cannot count them. So the answer must be near the truth, or the fields agree in more than
    # one split of the rows in two.
    ranks = [cell["diagnostics"][f"effective_rank_{side}"] or 0 for side in "xy"]
    agree = cell["truth_pearson"] >= LEAST_TRUTH_PEARSON and min(ranks) >= LEAST_EFFECTIVE_RANK
    return agree or 2 * cell["correct"] > cell["n"]


def grade(cell: Json) -> str:
    n, gate = cell["n"], cell["gate"]
    if gate == "deeper" and cell["correct"] == n:
        return RECOVERED
    if gate == "tied" and not cell["search_missed"]:
        return TIES if _ties_are_few(cell) else NOT_RECOVERED
    if not _is_most(cell["cheapest_correct"], n):
        return NOT_RECOVERED
    return MOSTLY if _is_most(cell["correct"], n) else FELL_SHORT


def overall(cells: list[Json]) -> str:
    """Their lowest grade, unless some found most of the truth and others did not."""
    grades = {cell["grade"] for cell in cells}
    for alike in ((MOSTLY, TIES, RECOVERED), (NOT_RECOVERED, FELL_SHORT)):
        if grades <= set(alike):
            return min(grades, key=alike.index)
    return "mixed"


def by_hubness(cell: Json) -> bool:
    """Whether the sides agree in how near each row is to everything, and in nothing else."""
    n, hubs, rest = cell["n"], cell["diagnostics"]["hub_pearson"], cell["diagnostics"]["residual_pearson"]
    if n < FEWEST_RIGHT or 2 * cell["correct"] <= n or hubs is None or hubs < LEAST_HUB_PEARSON:
        return False
    return rest is None or rest < min(MOST_RESIDUAL_PEARSON, MARGIN / math.sqrt(n * (n - 3) / 2))
