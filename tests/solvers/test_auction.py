import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from capsule.solvers import auction
from capsule.solvers.linear import unit


def cosines(size, seed, kinds=None):
    random = np.random.default_rng(seed)
    sides = random.normal(size=(2, kinds or size, 6))
    x, y = sides / np.linalg.norm(sides, axis=2, keepdims=True)
    if kinds:
        x, y = x[random.integers(kinds, size=size)], y[random.integers(kinds, size=size)]
    return (x @ y.T).astype(np.float32)


def assert_certified(scores, answer):
    size, width = scores.shape
    assert len(set(answer.columns) & set(range(width))) == len(answer.columns) == size
    prices = np.zeros(width, np.float32)
    prices[np.sort(answer.columns)] = answer.prices
    matched = scores[np.arange(size), answer.columns].mean(dtype=float)
    bound = (scores - prices).max(axis=1).mean(dtype=float) + answer.prices.mean(dtype=float)
    optimum = scores[linear_sum_assignment(scores, maximize=True)].mean(dtype=float)
    assert optimum - 1e-6 <= bound < matched + 5e-4
    assert answer.prices.min() >= 0 and answer.prices.max() <= 3


def solved(scores, warm=None):
    return auction.assign(scores.__getitem__, len(scores), warm, spare=scores.shape[1] - len(scores))


MATRICES = {
    **{f"random {size}": cosines(size, size) for size in (1, 2, 3, 33, 128, 129, 700)},
    "repeated rows": cosines(400, 0, kinds=3),
    "all equal": np.zeros((300, 300), np.float32),
    "rank one": np.outer(*[np.linspace(-1, 1, 300, dtype=np.float32)] * 2),
    "one good column": np.tile(np.where(np.arange(200), -1, 1).astype(np.float32), (200, 1)),
}
MATRICES |= {
    f"{name}, {size} rows": scores[:size]
    for name, scores in MATRICES.items()
    for size in sorted({1, len(scores) // 2, len(scores) - 1} - {0, len(scores)})
}


@pytest.mark.parametrize("scores", MATRICES.values(), ids=MATRICES)
def test_the_prices_certify_the_answer(scores):
    assert_certified(scores, solved(scores))


@pytest.mark.parametrize("width", [12, 13, 30, 300])
def test_where_no_other_assignment_is_within_the_tolerance_it_is_scipys(width):
    compared = 0
    for seed in range(40):
        scores = cosines(width, seed)[:12]
        rows, columns = linear_sum_assignment(scores, maximize=True)
        rivals = []
        for row, column in zip(rows, columns, strict=True):
            barred = scores.copy()
            barred[row, column] = -99
            rivals.append(barred[linear_sum_assignment(barred, maximize=True)].mean())
        if scores[rows, columns].mean() - max(rivals) > 5e-4:
            assert solved(scores).columns.tolist() == columns.tolist()
            compared += 1
    assert compared >= 3


@pytest.mark.parametrize("kinds", [3, 10_000])
def test_very_unequal_sides_take_few_rounds(kinds, monkeypatch):
    random, rounds, buy = np.random.default_rng(0), [], auction._buy_cheapest
    points = unit(random.normal(size=(kinds, 6)))
    x, y = (points[random.integers(kinds, size=size)] for size in (100, 10_000))
    scores = (x @ y.T).astype(np.float32)
    monkeypatch.setattr(auction, "_buy_cheapest", lambda *given: rounds.append(1) or buy(*given))
    assert_certified(scores, solved(scores))
    assert len(rounds) < 100


@pytest.mark.parametrize("size", [300, 299, 100])
@pytest.mark.parametrize("change", [0, 0.01, 1])
def test_a_warm_start_is_certified_however_much_the_scores_changed(change, size):
    before = cosines(300, 0)[:size]
    after = (1 - change) * before + change * cosines(300, 1)[:size]
    warm = solved(before)
    answer = solved(after, warm)
    assert_certified(after, answer)
    assert np.array_equal(answer.columns, warm.columns) == (change == 0)


@pytest.mark.parametrize("name", ["random 700", "repeated rows", "random 700, 350 rows"])
def test_past_the_budget_only_a_block_of_scores_exists_at_once(name, monkeypatch):
    scores, asked = MATRICES[name], []
    monkeypatch.setattr(auction, "CACHED_SCORES", 50 * scores.shape[1])
    spare = scores.shape[1] - len(scores)
    answer = auction.assign(lambda rows: asked.append(len(rows)) or scores[rows], len(scores), spare=spare)
    assert_certified(scores, answer)
    assert max(asked) == 50
