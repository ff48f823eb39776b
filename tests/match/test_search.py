from itertools import combinations

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from capsule.analyses.match.maths import exhaustive, fields, gate, search, starts
from capsule.analyses.match.maths.descent import best_swap, descend

TOLERANCE = 1e-12


def planted(n, noise, seed=0, width=16):
    rng = np.random.default_rng(seed)
    x, error = rng.normal(size=(2, n, width)) / np.sqrt(np.arange(1, width + 1))
    order = rng.permutation(n)
    a, b = (fields.zscored(fields.cosine(side)).distances for side in (x, (x + noise * error)[order]))
    return a, b, np.argsort(order)


def swap_costs(a, b, state):
    costs = []
    for i, j in combinations(range(len(a)), 2):
        swapped = state.copy()
        swapped[[i, j]] = state[[j, i]]
        costs.append(fields.cost(a, b, swapped))
    return costs


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("steepest", [False, True])
def test_descent_ends_where_no_swap_helps(seed, steepest):
    a, b, start = planted(20, 3, seed)
    assert fields.cost(a, b, best_swap(a, b, start)) == pytest.approx(min(swap_costs(a, b, start)), abs=1e-14)
    end = descend(a, b, start, TOLERANCE, steepest=steepest)
    assert sorted(end) == [*range(20)]
    assert min(swap_costs(a, b, end)) >= fields.cost(a, b, end) - TOLERANCE


@pytest.mark.parametrize("seed", range(6))
def test_search_and_gate_agree_with_enumeration(seed):
    a, b, truth = planted(4 + seed, (0.05, 1)[seed % 2], seed)
    solution = exhaustive.solve(a, b, TOLERANCE)
    expected = exhaustive.gate(exhaustive.rank_truth(a, b, truth, solution.best_cost, TOLERANCE))
    for solve in (search.strong, search.spectral):
        found = solve(a, b, TOLERANCE, seed=seed, effort=0.2)
        assert fields.cost(a, b, found[0]) == pytest.approx(solution.best_cost, abs=TOLERANCE)
        assert gate.judge(a, b, truth, found, TOLERANCE)[0].gate == expected


def test_a_symmetry_that_is_no_swap_is_tied():
    line = fields.euclidean(np.arange(30.0)[:, None]).distances
    order = np.random.default_rng(0).permutation(30)
    b = fields.reordered(line, order)
    found = search.strong(line, b, 1e-9, seed=0, effort=0.02)
    for truth in (np.argsort(order), np.argsort(order)[::-1]):
        assert gate.judge(line, b, truth, found, 1e-9)[0].gate == "tied"


def test_descent_from_the_truth_counts_for_the_gate_and_not_for_recovery():
    a, b, best = planted(30, 0)
    truth = best[[1, 2, 0, *range(3, 30)]]
    judged, rival = gate.judge(a, b, truth, [best[::-1]], TOLERANCE)
    assert judged[1:] == ("shallower", True, True, 27)
    assert (rival == best).all()


@pytest.mark.parametrize("full_rank_up_to", [100, 1500])
def test_a_large_planted_pairing_is_recovered(monkeypatch, full_rank_up_to):
    monkeypatch.setattr(starts, "MOST_ITEMS_AT_FULL_RANK", full_rank_up_to)
    a, b, truth = planted(420, 0.1)
    assert (search.strong(a, b, TOLERANCE, seed=0, effort=0.1)[0] == truth).all()


def test_a_seed_gives_one_answer_on_any_number_of_threads():
    a, b, _ = planted(150, 5)
    answers = []
    for threads, seed in ((1, 0), (4, 0), (4, 1)):
        with threadpool_limits(threads, "blas"):
            answers.append(search.strong(a, b, TOLERANCE, seed=seed, effort=0.07)[0].tolist())
    assert answers[0] == answers[1] != answers[2]


@pytest.mark.parametrize(("name", "best"), [("had16", 3720), ("chr20a", 2192)])
def test_qaplib_optima_are_reached(shared_data, name, best):
    n, *numbers = map(int, (shared_data / "qaplib" / f"{name}.dat").read_text().split())
    flow, distance = np.reshape(numbers, (2, n, n))
    a, b = fields.supplied(flow).distances, fields.supplied(distance.max() - distance).distances
    answer = search.strong(a, b, fields.tolerance(a, b, unit_scale=False), seed=0)[0]
    assert (flow * fields.reordered(distance, answer)).sum() == best
