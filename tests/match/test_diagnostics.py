from itertools import product

import numpy as np
import pytest

from capsule.analyses.match.maths import conditions, diagnostics, fields


def described(x, y, euclidean=False):
    field = fields.euclidean if euclidean else fields.cosine
    return diagnostics.describe(field(x), field(y), paired=True, euclidean=euclidean, seed=0)


def factorial(*levels):
    return np.array([np.hstack(words) for words in product(*map(np.eye, levels))])


def test_shared_and_private_directions_are_told_apart():
    rng = np.random.default_rng(0)
    shared, x, y = (rng.normal(size=(400, width)) for width in (6, 4, 9))
    found = described(np.hstack([shared, x]), np.hstack([y, shared]))
    assert (found.directions_x, found.directions_y, found.shared_directions, found.shared_null) == (
        10,
        15,
        6,
        0,
    )
    assert (found.effective_rank_x, found.effective_rank_y) == pytest.approx((10, 15), abs=0.5)
    assert found.shared_dimension == pytest.approx(6, abs=0.7)
    unrelated = described(x, y)
    assert unrelated.shared_directions == 0
    assert (unrelated.shared_dimension, unrelated.cka) == pytest.approx((0, 0), abs=0.2)


@pytest.mark.parametrize("euclidean", [False, True])
def test_cka_is_that_of_the_published_unbiased_estimator(euclidean):
    def hsic(k, m):  # Song et al. 2012, equation 5.
        n, k, m = len(k), k - np.diag(k.diagonal()), m - np.diag(m.diagonal())
        return np.trace(k @ m) + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 * (k @ m).sum() / (n - 2)

    rng = np.random.default_rng(1)
    x = rng.normal(size=(30, 5)) + 1
    y = x @ rng.normal(size=(5, 7))
    rows = [side if euclidean else side / np.linalg.norm(side, axis=1, keepdims=True) for side in (x, y)]
    k, m = (side @ side.T for side in rows)
    assert described(x, y, euclidean).cka == pytest.approx(hsic(k, m) / np.sqrt(hsic(k, k) * hsic(m, m)))


def test_hubness_is_the_share_that_least_squares_explains():
    field = fields.cosine(np.random.default_rng(2).normal(size=(15, 4)) + 1)
    first, second = np.triu_indices(15, 1)
    values = fields.entries(field.distances)
    _, [left_over], *_ = np.linalg.lstsq(np.eye(15)[first] + np.eye(15)[second], values)
    assert diagnostics.hubness(field.distances) == pytest.approx(1 - left_over / len(values) / values.var())
    assert diagnostics.hubness(conditions.hubless(field).distances) == pytest.approx(0, abs=1e-12)


def test_tied_eigenvalues_and_neighbours_do_not_depend_on_the_order_of_rows():
    x = factorial(4, 4, 3)
    order = np.random.default_rng(3).permutation(len(x))
    before, after = described(x, x[:, :8])._asdict(), described(x[order], x[order, :8])._asdict()
    assert (before["directions_x"], before["directions_y"], before["shared_directions"]) == (8, 6, 6)
    for key in before.keys() - {"shared_null", "shared_dimension"}:  # These two draw rows.
        assert after[key] == pytest.approx(before[key], abs=1e-9)


def test_tied_neighbours_earn_the_credit_of_a_random_order():
    classes = np.repeat(np.eye(2), 21, axis=0)
    assert described(classes, classes).neighbour_overlap == pytest.approx(10 / 20)


def test_truncation_keeps_the_leading_principal_components():
    x = np.random.default_rng(4).normal(size=(25, 6))
    field = fields.cosine(x)
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    u, s, _ = np.linalg.svd(unit - unit.mean(axis=0), full_matrices=False)
    for rank in (2, 20):
        basis = conditions.leading_basis(field, rank, np.arange(25)[::-1])
        assert basis.shape == (25, min(rank, 6))
        expected = fields.euclidean((u * s)[:, :rank]).distances ** 2 / 2
        assert conditions.truncated(field, basis).distances == pytest.approx(expected, abs=1e-12)
