"""The checks of a searched cell, on fields that are built for the purpose."""

import math
import tracemalloc
from itertools import combinations

import numpy as np
import pytest

from replay.deadline import Deadline
from replay.errors import Disagreement
from replay.match.conditions import truncate
from replay.match.costs import Costs
from replay.match.diagnostics import take_readings
from replay.match.fields import Field, make_field
from replay.match.rows import pair_rows
from replay.match.searched import SearchedCell


def random_costs(n, seed=0, levels=10**9):
    entries = np.random.default_rng(seed).integers(levels, size=(2, math.comb(n, 2))) / levels
    return Costs(
        Field(n, entries[0], 1e-15), Field(n, entries[1], 1e-15), (False, False), "cosine", zscore=False
    )


def swaps(assignment):
    for i, j in combinations(range(len(assignment)), 2):
        swapped = assignment.copy()
        swapped[[i, j]] = assignment[[j, i]]
        yield swapped


def descend(costs, assignment):
    better = min(swaps(assignment), key=costs.of)
    return descend(costs, better) if costs.of(better) < costs.of(assignment) else assignment


def check(costs, answer, rival, gate, missed):
    ids = list(map(str, range(costs.a.n)))
    reported = {"gate": gate, "search_missed": missed}
    cell = SearchedCell(costs, pair_rows(ids, ids, True), reported, "cell", Deadline(), exact_rival=False)
    _, keys = cell.recompute(np.array(answer), lambda name: np.int32(rival))
    return keys | {"borderline": cell.borderline}


@pytest.mark.parametrize("levels", [1, 2, 10**9])
@pytest.mark.parametrize("n", [3, 4, 15])
def test_the_cheapest_swap_is_the_cheapest_of_all_swaps(n, levels):
    costs, assignment = random_costs(n, levels=levels), np.random.default_rng(n).permutation(n)
    a, b = costs.a.matrix(), costs.b.matrix()
    naive = min(np.sum((a - b[np.ix_(p, p)]) ** 2) / (n * (n - 1)) for p in swaps(assignment))
    assert costs.cheapest_swap(assignment)[0] == pytest.approx(naive, abs=1e-15)


@pytest.fixture(scope="module")
def optima():
    """Costs, and the cheapest and the dearest of several settled assignments."""
    costs, random = random_costs(10), np.random.default_rng(0)
    best, *_, worst = sorted((descend(costs, random.permutation(10)) for _ in range(8)), key=costs.of)
    return costs, best, worst


def test_a_missed_assignment_gives_the_cheapest_correct_count(optima):
    costs, best, worst = optima
    keys = check(costs, worst, best, "shallower", missed=True)
    assert (keys["cheapest_correct"], keys["proved"]) == (np.sum(best == np.arange(10)), True)
    with pytest.raises(Disagreement, match="search_missed: cell: expected True, found False"):
        check(costs, worst, best, "shallower", missed=False)


def test_a_rival_may_not_cost_more_than_the_answer(optima):
    costs, best, worst = optima
    with pytest.raises(Disagreement, match="as has the answer"):
        check(costs, best, worst, "shallower", missed=False)


def test_a_cheaper_rival_is_settled(optima):
    costs, best, worst = optima
    with pytest.raises(Disagreement, match=r"rival: cell, with rows .* expected no swap to lower"):
        check(costs, worst, min(swaps(best), key=costs.of), "shallower", missed=True)


def triangle(first, second, rounding=0.0):
    """The swaps [0, 2, 1] and [1, 0, 2] cost so many tolerances more than the truth."""
    below, above = (math.sqrt(1.5e-12 * share) for share in (first, second))
    field = Field(3, np.array([0.5 - below, 0.5, 0.5 + above]), rounding)
    return Costs(field, field, (False, False), "cosine", zscore=False)


@pytest.mark.parametrize(
    ("lead", "rounding", "possible"),
    [
        (0, 0, {"tied"}),
        (0.9, 0, {"tied"}),
        (0.999, 0, {"tied", "deeper"}),
        (1.001, 0, {"tied", "deeper"}),
        (1.1, 0, {"deeper"}),
        (0, 1e-12, {"shallower", "tied", "deeper"}),
    ],
)
def test_which_gates_rounding_allows(lead, rounding, possible):
    given = triangle(lead, 100, rounding), [0, 1, 2], [0, 2, 1]
    for gate in ("shallower", "tied", "deeper"):
        if gate in possible:
            keys = check(*given, gate, missed=False)
            assert (keys["borderline"], keys["proved"]) == (len(possible) > 1, gate != "deeper")
        else:
            with pytest.raises(Disagreement, match="gate: cell"):
                check(*given, gate, missed=False)


def test_a_tie_cannot_hide_behind_a_rival_within_the_tolerance_of_it():
    with pytest.raises(Disagreement, match=r"as has the truth with rows \(1, 2\) swapped"):
        check(triangle(0.5, 1.2), [0, 1, 2], [1, 0, 2], "deeper", missed=False)


def test_an_answer_cannot_have_missed_itself():
    # The band is wider than the tolerance, but the only other assignment known is far dearer.
    given = triangle(100, 200, rounding=1e-12), [0, 1, 2], [0, 2, 1], "deeper"
    assert not check(*given, missed=False)["borderline"]
    with pytest.raises(Disagreement, match="search_missed: cell: expected False"):
        check(*given, missed=True)


def test_a_truncation_keeps_no_negative_direction():
    field = Field(3, np.array([1.0, 1.0, 9.0]), 1e-15)  # No three points lie so far apart.
    with pytest.raises(Disagreement, match="no negative eigenvalue kept"):
        truncate(field, 3, np.eye(3), "cell")


def test_memory_is_a_few_square_matrices():
    n = 600
    features = np.random.default_rng(0).normal(size=(2, n, 16))
    tracemalloc.start()
    try:
        x, y = (make_field(side, list(range(n)), "euclidean", "") for side in features)
        costs = Costs(x, y, (False, False), "euclidean", zscore=True)
        costs.cheapest_swap(np.arange(n))
        take_readings(x, y, paired=True, squared=True, seed=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * (8 * n * n)
