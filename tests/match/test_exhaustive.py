import tracemalloc
from itertools import combinations, permutations

import numpy as np
import pytest

from capsule.analyses.match.maths import exhaustive, fields
from capsule.analyses.match.maths.enumeration import Enumeration, defined_costs, every_cost

TOLERANCE = 1e-12


def naive_costs(a, b):
    pairs = list(combinations(range(len(a)), 2))
    return {
        p: sum((a[i, j] - b[p[i], p[j]]) ** 2 for i, j in pairs) / len(pairs)
        for p in permutations(range(len(a)))
    }


def problem(seed):
    """Odd seeds draw from few distinct rows, which makes exact ties."""
    rng = np.random.default_rng(seed)
    n = 3 + seed % 5
    x, y = rng.normal(size=(2, n, 4))
    if seed % 2:
        x, y = x[rng.integers(3, size=n)], y[rng.integers(n, size=n)]
    return fields.cosine(x).distances, fields.cosine(y).distances, rng.permutation(n)


@pytest.mark.parametrize("seed", range(20))
def test_solution_and_ranking_equal_a_naive_enumeration(seed):
    a, b, truth = problem(seed)
    costs = naive_costs(a, b)
    best, at_truth = min(costs.values()), costs[tuple(truth)]
    optima = [p for p, cost in costs.items() if cost <= best + TOLERANCE]
    others = [cost - best for cost in costs.values() if cost > best + TOLERANCE]
    correct = [np.sum(np.array(p) == truth) for p in optima]

    solution = exhaustive.solve(a, b, TOLERANCE)
    assert tuple(solution.answer) == optima[0]
    assert solution[1:4] == pytest.approx((best, len(optima), min(others, default=None)), abs=1e-14)
    assert solution.best_costs == pytest.approx(sorted(costs.values())[:10], abs=1e-14)
    assert [costs[tuple(p)] for p in solution.best] == pytest.approx(solution.best_costs, abs=1e-14)
    assert len(np.unique(solution.best, axis=0)) == len(solution.best)
    assert exhaustive.rank_truth(a, b, truth, solution.best_cost, TOLERANCE) == pytest.approx(
        (
            1 + sum(cost < at_truth - TOLERANCE for cost in costs.values()),
            sum(cost <= at_truth + TOLERANCE for cost in costs.values()),
            min(correct),
            np.mean(correct),
            max(correct),
        )
    )
    assert every_cost(a, b) == pytest.approx(list(costs.values()), abs=1e-14)


@pytest.mark.parametrize("seed", range(10))
def test_row_order_changes_no_result(seed):
    a, b, truth = problem(seed)
    rng = np.random.default_rng(seed)
    f, g = rng.permutation(len(a)), rng.permutation(len(a))
    moved = fields.reordered(a, f), fields.reordered(b, g)
    before, after = exhaustive.solve(a, b, TOLERANCE), exhaustive.solve(*moved, TOLERANCE)
    assert after[1:4] == pytest.approx(before[1:4], abs=1e-14)
    assert after.best_costs == pytest.approx(before.best_costs, abs=1e-14)
    assert exhaustive.rank_truth(
        *moved, np.argsort(g)[truth[f]], after.best_cost, TOLERANCE
    ) == pytest.approx(exhaustive.rank_truth(a, b, truth, before.best_cost, TOLERANCE))


def test_blocks_hold_the_defined_costs_at_twelve_items():
    rng = np.random.default_rng(0)
    a, b = (fields.cosine(side).distances for side in rng.normal(size=(2, 12, 6)))
    blocks = Enumeration(a, b)
    block = blocks.block(500)
    assert len(blocks) * block.costs.size == 479_001_600
    for index in rng.integers(block.costs.size, size=50):
        assert block.costs.flat[index] == pytest.approx(fields.cost(a, b, block.assignment(index)), abs=1e-15)


def test_costs_too_close_to_call_are_settled_by_the_definition():
    a, b, _ = problem(4)
    blocks = Enumeration(a, b)
    block = blocks.block(3)
    exact = defined_costs(a, b, block.assignment(np.arange(block.costs.size)))
    assert (block.costs.ravel() != exact).any()
    for limit in exact:
        assert (blocks.at_most(block, limit).ravel() == (exact <= limit)).all()


def test_equal_distances_tie_everything_in_little_memory():
    field = 1 - np.eye(10)
    tracemalloc.start()
    solution = exhaustive.solve(field, field, TOLERANCE)
    ranking = exhaustive.rank_truth(field, field, np.arange(10), solution.best_cost, TOLERANCE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (solution.optima, solution.gap) == (3_628_800, None)
    assert ranking == (1, 3_628_800, 0, 1, 10)
    assert peak < 3_628_800  # Less than a byte for each.


def test_euclidean_keeps_close_pairs_far_from_the_origin():
    rows = np.array([[1e8, 0], [1e8, 1e-3], [1e8, 3e-3]])
    assert fields.entries(fields.euclidean(rows).distances) == pytest.approx([1e-3, 3e-3, 2e-3])


def test_a_field_that_varies_only_by_rounding_is_constant():
    field = fields.cosine(np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0])
    assert fields.entries(field.distances).std() > 0
    assert not fields.zscored(field).distances.any()
    assert fields.pearson(field, field, np.arange(6)) is None
