"""The diagnostics against closed forms and textbook formulas, and where their readings disagree."""

import math

import numpy as np
import pytest

from replay.errors import Disagreement
from replay.match.diagnostics import check_diagnostics, take_readings
from replay.match.fields import Field, entries_of, make_field

pytestmark = pytest.mark.filterwarnings("error")


def field_of(array, kind="cosine"):
    return make_field(array, list(range(len(array))), kind, "")


def read(x, y, squared=False, reading=0):
    readings, _ = take_readings(x, y, paired=True, squared=squared, seed=0)
    critical = math.sqrt(4 * math.log(x.n) / x.n)
    return {"critical_correlation": critical} | {key: values[reading] for key, values in readings.items()}


def is_borderline(reported, x, y):
    return check_diagnostics(reported, x, y, paired=True, squared=False, seed=0, where="cell")[1]


def circle(n):
    angles = np.arange(n) * 2 * np.pi / n
    return field_of(np.column_stack([np.cos(angles), np.sin(angles)]))


def test_a_circle_against_itself():
    expected = {"effective_rank_x": 2, "directions_y": 2, "hubness_x": 0, "cka": 1, "shared_directions": 2}
    values = read(circle(23), circle(23))
    assert {key: values[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert values["neighbour_overlap"] == 1


def test_tied_neighbours_share_credit():
    # Of three neighbours among eight, two are inside and two tie for the last place.
    assert read(circle(8), circle(8))["neighbour_overlap"] == pytest.approx((2 + 2 / 4) / 3)


@pytest.mark.parametrize("scale", [1e-95, 1, 1e95])
def test_euclidean_cka_is_that_of_the_unbiased_hsic(scale):
    n, (x, y) = 14, np.random.default_rng(0).normal(size=(2, 14, 3))

    def hsic(first, second):
        k, m = (side @ side.T * (1 - np.eye(n)) for side in (first, second))
        return np.sum(k * m) + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 * np.sum(k @ m) / (n - 2)

    cka = read(field_of(scale * x, "euclidean"), field_of(scale * (x + y), "euclidean"), squared=True)["cka"]
    assert cka == pytest.approx(hsic(x, x + y) / math.sqrt(hsic(x, x) * hsic(x + y, x + y)), abs=1e-12)


def test_a_field_of_hubs_alone_leaves_nothing_to_correlate():
    hubs = np.random.default_rng(0).random(12)
    values = read(field_of(np.add.outer(hubs, hubs), "distances"), circle(12))
    assert (values["hubness_x"], values["hubless_pearson"]) == (pytest.approx(1), None)


def test_hubs_and_rests_are_those_of_a_regression():
    n, (x, y) = 9, np.random.default_rng(0).normal(size=(2, 9, 4))
    fields, (i, j) = [field_of(x), field_of(x + y)], np.triu_indices(n, 1)
    sums, rests = [field.matrix().sum(axis=1) for field in fields], []
    for field, own in zip(fields, sums, strict=True):
        design = np.column_stack([np.eye(n)[i] + np.eye(n)[j], own[i] * own[j]])
        rests.append(field.entries - design @ np.linalg.lstsq(design, field.entries, rcond=None)[0])
    values = read(*fields)
    assert values["hub_pearson"] == pytest.approx(np.corrcoef(sums)[0, 1], abs=1e-12)
    assert values["residual_pearson"] == pytest.approx(np.corrcoef(rests)[0, 1], abs=1e-9)


def test_hubs_and_rests_where_there_is_none():
    scales = 1.0 + (np.arange(12) < 5)
    products = field_of(np.outer(scales, scales), "distances")
    assert [read(products, circle(12))[key] for key in ("hub_pearson", "residual_pearson")] == [None, None]
    values = read(products, products)
    assert (values["hub_pearson"], values["residual_pearson"]) == (pytest.approx(1), None)
    # The product of a lone hub's terms is additive, so there is nothing to project on.
    lone = np.eye(12)[0]
    star = Field(12, circle(12).entries + entries_of(np.add.outer(lone, lone)), 1e-15)
    assert read(star, star)["residual_pearson"] == pytest.approx(1)


def test_hubs_at_their_limit_allow_null_and_the_right_number_only():
    ring, signs = circle(12), (-1.0) ** np.arange(12)
    x = Field(12, ring.entries + 1e-3 * ring.spread * entries_of(np.add.outer(signs, signs)), 1e-15)
    numbers, nulls = read(x, x, reading=1), read(x, x, reading=2)
    assert (numbers["hub_pearson"], nulls["hub_pearson"]) == (pytest.approx(1), None)
    assert is_borderline(numbers, x, x) and is_borderline(nulls, x, x)
    with pytest.raises(Disagreement, match="hub_pearson"):
        is_borderline(numbers | {"hub_pearson": 0.99}, x, x)


def test_constant_squares_have_no_cka():
    signs = 0.3 * (-1.0) ** np.arange(12)
    values = read(field_of(np.outer(signs, signs), "distances"), circle(12), squared=True)
    assert values["cka"] is None and values["hubless_pearson"] is not None


def test_a_field_with_no_positive_direction_has_an_empty_leading_space():
    negative = Field(12, -circle(12).entries, 1e-15)
    for values in (read(negative, circle(12)), read(circle(12), negative)):
        assert {values["directions_x"], values["directions_y"]} == {0, 2}
        assert values["shared_directions"] == values["shared_null"] == values["shared_dimension"] == 0


def test_a_coarseness_at_its_limit_allows_null_and_the_right_number_only():
    y = circle(12)
    x = Field(12, y.entries, 1e-10 * y.spread)
    nulls, numbers = read(x, y, reading=1), read(x, y, reading=2)
    assert (nulls["cka"], numbers["cka"]) == (None, pytest.approx(1))
    assert is_borderline(nulls, x, y) and is_borderline(numbers, x, y)
    with pytest.raises(Disagreement, match=r"cka: cell, diagnostics: expected .* found 0\.99"):
        is_borderline(numbers | {"cka": 0.99}, x, y)


@pytest.mark.parametrize(("gap", "possible"), [(0.99e-6, {3}), (1e-6, {2, 3}), (1.01e-6, {2})])
def test_a_gap_at_its_limit_allows_either_cut(gap, possible):
    points = np.random.default_rng(0).normal(size=(12, 3))
    axes = np.linalg.qr(points - points.mean(axis=0))[0]
    gram = axes * [1, 0.5, 0.5 - gap] @ axes.T
    x = Field(12, entries_of(np.add.outer(gram.diagonal(), gram.diagonal()) / 2 - gram), 1e-15)
    honest = [read(x, circle(12), reading=reading) for reading in range(3)]
    assert {values["directions_x"] for values in honest} == possible
    assert {is_borderline(values, x, circle(12)) for values in honest} == {len(possible) > 1}
    for wrong in {1, 2, 3, 4} - possible:
        with pytest.raises(Disagreement, match="directions_x"):
            is_borderline(honest[0] | {"directions_x": wrong}, x, circle(12))
