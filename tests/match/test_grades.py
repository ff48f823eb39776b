"""A matching's verdict says how much was recovered, and when that shows little."""

import numpy as np
import pytest

import capsule as api
from capsule.report import page
from tests.conftest import ROOT, assert_replays
from tests.report.records import table, words


def related(count, width=8):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, width)) * np.linspace(2, 1, width)
    return x, x @ np.linalg.qr(rng.normal(size=(width, width)))[0]


def matched(x, y, **options):
    result = api.match(x, y, **options)
    assert_replays(result.path)
    return result, " ".join(str(result).split()), words(page(result.record))


def test_a_few_wrong_among_many_is_mostly_recovered():
    x, y = related(40)
    y[[0, 1, 2]] = y[[1, 2, 0]]
    result, printed, shown = matched(x, y)
    assert (result.verdict, result.cell()["gate"]) == ("mostly recovered", "shallower")
    assert "Mostly recovered. The blind answer has 37 of 40 right." in printed
    assert "recovered most of the true pairing" in shown


@pytest.mark.parametrize("count", [7, 20])
def test_equal_rows_are_recovered_up_to_ties(count):
    x, y = related(count)
    x[1], y[1] = x[0], y[0]
    result, _, shown = matched(x, y)
    assert result.verdict == "recovered up to ties" and "true pairing, up to ties" in shown


@pytest.mark.parametrize("count", [5, 14])
def test_ties_among_all_assignments_recover_nothing(count):
    assert matched(np.eye(count), related(count)[0])[0].verdict == "not recovered"


def test_one_outlier_among_equal_rows_recovers_nothing():
    x = np.c_[np.eye(40), 3 * (np.arange(40) == 0)]
    y = related(40)[0]
    y[0] = -y[1:].mean(axis=0)
    result = matched(x, y)[0]
    assert (result.cell()["gate"], result.verdict) == ("tied", "not recovered")


def test_two_kinds_of_equal_rows_recover_nothing():
    x, y = np.random.default_rng(0).normal(size=(2, 2, 8))[:, np.repeat([0, 1], [20, 10])]
    result = matched(x, y)[0]
    assert (result.cell()["gate"], result.verdict) == ("tied", "not recovered")


def test_a_search_that_misses_the_truth_fell_short():
    cells = api.load(ROOT / "features/synthetic-ladders/reference").cells
    missed = cells.filter(condition="omit-size-count", search_missed=True)
    assert len(missed) and set(missed["grade"]) == {"the search fell short"}
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 60))
    result, printed, _ = matched(x, x + 0.5 * rng.normal(size=x.shape), search="spectral")
    assert (result.verdict, result.cell()["gate"]) == ("the search fell short", "deeper")
    assert "Verdict: The search fell short." in printed


def test_three_of_five_is_not_most():
    result = api.load(ROOT / "features/demo/reference")
    assert result.cells["correct"].max() == 3 and set(result.cells["grade"]) == {"not recovered"}


@pytest.mark.parametrize("seed", range(3))
def test_hubness_alone_is_named_and_shared_geometry_is_not(seed):
    rng = np.random.default_rng(seed)
    lean = rng.permutation(np.linspace(0.3, 2, 8))[:, None]
    x, y = (lean * rng.normal(size=2_000) + rng.normal(size=(8, 2_000)) for _ in "xy")
    result, printed, shown = matched(x, y)
    assert result.cell()["by_hubness"] and "Hubness alone does it" in printed
    assert "Hubness alone does it" in shown
    result, printed, shown = matched(x, x[:, ::-1] + 0.3 * rng.normal(size=x.shape))
    assert result.verdict == "recovered" and "Hubness alone" not in printed + shown


def test_the_table_gives_the_correlation_at_the_truth():
    result = api.load(ROOT / "features/original-trial/reference")
    header, first, *_ = table(page(result.record), "results")
    cell = result.results["cells"][0]
    assert first[header.index("correlation")] == f"{cell['truth_pearson']:.3f}" != f"{cell['pearson']:.3f}"


def test_a_small_searched_cell_has_the_gate_that_enumeration_gives():
    for seed in range(6):
        x, y = np.random.default_rng(seed).normal(size=(2, 8, 3))
        options = {"search": "spectral", "effort": 0.01, "exhaustive_up_to": 3}
        searched, enumerated = api.match(x, x + y, **options).cell(), api.match(x, x + y).cell()
        assert (searched["gate"], searched["proved"]) == (enumerated["gate"], True)
        assert searched["rival_cost"] == pytest.approx(enumerated["rival_cost"])


def test_one_file_given_twice_is_pointed_out_and_only_a_search_doubts_its_blindness():
    for count in (6, 14):
        x, y = related(count)
        assert all("the same array" in text for text in matched(x, x)[1:])
        _, printed, shown = matched(x, y)
        assert "the same array" not in printed and ("That the search was blind" in shown) == (count > 12)
