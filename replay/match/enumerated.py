"""An enumerated cell: its keys and its witness, from all n! costs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.deadline import Deadline
from replay.draws import shuffle
from replay.match.census import BEST_FEW, Census, Optima, take_census
from replay.match.costs import Costs
from replay.match.enumeration import Enumeration, orders
from replay.match.fields import Rows
from replay.match.rows import Pairing, witnessed_assignments
from replay.shapes import agree, is_number, require

MOST_ROWS_WITH_EVERY_COST = 7


class EnumeratedCell:
    def __init__(
        self,
        costs: Costs,
        pairing: Pairing,
        reported: dict[str, Any],
        where: str,
        seed: int,
        deadline: Deadline,
    ) -> None:
        self.costs, self.pairing, self.reported, self.where = costs, pairing, reported, where
        self.borderline = False
        # Enumerating in the solver's shuffled order makes the answer simply the first optimum.
        self.f, self.g = shuffle(pairing.n, seed, "match/x"), shuffle(pairing.n, seed, "match/y")
        a, b = costs.a.reordered(self.f).matrix(), costs.b.reordered(self.g).matrix()
        self.enumeration = Enumeration(a, b, deadline)

    def recompute(self, claimed: Rows, witness: Callable[[str], NDArray[Any]]) -> tuple[Rows, dict[str, Any]]:
        """The answer, and the keys that are an enumerated cell's own."""
        # The witness comes first, so that a bad one does not wait for a long enumeration.
        if self.pairing.n <= MOST_ROWS_WITH_EVERY_COST:
            self._check_every_cost(witness("costs"))
        else:
            self._check_best_few(witness("best"))
        truth = None if self.pairing.truth is None else self._shuffled(self.pairing.truth)
        census = take_census(self.enumeration, truth, self.costs.tolerance, self.costs.band)
        narrow, wide, best_cost = census.narrow, census.wide, census.lowest[0]
        count = self._between("optima", max(narrow.count, 1), wide.count)
        # The producer's optima lie between the two sets, so if they are as many as one, they are that one.
        optima = next((optima for optima in (wide, narrow) if optima.count == count), None)
        if optima:
            answer = self.g[np.array(optima.first)][np.argsort(self.f)]
            gap = None if optima.next_cost == math.inf else optima.next_cost - best_cost
        else:
            answer = self._possible_answer(claimed, census)
            gap = self.costs.tolerance  # The next cost is in the band around the cut-off.
        keys: dict[str, Any] = {"assignments": census.assignments, "best_cost": best_cost}
        keys |= {"best_costs": census.lowest, "optima": count, "gap": gap}
        self.borderline = narrow.count != wide.count
        if truth is not None:
            correct = self.pairing.correct(answer)
            rival_cost = census.lowest[1] if census.truth_cost == best_cost else best_cost
            keys |= {"truth_cost": census.truth_cost, "rival_cost": rival_cost} | self._ranks(census)
            keys |= {"proved": True, "search_missed": False, "cheapest_correct": correct}
            keys |= _correct_counts(optima) if optima else self._possible_counts(census, correct)
            self.borderline |= any(low != high for low, high in (census.truth_rank, census.truth_rank_high))
        return answer, keys

    def _check_every_cost(self, witness: NDArray[Any]) -> None:
        costs = self.enumeration.costs_within(self._shuffled(orders(self.pairing.n)))
        fits = witness.dtype == np.float64 and witness.shape == costs.shape
        found = f"{witness.dtype} {witness.shape}"
        require(fits, "witness", f"{self.where}, costs.npy", f"{len(costs)} float64 costs", found)
        worst = int(np.abs(witness - costs).argmax())
        where = f"{self.where}, costs.npy[{worst}]"
        agree(float(witness[worst]), float(costs[worst]), "witness", where, self.costs.margin)

    def _check_best_few(self, witness: NDArray[Any]) -> None:
        """That they cost `best_costs`. The census then shows that no costs are lower."""
        where = f"{self.where}, best.npy"
        best = witnessed_assignments(witness, (BEST_FEW, self.pairing.n), where)
        distinct = len({assignment.tobytes() for assignment in best})
        require(distinct == BEST_FEW, "witness", where, f"{BEST_FEW} distinct assignments", distinct)
        costs = [self.costs.of(assignment) for assignment in best]
        where = f"{self.where}, against best.npy"
        agree(self.reported["best_costs"], costs, "best_costs", where, self.costs.margin)

    def _shuffled(self, assignment: Rows) -> Rows:
        """p', where g[p'[k]] = p[f[k]], for each assignment p along the last axis."""
        return np.argsort(self.g)[assignment[..., self.f]]

    def _between(self, key: str, low: float, high: float) -> int:
        found: Any = self.reported[key]
        expected = str(low) if low == high else f"an integer from {low} to {high}"
        require(type(found) is int and low <= found <= high, key, self.where, expected, found)
        return found

    def _ranks(self, census: Census) -> dict[str, Any]:
        rank = self._between("truth_rank", *census.truth_rank)
        low, high = census.truth_rank_high
        rank_high = self._between("truth_rank_high", max(low, rank), high)
        gate = "shallower" if rank > 1 else "tied" if rank_high > 1 else "deeper"
        return {"truth_rank": rank, "truth_rank_high": rank_high, "gate": gate}

    def _possible_answer(self, answer: Rows, census: Census) -> Rows:
        found, blind = self.reported["assignment"], self._shuffled(answer)
        cheap = self.enumeration.cost(blind) <= census.wide.cutoff
        require(cheap, "assignment", self.where, "an optimum", found)
        early = census.narrow.first is None or tuple(blind.tolist()) <= census.narrow.first
        require(early, "assignment", self.where, "the first optimum in the solver's order", found)
        return answer

    def _possible_counts(self, census: Census, correct: int) -> dict[str, Any]:
        narrow, wide = census.narrow, census.wide
        fewest = self._between("correct_min", wide.correct_min, min(correct, narrow.correct_min))
        most = self._between("correct_max", max(correct, narrow.correct_max), wide.correct_max)
        count = self.reported["optima"]
        low, high = ((narrow.correct_total + (count - narrow.count) * end) / count for end in (fewest, most))
        mean: Any = self.reported["correct_mean"]
        possible = is_number(mean) and low - 1e-12 <= mean <= high + 1e-12
        require(possible, "correct_mean", self.where, f"a number from {low} to {high}", mean)
        return {"correct_min": fewest, "correct_mean": float(mean), "correct_max": most}


def _correct_counts(optima: Optima) -> dict[str, Any]:
    mean = optima.correct_total / optima.count
    return {"correct_min": optima.correct_min, "correct_mean": mean, "correct_max": optima.correct_max}
