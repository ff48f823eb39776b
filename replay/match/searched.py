"""A searched cell. Its answer and its rival are witnesses: they are costed, and their swaps are tried.

In a small one every assignment is tried too, so that a manifest cannot ask for a weaker check of its gate.
"""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from replay.deadline import Deadline
from replay.match.costs import Costs
from replay.match.enumeration import Enumeration
from replay.match.fields import Rows
from replay.match.rows import Pairing, witnessed_assignments
from replay.shapes import require

MOST_ROWS_TRIED_IN_FULL = 12


class SearchedCell:
    def __init__(
        self,
        costs: Costs,
        pairing: Pairing,
        reported: dict[str, Any],
        where: str,
        deadline: Deadline,
        exact_rival: bool,
    ) -> None:
        """With `exact_rival`, which format 1 lacks, a small cell's rival must be the cheapest there is."""
        self.costs, self.pairing, self.reported, self.where = costs, pairing, reported, where
        self.deadline, self.exact_rival = deadline, exact_rival
        self.small = pairing.n <= MOST_ROWS_TRIED_IN_FULL
        self.borderline = False

    def recompute(self, answer: Rows, witness: Callable[[str], NDArray[Any]]) -> tuple[Rows, dict[str, Any]]:
        """The reported answer, and the keys that are a searched cell's own."""
        answer_cost = self.costs.of(answer)
        keys: dict[str, Any] = {"best_cost": answer_cost}
        self._require_settled(answer, answer_cost, "assignment")
        if self.pairing.truth is not None:
            rival = witnessed_assignments(witness("rival"), answer.shape, f"{self.where}, rival.npy")
            keys |= self._gate(self.pairing.truth, rival, answer, answer_cost)
        if self.small:
            keys["answer_is_cheapest"] = self._try_all(keys)
        return answer, keys

    def _try_all(self, keys: dict[str, Any]) -> bool:
        """Hold the rival and the gate to all n! assignments. Returns whether none beats the answer."""
        costs, truth = self.costs, self.pairing.truth
        cheapest = Enumeration(costs.a.matrix(), costs.b.matrix(), self.deadline).cheapest(other_than=truth)
        lowest = costs.of(cheapest)
        if truth is not None:
            evidence = f"the assignment {cheapest.tolist()}"
            possible = self._gates(lowest - keys["truth_cost"])
            expected = " or ".join(repr(gate) for gate in possible if possible[gate])
            expected += f", since {evidence} costs {lowest!r} and the truth {keys['truth_cost']!r}"
            require(possible[keys["gate"]], "gate", self.where, expected, keys["gate"])
            if self.exact_rival:
                self._require_no_dearer(keys["rival_cost"], lowest, evidence)
            lowest = min(lowest, keys["truth_cost"])
        return not keys.get("search_missed") and keys["best_cost"] <= lowest + costs.tolerance + costs.band

    def _gate(self, truth: Rows, rival: Rows, answer: Rows, answer_cost: float) -> dict[str, Any]:
        costs, correct, n = self.costs, self.pairing.correct, self.pairing.n
        require(correct(rival) < n, "rival", self.where, "an assignment other than the truth", rival.tolist())
        truth_cost, rival_cost = costs.of(truth), costs.of(rival)
        swap_cost, swap = costs.cheapest_swap(truth)
        known = {f"the truth with rows {swap} swapped": swap_cost}
        if correct(answer) < n:
            known["the answer"] = answer_cost
        for name, cost in known.items():
            self._require_no_dearer(rival_cost, cost, name)

        low, high = costs.tolerance - costs.band, costs.tolerance + costs.band
        excess = answer_cost - min(truth_cost, rival_cost)
        gate = self._choose("gate", self._gates(rival_cost - truth_cost))
        if gate == "shallower" and (rival != answer).any():
            self._require_settled(rival, rival_cost, "rival")
        # Rounding cannot separate the answer's cost from itself, only from the other one's.
        others = [
            cost for other, cost in ((truth, truth_cost), (rival, rival_cost)) if (other != answer).any()
        ]
        missed = self._choose("search_missed", {False: excess <= high, True: answer_cost - min(others) > low})
        return {
            "truth_cost": truth_cost,
            "rival_cost": rival_cost,
            "gate": gate,
            "proved": gate != "deeper" or (self.small and self.exact_rival),
            "search_missed": missed,
            "cheapest_correct": correct(answer if not missed else truth if gate == "deeper" else rival),
        }

    def _gates(self, lead: float) -> dict[str, bool]:
        """Which gates rounding allows, if the rival costs `lead` more than the truth."""
        low, high = self.costs.tolerance - self.costs.band, self.costs.tolerance + self.costs.band
        return {"shallower": lead < -low, "tied": abs(lead) <= high, "deeper": lead > low}

    def _require_no_dearer(self, rival_cost: float, cost: float, name: str) -> None:
        expected = f"a cost of at most {cost!r}, as has {name}"
        require(rival_cost <= cost + self.costs.band, "rival", self.where, expected, rival_cost)

    def _require_settled(self, assignment: Rows, cost: float, check: str) -> None:
        swap_cost, swap = self.costs.cheapest_swap(assignment)
        settled = swap_cost >= cost - self.costs.tolerance - self.costs.band
        where = f"{self.where}, with rows {swap} swapped"
        require(settled, check, where, f"no swap to lower the cost from {cost!r}", swap_cost)

    def _choose(self, key: str, possible: dict[Any, bool]) -> Any:
        """The reported value, if rounding allows it."""
        allowed, found = [value for value in possible if possible[value]], self.reported[key]
        fits = any(type(found) is type(value) and found == value for value in allowed)
        require(fits, key, self.where, " or ".join(map(repr, allowed)), found)
        self.borderline |= len(allowed) > 1
        return found
