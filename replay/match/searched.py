"""A searched cell. Its answer and its rival are witnesses: they are costed, and their swaps are tried."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from replay.match.costs import Costs
from replay.match.fields import Rows
from replay.match.rows import Pairing, witnessed_assignments
from replay.shapes import require


class SearchedCell:
    def __init__(self, costs: Costs, pairing: Pairing, reported: dict[str, Any], where: str) -> None:
        self.costs, self.pairing, self.reported, self.where = costs, pairing, reported, where
        self.borderline = False

    def recompute(self, answer: Rows, witness: Callable[[str], NDArray[Any]]) -> tuple[Rows, dict[str, Any]]:
        """The reported answer, and the keys that are a searched cell's own."""
        answer_cost = self.costs.of(answer)
        keys: dict[str, Any] = {"best_cost": answer_cost}
        self._require_settled(answer, answer_cost, "assignment")
        if self.pairing.truth is not None:
            rival = witnessed_assignments(witness("rival"), answer.shape, f"{self.where}, rival.npy")
            keys |= self._gate(self.pairing.truth, rival, answer, answer_cost)
        return answer, keys

    def _gate(self, truth: Rows, rival: Rows, answer: Rows, answer_cost: float) -> dict[str, Any]:
        costs, correct, n = self.costs, self.pairing.correct, self.pairing.n
        require(correct(rival) < n, "rival", self.where, "an assignment other than the truth", rival.tolist())
        truth_cost, rival_cost = costs.of(truth), costs.of(rival)
        swap_cost, swap = costs.cheapest_swap(truth)
        known = {f"the truth with rows {swap} swapped": swap_cost}
        if correct(answer) < n:
            known["the answer"] = answer_cost
        for name, cost in known.items():
            cheapest = rival_cost <= cost + costs.band
            require(cheapest, "rival", self.where, f"a cost of at most {cost!r}, as has {name}", rival_cost)

        low, high = costs.tolerance - costs.band, costs.tolerance + costs.band
        lead, excess = rival_cost - truth_cost, answer_cost - min(truth_cost, rival_cost)
        gate = self._choose(
            "gate", {"shallower": lead < -low, "tied": abs(lead) <= high, "deeper": lead > low}
        )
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
            "proved": gate != "deeper",
            "search_missed": missed,
            "cheapest_correct": correct(answer if not missed else truth if gate == "deeper" else rival),
        }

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
