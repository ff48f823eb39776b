"""Reported values against recomputed ones, where rounding may leave a choice."""

from collections import OrderedDict
from collections.abc import Callable
from functools import cache
from typing import Any

from replay.format_1 import UNREPORTED
from replay.shapes import agree, is_number, require, require_keys

MARGIN, OBJECTIVE_MARGIN = 1e-12, 1e-7
BAND = 5e-7


def below(low: float, high: float) -> set[bool]:
    """What low < high may come to."""
    return {True, False} if abs(low - high) <= MARGIN else {low < high}


class Agreement:
    """Some comparisons. `borderline` says whether any of them needed the format's allowance."""

    def __init__(self, where: str) -> None:
        self.where = where
        self.borderline = False

    def banded(self, found: Any, take: Callable[[float], Any], name: str) -> Any:
        """Compare all that `take` gives for a shift of the bars. Returns it, or what is borderline."""
        take = cache(take)
        return self._compare(found, take(0.0), lambda: [take(BAND), take(-BAND)], name)

    def value(self, found: Any, expected: Any, name: str) -> Any:
        """The same, for what no tie can move."""
        return self.banded(found, lambda _: expected, name)

    def outcome(self, found: Any, possible: set[Any], name: str) -> Any:
        """The reported outcome of some comparisons, if it is one of those that they may come to."""
        self.borderline |= len(possible) > 1
        expected = next((option for option in possible if option == found), min(possible, key=str))
        agree(found, expected, name, self.where)
        return expected

    def _compare(self, found: Any, expected: Any, ends: Callable[[], list[Any]], name: str) -> Any:
        def inner(key: str | int) -> Any:
            label = f"{name}[{key}]" if isinstance(key, int) else f"{name}.{key}"
            return self._compare(found[key], expected[key], lambda: [end[key] for end in ends()], label)

        if found is UNREPORTED:
            return expected
        if isinstance(expected, dict):
            require_keys(found, expected, f"{self.where}, {name}")
            if isinstance(expected, OrderedDict):
                agree(list(found), list(expected), name, f"{self.where}, its order")
            return {key: inner(key) for key in expected}
        if isinstance(expected, list):
            fits = type(found) is list and len(found) == len(expected)
            require(fits, name, self.where, f"a list of {len(expected)} numbers", found)
            return [inner(index) for index in range(len(expected))]
        if isinstance(expected, float) and is_number(found) and abs(found - expected) > MARGIN:
            low, high = sorted(ends())
            if low - MARGIN <= found <= high + MARGIN:
                self.borderline = True
                return float(found)
        agree(found, expected, name, self.where, MARGIN)
        return expected
