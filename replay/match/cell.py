"""One cell: its keys and its witness, against the recomputed ones.

Where rounding leaves a value open, the reported one is checked to be possible and then adopted. Everything
that follows from it is still recomputed, and in the end every key is compared.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.draws import shuffle
from replay.match.census import Census, Optima, take_census
from replay.match.enumeration import Enumeration, orders
from replay.match.fields import Field, Rows, pearson, pearson_margin, tolerance_and_band
from replay.shapes import agree, agree_keys, is_number, require

TRUTH_KEYS = (
    *("truth_cost", "truth_pearson", "truth_rank", "truth_rank_high"),
    *("correct", "correct_min", "correct_mean", "correct_max", "gate"),
)


@dataclass(frozen=True)
class Pairing:
    """The stored rows that take part on each side, and the truth as an assignment among them."""

    x_rows: list[int]
    y_rows: list[int]
    x_stored: int
    truth: Rows | None

    def stored(self, assignment: Rows) -> list[int | None]:
        partners = {row: self.y_rows[place] for row, place in zip(self.x_rows, assignment, strict=True)}
        return [partners.get(row) for row in range(self.x_stored)]

    def numbered(self, stored: Any, where: str) -> Rows:
        """The inverse of `stored`, for a list that the record reports."""
        valid = type(stored) is list and len(stored) == self.x_stored
        partners = [stored[row] for row in self.x_rows if type(stored[row]) is int] if valid else []
        require(sorted(partners) == self.y_rows, "assignment", where, "a one-to-one assignment", stored)
        return np.array([self.y_rows.index(row) for row in partners])


class CellCheck:
    def __init__(self, a: Field, b: Field, pairing: Pairing, absolute: bool, seed: int, where: str) -> None:
        self.a, self.b, self.pairing, self.where = a, b, pairing, where
        self.tolerance, self.band = tolerance_and_band(a, b, absolute)
        self.n = len(a.matrix)
        # Enumerating in the solver's shuffled order makes the answer simply the first optimum.
        self.f, self.g = shuffle(self.n, seed, "match/x"), shuffle(self.n, seed, "match/y")
        self.enumeration = Enumeration(a.matrix[np.ix_(self.f, self.f)], b.matrix[np.ix_(self.g, self.g)])

    def check_witness(self, witness: NDArray[Any]) -> None:
        costs = Enumeration(self.a.matrix, self.b.matrix).costs_within(orders(self.n))
        fits = witness.dtype == np.float64 and witness.shape == costs.shape
        found = f"{witness.dtype} {witness.shape}"
        require(fits, "witness", f"{self.where}, costs.npy", f"{len(costs)} float64 costs", found)
        worst = int(np.abs(witness - costs).argmax())
        where = f"{self.where}, costs.npy[{worst}]"
        agree(float(witness[worst]), float(costs[worst]), "witness", where, 10 * self.band)

    def check_keys(self, reported: dict[str, Any]) -> dict[str, Any]:
        """The recomputed keys, and `borderline`."""
        truth = self.pairing.truth
        blind_truth = None if truth is None else self._shuffled(truth)
        census = take_census(self.enumeration, blind_truth, self.tolerance, self.band)
        narrow, wide = census.narrow, census.wide
        count = self._between(reported, "optima", max(narrow.count, 1), wide.count)
        # The producer's optima lie between the two sets, so if they are as many as one, they are that one.
        optima = next((optima for optima in (wide, narrow) if optima.count == count), None)
        if optima:
            answer = self.g[np.array(optima.first)][np.argsort(self.f)]
            gap = None if optima.next_cost == math.inf else optima.next_cost - census.best_cost
        else:
            answer = self._possible_answer(reported, census)
            gap = self.tolerance  # The next cost is in the band around the threshold.
        expected: dict[str, Any] = {
            "n": self.n,
            "exhaustive": True,
            "assignments": census.assignments,
            "best_cost": census.best_cost,
            "optima": count,
            "assignment": self.pairing.stored(answer),
            "gap": gap,
            "pearson": pearson(self.a, self.b, answer),
        }
        borderline = narrow.count != wide.count
        if truth is None:
            expected |= dict.fromkeys(TRUTH_KEYS)
        else:
            correct = int(np.count_nonzero(answer == truth))
            expected |= {"truth_cost": census.truth_cost, "truth_pearson": pearson(self.a, self.b, truth)}
            expected |= self._ranks(reported, census) | {"correct": correct}
            expected |= (
                _correct_counts(optima) if optima else self._possible_counts(reported, census, correct)
            )
            borderline |= any(low != high for low, high in (census.truth_rank, census.truth_rank_high))
        margins = dict.fromkeys(("best_cost", "truth_cost", "gap"), 10 * self.band) | {"correct_mean": 1e-12}
        margins |= dict.fromkeys(("pearson", "truth_pearson"), pearson_margin(self.a, self.b))
        agree_keys(reported, expected, self.where, margins)
        return expected | {"borderline": borderline}

    def _shuffled(self, assignment: Rows) -> Rows:
        """p', where g[p'[k]] = p[f[k]]."""
        return np.argsort(self.g)[assignment[self.f]]

    def _between(self, reported: dict[str, Any], key: str, low: float, high: float) -> int:
        found: Any = reported.get(key)
        expected = str(low) if low == high else f"an integer from {low} to {high}"
        require(type(found) is int and low <= found <= high, key, self.where, expected, found)
        return found

    def _ranks(self, reported: dict[str, Any], census: Census) -> dict[str, Any]:
        rank = self._between(reported, "truth_rank", *census.truth_rank)
        low, high = census.truth_rank_high
        rank_high = self._between(reported, "truth_rank_high", max(low, rank), high)
        gate = "shallower" if rank > 1 else "tied" if rank_high > 1 else "deeper"
        return {"truth_rank": rank, "truth_rank_high": rank_high, "gate": gate}

    def _possible_answer(self, reported: dict[str, Any], census: Census) -> Rows:
        found = reported.get("assignment")
        answer = self.pairing.numbered(found, self.where)
        blind = self._shuffled(answer)
        cheap = self.enumeration.cost(blind) <= census.wide.threshold
        require(cheap, "assignment", self.where, "an optimum", found)
        early = census.narrow.first is None or tuple(blind.tolist()) <= census.narrow.first
        require(early, "assignment", self.where, "the first optimum in the solver's order", found)
        return answer

    def _possible_counts(self, reported: dict[str, Any], census: Census, correct: int) -> dict[str, Any]:
        narrow, wide = census.narrow, census.wide
        fewest = self._between(reported, "correct_min", wide.correct_min, min(correct, narrow.correct_min))
        most = self._between(reported, "correct_max", max(correct, narrow.correct_max), wide.correct_max)
        count = reported["optima"]
        low, high = ((narrow.correct_total + (count - narrow.count) * end) / count for end in (fewest, most))
        mean: Any = reported.get("correct_mean")
        possible = is_number(mean) and low - 1e-12 <= mean <= high + 1e-12
        require(possible, "correct_mean", self.where, f"a number from {low} to {high}", mean)
        return {"correct_min": fewest, "correct_mean": float(mean), "correct_max": most}


def _correct_counts(optima: Optima) -> dict[str, Any]:
    mean = optima.correct_total / optima.count
    return {"correct_min": optima.correct_min, "correct_mean": mean, "correct_max": optima.correct_max}
