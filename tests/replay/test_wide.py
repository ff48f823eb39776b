"""Wide rows of few distinct values, whose roundings all lean one way in a long sum."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from replay.match.conditions import omit_factors
from replay.match.fields import make_field


def exact_dot(first, second):
    return sum(Fraction(a) * Fraction(b) for a, b in zip(first.tolist(), second.tolist(), strict=True))


@pytest.mark.parametrize("kind", ["cosine", "euclidean"])
@pytest.mark.parametrize(("width", "values"), [(384, 1), (3_000, 2), (8_000, 3)])
def test_a_field_is_within_its_rounding_of_the_exact_one(kind, width, values):
    rows = 0.1 * np.random.default_rng(0).integers(1, values + 1, (3, width + 1))
    rows[2, 1::7] = 0.7
    kept = omit_factors(rows, {"first": [0, 1]}, "")
    field, squares = make_field(kept, [0, 1, 2], kind, ""), [exact_dot(row, row) for row in kept]
    for entry, (i, j) in zip(field.entries, combinations(range(3), 2), strict=True):
        dot = exact_dot(kept[i], kept[j])
        cosine, length = (
            math.sqrt(s) for s in (dot**2 / squares[i] / squares[j], squares[i] + squares[j] - 2 * dot)
        )
        assert abs(entry - (1 - cosine if kind == "cosine" else length)) <= field.rounding
