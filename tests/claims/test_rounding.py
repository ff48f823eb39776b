"""Replay's margins rest on stated bounds on rounding, so those must hold where rounding adds up."""

from decimal import Decimal

import numpy as np
import pytest

from capsule.analyses.match.maths import fields
from capsule.analyses.overlap.maths import duplicates
from capsule.solvers.linear import directions


def exact(kind, a, b):
    """For rows of integers."""
    if kind == "euclidean":
        return Decimal(int((a - b) @ (a - b))).sqrt()
    return 1 - int(a @ b) / Decimal(int(a @ a) * int(b @ b)).sqrt()


@pytest.mark.parametrize("width", [100, 768, 3000, 8000])
@pytest.mark.parametrize("order", ["C", "F"])  # Omitting a factor's columns gives the second.
@pytest.mark.parametrize("kind", ["cosine", "euclidean"])
def test_wide_rows_of_two_values(kind, order, width):
    levels = 1 + (np.random.default_rng(0).random((6, width)) < 0.07)
    step = Decimal.from_float(0.1) if kind == "euclidean" else 1
    field = getattr(fields, kind)(np.asarray(0.1 * levels, order=order))
    expected = [[float(step * exact(kind, a, b)) for b in levels] for a in levels]
    assert np.abs(field.distances - expected).max() <= field.rounding


class SummedStraightThrough(np.ndarray):
    """As the reference BLAS multiplies. OpenBLAS sums in blocks, which hides the fault."""

    def __matmul__(self, other):
        return np.cumsum(np.asarray(self)[:, :, None] * np.asarray(other), axis=1)[:, -1]


def test_no_wide_near_duplicate_is_lost_to_float32(monkeypatch):
    monkeypatch.setattr(duplicates, "directions", lambda rows: directions(rows).view(SummedStraightThrough))
    x = 1.0 + (np.random.default_rng(0).random((30, 8000)) < 0.07)
    y = x + np.eye(1, 8000)
    lowest = (1 - fields.cosine(np.vstack([x, y])).distances.diagonal(len(x))).min()
    found, _ = duplicates.near_duplicates(x, y, lowest - 1e-9)
    assert found.rows.tolist() == found.nearest.tolist() == list(range(len(x)))
