"""The polar factor equals the format's formula, on matrices built from known U, s and V."""

import numpy as np
import pytest

from replay.align.certificates import polar, polar_within

pytestmark = pytest.mark.usefixtures("one_thread")
SHAPES = [(1, 1), (1, 7), (7, 1), (2, 2), (50, 50), (20, 45), (45, 20)]
SPECTRA = {
    "flat": np.ones,
    "well conditioned": lambda n: np.linspace(1, 0.1, n),
    "just fit to square": lambda n: np.geomspace(1, 1.01e-3, n),
    "just unfit to square": lambda n: np.geomspace(1, 0.99e-3, n),
    "one small": lambda n: np.r_[np.ones(n - 1), 1.01e-3],
    "graded": lambda n: np.geomspace(1, 1e-16, n),
    "near the damping": lambda n: np.r_[1, np.geomspace(3e-6, 3e-7, n - 1)],
    "half rank": lambda n: 1.0 * (np.arange(n) < n / 2),
    "rank one": lambda n: 1.0 * (np.arange(n) == 0),
}


def known(shape, values):
    """A matrix with these singular values, and its polar factor."""
    rng = np.random.default_rng(0)
    u, v = (np.linalg.qr(rng.standard_normal((size, len(values))))[0] for size in shape)
    damping = 1e-6 * max(values.max(), 1e-4 / values.max())
    return (u * values) @ v.T, (u * (values / np.sqrt(values**2 + damping**2))) @ v.T


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_polar_equals_the_formula(spectrum, shape):
    # The damping changes branch at 1e-2, and passes the largest singular value at 1e-5.
    for scale in (1e30, 1, 1e-2, 1e-3, 3e-4, 1e-5, 1e-8, 1e-17):
        matrix, expected = known(shape, scale * SPECTRA[spectrum](min(shape)))
        np.testing.assert_allclose(polar(matrix), expected, rtol=0, atol=1e-8, err_msg=f"scale {scale}")


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("scale", [0, 1e-300, 1e-160, 0.9e-100])
def test_polar_is_zero_under_the_cutoff(scale, shape):
    matrix, _ = known(shape, np.ones(min(shape)))
    np.testing.assert_array_equal(polar(scale * matrix), np.zeros(shape), strict=True)


def test_polar_follows_the_formula_just_over_the_cutoff():
    matrix, expected = known((4, 6), np.full(4, 1.1e-100))
    np.testing.assert_allclose(polar(matrix), expected, rtol=1e-8)


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_polar_within_a_few_rows_equals_the_formula(spectrum):
    matrix, expected = known((40, 30), SPECTRA[spectrum](6))
    spanning = np.linalg.svd(matrix)[0][:, :6].T
    factor = polar_within([np.random.default_rng(0).normal(size=(9, 6)) @ spanning], (40, 30))
    assert factor is not polar
    np.testing.assert_allclose(factor(matrix), expected, rtol=0, atol=1e-9)
