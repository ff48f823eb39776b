"""The blockwise enumeration against a naive one."""

import tracemalloc
from itertools import islice, permutations

import numpy as np
import pytest

from replay.deadline import Deadline
from replay.draws import shuffle
from replay.match import enumeration
from replay.match.census import take_census
from replay.match.enumeration import Enumeration


def random_field(random, n, levels):
    """With few levels, many costs tie."""
    upper = np.triu(random.integers(1, levels + 1, (n, n)) / levels, 1)
    return upper + upper.T


@pytest.mark.parametrize("levels", [1, 2, 3, 10**9])
@pytest.mark.parametrize(
    ("n", "tail"), [(3, 6), (4, 1), (5, 2), (5, 6), (6, 3), (6, 6), (7, 3), (7, 6), (8, 6)]
)
def test_census_equals_a_naive_enumeration(n, tail, levels, monkeypatch):
    monkeypatch.setattr(enumeration, "TAIL", tail)  # A short tail gives small n the long heads of large n.
    random = np.random.default_rng([n, tail, levels])
    every = np.array(list(permutations(range(n))))
    i, j = np.triu_indices(n, 1)
    for tolerance in (1e-12, 0.0123456):
        a, b = random_field(random, n, levels), random_field(random, n, levels)
        costs = np.mean((a[i, j] - b[every[:, i], every[:, j]]) ** 2, axis=1)
        truth = random.integers(len(every))
        optimal = costs <= costs.min() + tolerance
        correct = (every[optimal] == every[truth]).sum(axis=1)

        census = take_census(Enumeration(a, b, Deadline()), every[truth], tolerance, 1e-14)

        assert census.assignments == len(every)
        assert census.lowest == pytest.approx(np.sort(costs)[:10], abs=1e-15)
        assert census.truth_cost == pytest.approx(costs[truth], abs=1e-15)
        assert set(census.truth_rank) == {1 + np.sum(costs < costs[truth] - tolerance)}
        assert set(census.truth_rank_high) == {np.sum(costs <= costs[truth] + tolerance)}
        for optima in (census.narrow, census.wide):
            assert optima.count == optimal.sum()
            assert optima.first == tuple(every[optimal][0])
            assert optima.next_cost == pytest.approx(costs[~optimal].min(initial=np.inf), abs=1e-15)
            assert (optima.correct_min, optima.correct_max) == (correct.min(), correct.max())
            assert optima.correct_total == correct.sum()


def test_a_planted_assignment_of_ten_is_found():
    random = np.random.default_rng(0)
    b, truth = random_field(random, 10, 10**9), random.permutation(10)
    census = take_census(Enumeration(b[np.ix_(truth, truth)], b, Deadline()), truth, 1e-12, 1e-14)
    assert (census.assignments, census.lowest[0], census.truth_rank_high) == (3_628_800, 0, (1, 1))
    assert census.wide.first == tuple(truth)


@pytest.mark.parametrize("levels", [1, 10**9])
def test_thirteen_items_take_a_block_at_a_time(levels, monkeypatch):
    b = random_field(np.random.default_rng(0), 13, levels)
    truth = np.arange(13)[::-1]  # It is in the first block, and every block is as large.
    whole = Enumeration(b[np.ix_(truth, truth)], b, Deadline())
    first_blocks = list(islice(whole.tail_sets(), 2))
    monkeypatch.setattr(whole, "tail_sets", lambda: first_blocks)
    tracemalloc.start()
    try:
        census = take_census(whole, truth, 1e-12, 1e-14)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (census.lowest[0], census.wide.count) == (0, 2 * 5040 * 720 if levels == 1 else 1)
    assert peak < 200e6


def test_the_shuffle_is_the_documented_one():
    assert shuffle(5, 0, "match/x").tolist() == [4, 3, 0, 1, 2]
