import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from capsule.solvers import auction


def cosines(size, seed, kinds=None):
    random = np.random.default_rng(seed)
    sides = random.normal(size=(2, kinds or size, 6))
    x, y = sides / np.linalg.norm(sides, axis=2, keepdims=True)
    if kinds:
        x, y = x[random.integers(kinds, size=size)], y[random.integers(kinds, size=size)]
    return (x @ y.T).astype(np.float32)


def assert_certified(scores, answer):
    size = len(scores)
    assert sorted(answer.columns) == list(range(size))
    matched = scores[np.arange(size), answer.columns].mean(dtype=float)
    bound = (scores - answer.prices).max(axis=1).mean(dtype=float) + answer.prices.mean(dtype=float)
    optimum = scores[linear_sum_assignment(scores, maximize=True)].mean(dtype=float)
    assert optimum - 1e-6 <= bound < matched + 5e-4
    assert answer.prices.min() >= 0 and answer.prices.max() <= 3


MATRICES = {
    **{f"random {size}": cosines(size, size) for size in (1, 2, 3, 33, 128, 129, 700)},
    "repeated rows": cosines(400, 0, kinds=3),
    "all equal": np.zeros((300, 300), np.float32),
    "rank one": np.outer(*[np.linspace(-1, 1, 300, dtype=np.float32)] * 2),
    "one good column": np.tile(np.where(np.arange(200), -1, 1).astype(np.float32), (200, 1)),
}


@pytest.mark.parametrize("scores", MATRICES.values(), ids=MATRICES)
def test_the_prices_certify_the_answer(scores):
    assert_certified(scores, auction.assign(scores.__getitem__, len(scores)))


@pytest.mark.parametrize("change", [0, 0.01, 1])
def test_a_warm_start_is_certified_however_much_the_scores_changed(change):
    before = cosines(300, 0)
    after = (1 - change) * before + change * cosines(300, 1)
    warm = auction.assign(before.__getitem__, 300)
    answer = auction.assign(after.__getitem__, 300, warm)
    assert_certified(after, answer)
    assert np.array_equal(answer.columns, warm.columns) == (change == 0)


@pytest.mark.parametrize("name", ["random 700", "repeated rows"])
def test_past_the_budget_only_a_block_of_scores_exists_at_once(name, monkeypatch):
    scores, asked = MATRICES[name], []
    monkeypatch.setattr(auction, "CACHED_SCORES", 50 * len(scores))
    answer = auction.assign(lambda rows: asked.append(len(rows)) or scores[rows], len(scores))
    assert_certified(scores, answer)
    assert max(asked) == 50
