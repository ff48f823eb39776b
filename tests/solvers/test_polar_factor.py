import numpy as np
import pytest

from capsule.solvers.linear import polar


@pytest.mark.parametrize("shape", [(300, 130), (130, 300), (130, 130)])
@pytest.mark.parametrize("faintest", [1e-1, 1e-7, 1e-30])
def test_every_route_gives_the_formula_even_where_rank_is_lacking(shape, faintest):
    random = np.random.default_rng(0)
    u, v = (np.linalg.qr(random.normal(size=(side, min(shape))))[0] for side in shape)
    s = np.geomspace(1, faintest, min(shape))
    np.testing.assert_allclose(polar(u * s @ v.T), u * (s / np.hypot(s, 1e-6)) @ v.T, rtol=0, atol=1e-9)
    assert not polar(np.zeros(shape)).any()
