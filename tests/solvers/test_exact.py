"""Exact arithmetic is near the ordinary kind, and no order of summing changes a bit of it."""

import numpy as np
import pytest

from capsule.solvers import exact
from capsule.solvers.linear import polar

RANDOM = np.random.default_rng(0)


def test_logarithms_and_powers():
    values = np.exp(RANDOM.uniform(-30, 30, 1_000))
    assert np.abs(exact.log2(values) - np.log2(values)).max() < 2e-5
    assert exact.power(values, 6) == pytest.approx(values**0.375, rel=1e-13)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_unit_rows_are_whole_at_any_scale(scale):
    rows = np.vstack([RANDOM.normal(size=(5, 40)), np.zeros(40)])
    found = exact.unit(rows * scale, 2.0**11)
    assert np.array_equal(found, found.round()) and not found[-1].any()
    assert np.abs(found[:-1] - 2**11 * rows[:-1] / np.linalg.norm(rows[:-1], axis=1)[:, None]).max() < 0.51


def test_the_widest_rows_sum_without_rounding():
    rows = exact.whole_rows(RANDOM.uniform(0.9, 1, (3, 2**14)))
    assert (rows @ rows.T).astype(np.int64).tolist() == (
        rows.astype(np.int64) @ rows.T.astype(np.int64)
    ).tolist()


def test_orthonormal_rows_keep_their_order_and_drop_repeats():
    rows = RANDOM.normal(size=(6, 20))
    found = exact.orthonormal(np.insert(rows, 3, rows[0] + rows[1], axis=0)) / exact.FINE
    assert np.abs(found @ np.linalg.qr(rows.T).Q) == pytest.approx(np.eye(6), abs=1e-4)


def test_leading_axes():
    axes, variances = np.linalg.qr(RANDOM.normal(size=(30, 30))).Q, np.append(0.6 ** np.arange(8), [0] * 22)
    found, shares = exact.leading_axes(axes * variances @ axes.T, exact.noise(0, "test", 0, 12, 30), 24)
    assert shares == pytest.approx(variances[:8], abs=1e-4)
    assert np.abs(found @ axes[:, :8]) / exact.FINE == pytest.approx(np.eye(8), abs=1e-2)


@pytest.mark.parametrize("shape", [(20, 50), (50, 20), (1, 1)])
def test_the_polar_factor(shape):
    matrix = RANDOM.normal(size=shape)
    assert exact.polar(matrix, 10) / exact.FINE == pytest.approx(polar(matrix), abs=0.01)


def test_zeros_stay_zeros():
    zeros = np.zeros((3, 3))
    assert not exact.polar(zeros, 10).any() and not exact.orthonormal(zeros).any()
