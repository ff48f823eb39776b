"""The three-way gate after a search. It sees the truth, so it runs only once the blind answer is fixed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capsule.analyses.match.maths.descent import best_swap, descend
from capsule.analyses.match.maths.fields import Assignment, Matrix, centred, cost


class Judgement(NamedTuple):
    rival_cost: float
    gate: str
    proved: bool
    search_missed: bool
    cheapest_correct: int


def judge(
    a: Matrix, b: Matrix, truth: Assignment, found: Sequence[Assignment], tolerance: float
) -> tuple[Judgement, Assignment]:
    """The gate, and its witness: the cheapest other assignment known. `found[0]` is the blind answer."""
    centred_a, centred_b = centred(a), centred(b)
    truth_cost = cost(a, b, truth)
    others = [state for state in (*found, best_swap(centred_a, centred_b, truth)) if (state != truth).any()]
    costs = [cost(a, b, state) for state in others]
    if costs[-1] < truth_cost:
        descended = descend(centred_a, centred_b, others[-1], tolerance)
        if (descended != truth).any():
            others[-1], costs[-1] = descended, cost(a, b, descended)
    rival_cost = min(costs)
    rival = others[costs.index(rival_cost)]

    if rival_cost < truth_cost - tolerance:
        gate = "shallower"
    else:
        gate = "tied" if rival_cost <= truth_cost + tolerance else "deeper"
    missed = cost(a, b, found[0]) > min(truth_cost, rival_cost) + tolerance
    cheapest = found[0] if not missed else truth if gate == "deeper" else rival
    correct = int(np.count_nonzero(cheapest == truth))
    return Judgement(rival_cost, gate, gate != "deeper", missed, correct), rival
