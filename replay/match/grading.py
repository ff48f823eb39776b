"""A cell's grade and the record's verdict. Both follow from reported values that were found to agree."""

import math
from typing import Any

GRADES = ("not recovered", "the search fell short", "mostly recovered", "recovered up to ties", "recovered")
NOT_RECOVERED, FELL_SHORT, MOSTLY_RECOVERED, UP_TO_TIES, RECOVERED = GRADES
FEWEST = 5  # Below this many items, a share of them or a correlation over them says too little.
SIDES_AGREE = 0.5
LEAST_RANK = 1.5  # Below this effective rank, a side is about one split of the items, and agrees too easily.
HUBS_AGREE, RESTS_AGREE, STANDARD_ERRORS = 0.9, 0.5, 3


def grade(cell: dict[str, Any]) -> str:
    n, tied = cell["n"], cell["gate"] == "tied" and not cell["search_missed"]
    rules = [
        (RECOVERED, cell["gate"] == "deeper" and cell["correct"] == n),
        (UP_TO_TIES, tied and cell["truth_pearson"] is not None and _tie_is_telling(cell)),
        (NOT_RECOVERED, tied or not _is_most(cell["cheapest_correct"], n)),
        (MOSTLY_RECOVERED, _is_most(cell["correct"], n)),
        (FELL_SHORT, True),
    ]
    return next(word for word, holds in rules if holds)


def _tie_is_telling(cell: dict[str, Any]) -> bool:
    """Few assignments tie. A search cannot count them, so rich sides must agree or over half be right."""
    if cell["exhaustive"]:
        return bool(cell["optima"] ** 2 <= math.factorial(cell["n"]))
    ranks = (cell["diagnostics"][f"effective_rank_{side}"] for side in "xy")
    are_rich = all(rank is not None and rank >= LEAST_RANK for rank in ranks)
    return bool(2 * cell["correct"] > cell["n"] or (cell["truth_pearson"] >= SIDES_AGREE and are_rich))


def by_hubness(cell: dict[str, Any]) -> bool:
    """Over half are right, the hubs agree, and the rests' cosine < min(0.5, 3 / sqrt(n (n - 3) / 2))."""
    n, hubs, rests = cell["n"], cell["diagnostics"]["hub_pearson"], cell["diagnostics"]["residual_pearson"]
    if n < FEWEST or 2 * cell["correct"] <= n or hubs is None or hubs < HUBS_AGREE:
        return False
    return rests is None or rests < min(RESTS_AGREE, STANDARD_ERRORS / math.sqrt(n * (n - 3) / 2))


def verdict(grades: list[str]) -> str:
    """Of a paired record in which no cell failed."""
    mixed = len({word in (NOT_RECOVERED, FELL_SHORT) for word in grades}) > 1
    return "mixed" if mixed else min(grades, key=GRADES.index)


def _is_most(count: int, n: int) -> bool:
    return count == n or (count >= FEWEST and 4 * count >= 3 * n)
