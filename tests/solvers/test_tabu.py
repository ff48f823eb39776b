from itertools import combinations, permutations

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from capsule.parallel import each
from capsule.solvers import tabu


def instance(size, seed):
    a, b, linear = np.random.default_rng(seed).normal(size=(3, size, size))
    return a + a.T, b + b.T, linear


@pytest.mark.parametrize("size", [1, 2, 3, 5, 7])
def test_it_finds_the_optimum_that_enumeration_finds(size):
    for seed in range(4):
        a, b, linear = instance(size, seed)
        best = max(tabu.objective(a, b, np.array(p), linear) for p in permutations(range(size)))
        found = tabu.search(a, b, linear=linear, steps=500, seed=seed)
        assert tabu.objective(a, b, found, linear) == pytest.approx(best)


@pytest.mark.parametrize("steps", [1, 7, 400])
def test_no_swap_improves_the_answer_however_few_the_steps(steps):
    a, b, linear = instance(20, steps)
    found = tabu.search(a, b, linear=linear, steps=steps, seed=0)
    for i, j in combinations(range(20), 2):
        swapped = found.copy()
        swapped[[i, j]] = found[[j, i]]
        assert tabu.objective(a, b, swapped, linear) <= tabu.objective(a, b, found, linear) + 1e-9


def test_it_recovers_a_planted_permutation():
    a, _, _ = instance(25, 0)
    planted = np.random.default_rng(1).permutation(25)
    found = tabu.search(a[np.ix_(planted, planted)], a, steps=40_000, seed=0)
    assert found.tolist() == planted.tolist()


def test_a_start_that_nothing_beats_is_returned_and_left_alone():
    start = np.arange(6)[::-1]
    assert tabu.search(np.ones((6, 6)), np.ones((6, 6)), steps=200, seed=0, start=start).tolist() == [*start]
    assert start.tolist() == [5, 4, 3, 2, 1, 0]


def test_a_seed_gives_one_answer_on_any_number_of_threads():
    a, b, _ = instance(30, 0)
    answers = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            answers.append(each(lambda run: tabu.search(a, b, steps=100, seed=5, run=run).tolist(), range(6)))
    assert answers[0] == answers[1]
    assert len({tuple(answer) for answer in answers[0]}) > 1
