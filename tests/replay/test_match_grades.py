"""A match's grades and verdict: the rules at their edges, and records that claim another."""

import numpy as np
import pytest

from replay.match import grading
from replay.match.grading import FELL_SHORT, GRADES, MOSTLY_RECOVERED, NOT_RECOVERED, RECOVERED, UP_TO_TIES
from tests.replay.edits import DROP, results
from tests.replay.forging import reseal
from tests.replay.mapping import run_python
from tests.replay.outcomes import accepted, every_match_value_is_checked, rejected
from tests.replay.writing import to_format_1, write_record, write_tied


def cell(n, correct, gate, ranks=(3, 3), **keys):
    usual = {"search_missed": False, "cheapest_correct": correct, "truth_pearson": 0.9, "exhaustive": False}
    usual["diagnostics"] = {"effective_rank_x": ranks[0], "effective_rank_y": ranks[1]}
    return usual | {"n": n, "correct": correct, "gate": gate} | keys


@pytest.mark.parametrize(
    ("reported", "grade"),
    [
        (cell(3, 3, "deeper"), RECOVERED),
        (cell(256, 250, "shallower"), MOSTLY_RECOVERED),
        (cell(16, 12, "shallower"), MOSTLY_RECOVERED),
        (cell(16, 11, "shallower"), NOT_RECOVERED),
        (cell(5, 4, "shallower"), NOT_RECOVERED),
        (cell(16, 16, "shallower", search_missed=True, cheapest_correct=11), NOT_RECOVERED),
        (cell(16, 14, "deeper", search_missed=True, cheapest_correct=16), MOSTLY_RECOVERED),
        (cell(4, 2, "deeper", search_missed=True, cheapest_correct=4), FELL_SHORT),
        (cell(16, 0, "tied", search_missed=True, cheapest_correct=14), FELL_SHORT),
        (cell(16, 0, "tied"), UP_TO_TIES),
        (cell(16, 0, "tied", truth_pearson=0.5), UP_TO_TIES),
        (cell(16, 8, "tied", truth_pearson=0.499), NOT_RECOVERED),
        (cell(16, 9, "tied", truth_pearson=-0.1), UP_TO_TIES),
        (cell(16, 0, "tied", ranks=(1.5, 1.5)), UP_TO_TIES),
        (cell(16, 8, "tied", ranks=(1.499, 3)), NOT_RECOVERED),
        (cell(16, 8, "tied", ranks=(3, 1.499)), NOT_RECOVERED),
        (cell(16, 8, "tied", ranks=(None, None)), NOT_RECOVERED),
        (cell(16, 9, "tied", ranks=(1, None)), UP_TO_TIES),
        (cell(5, 0, "tied", ranks=(1, 1), exhaustive=True, optima=10), UP_TO_TIES),
        (cell(16, 16, "tied", truth_pearson=None), NOT_RECOVERED),
        (cell(5, 0, "tied", exhaustive=True, optima=10, truth_pearson=0.1), UP_TO_TIES),
        (cell(5, 5, "tied", exhaustive=True, optima=10), UP_TO_TIES),
        (cell(5, 5, "tied", exhaustive=True, optima=11), NOT_RECOVERED),
    ],
)
def test_a_grade(reported, grade):
    assert grading.grade(reported) == grade


@pytest.mark.parametrize(
    ("n", "correct", "hubs", "rests", "expected"),
    [
        (5, 3, 0.9, None, True),
        (4, 4, 1, None, False),
        (6, 3, 1, None, False),
        (6, 6, 0.899, None, False),
        (6, 6, None, None, False),
        (6, 6, 1, 0.499, True),
        (6, 6, 1, 0.5, False),
        (20, 20, 1, 0.230, True),
        (20, 20, 1, 0.231, False),
    ],
)
def test_by_hubness(n, correct, hubs, rests, expected):
    diagnostics = {"hub_pearson": hubs, "residual_pearson": rests}
    assert grading.by_hubness({"n": n, "correct": correct, "diagnostics": diagnostics}) is expected


def test_the_verdict_is_the_lowest_grade_unless_it_is_mixed():
    assert grading.verdict([RECOVERED, MOSTLY_RECOVERED, UP_TO_TIES]) == MOSTLY_RECOVERED
    assert grading.verdict([FELL_SHORT, NOT_RECOVERED]) == NOT_RECOVERED
    assert grading.verdict([FELL_SHORT, MOSTLY_RECOVERED]) == "mixed"


def test_no_other_grade_or_verdict_passes(tmp_path):
    record = write_tied(tmp_path)
    assert accepted(record).rows[0]["grade"] == "recovered up to ties, same features"
    for other in {*GRADES, "mixed"} - {UP_TO_TIES}:
        results("summary", "verdict", to=other)(record)
        results("cells", 0, "grade", to=UP_TO_TIES)(record)
        reseal(record)
        rejected(record, "verdict: summary: expected 'recovered up to ties'")
        results("cells", 0, "grade", to=other)(record)
        reseal(record)
        rejected(record, "grade: cell a__b: expected 'recovered up to ties'")


def test_a_search_among_two_values_cannot_claim_recovery_up_to_ties(tmp_path):
    for side, values in zip("xy", np.random.default_rng(0).normal(size=(2, 2, 8)), strict=True):
        np.save(tmp_path / f"{side}.npy", np.repeat(values, [12, 18], axis=0))
    run_python("-m", "capsule", "match", "x.npy", "y.npy", "--out", "record", folder=tmp_path)
    record = tmp_path / "record"
    [honest] = accepted(record).cells
    assert (honest["exhaustive"], honest["gate"], honest["search_missed"]) == (False, "tied", False)
    assert honest["truth_pearson"] == pytest.approx(1)
    assert honest["diagnostics"]["effective_rank_x"] < 1.5
    results("cells", 0, "grade", to=UP_TO_TIES)(record)
    results("summary", "verdict", to=UP_TO_TIES)(record)
    reseal(record)
    rejected(record, "grade: cell x__y: expected 'not recovered'")


def test_format_1_has_no_finer_verdict(tmp_path):
    record = to_format_1(write_tied(tmp_path))
    assert accepted(record).summary["verdict"] == NOT_RECOVERED
    results("summary", "verdict", to=UP_TO_TIES)(record)
    reseal(record)
    rejected(record, "verdict")


@pytest.mark.parametrize(
    "trail",
    [
        ["grade"],
        ["by_hubness"],
        ["same_features"],
        ["diagnostics", "hub_pearson"],
        ["diagnostics", "residual_pearson"],
    ],
)
def test_format_2_has_a_key_that_format_1_lacks(trail, tmp_path):
    for record, value, reason in (
        (write_tied(tmp_path / "2"), DROP, "missing"),
        (to_format_1(write_tied(tmp_path / "1")), None, "extra"),
    ):
        results("cells", 0, *trail, to=value)(record)
        reseal(record)
        rejected(record, f"{reason}: {trail[-1]}")


def test_a_match_by_hubs_alone_cannot_hide_it(tmp_path):
    random = np.random.default_rng(1)
    hubs, noise = np.add.outer(*[np.arange(6.0)] * 2), 0.1 * random.random((2, 6, 6))
    record = write_record(tmp_path, {"a": hubs + noise[0]}, {"b": hubs + noise[1]}, kind="distances")
    assert accepted(record).rows[0]["grade"] == "recovered, by hubness"
    every_match_value_is_checked(record)


@pytest.mark.parametrize("paired", [True, False])
def test_the_same_features_are_equal_values_in_one_shape(paired, tmp_path):
    x = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
    y = {"wider": x.astype(np.float64), "twice": 2 * x, "reversed": x[::-1], "narrow": x[:, :1]}
    cells = accepted(write_record(tmp_path, {"a": x}, y, paired=paired)).cells
    assert [cell["same_features"] for cell in cells] == [True, False, False, False]
