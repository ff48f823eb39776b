"""A verdict says what was aligned: items, only groups, or nothing."""

import json

import numpy as np
import pytest

import capsule as api
from capsule.report import page
from tests.align.conftest import QUICK
from tests.conftest import assert_replays
from tests.report.records import table, words

ALIGNED = "can be aligned without pairs"


def rotation(rng, width):
    return np.linalg.qr(rng.normal(size=(width, width)))[0]


def grouped(sizes, *, related, items=False, rows=600, width=24):
    """Two sides that share each row's group, perhaps the groups' places, and perhaps a row's place in it."""
    rng = np.random.default_rng(0)
    groups = rng.choice(len(sizes), rows, p=np.divide(sizes, sum(sizes)))
    places, other_places = 2 * rng.normal(size=(2, len(sizes), 5)) @ rng.normal(size=(5, width)) / 2
    own, other = rng.normal(size=(2, rows, 5)) @ np.linalg.svd(places)[2][:5]
    x = places[groups] + own + 0.05 * rng.normal(size=(rows, width))
    y = (places if related else other_places)[groups] + (own if items else other)
    return x, y @ rotation(rng, width) + 0.05 * rng.normal(size=(rows, width))


def aligned(x, y, **settings):
    result = api.align(x, y, **QUICK | {"clusters": 8} | settings)
    assert_replays(result.path)
    return result, " ".join(str(result).split()), words(page(result.record))


def matched_by(result):
    return result.results["summary"]["view_pairs"][0]["grades"]["blind"]["matched_by"]


def test_items_head_the_verdict_and_the_report_beside_both_recalls():
    result, printed, shown = aligned(*grouped(range(4, 12), related=True, items=True))
    assert (result.grade, result.verdict, matched_by(result)) == ("items", "both work", None)
    assert "Verdict: Grade items:" in printed and ALIGNED in printed
    assert "Grade items. The two spaces were aligned without pairs." in shown
    blind, paired = result.scores.filter(way="x_to_y")["recall@1"][:2]
    for text in (printed, shown):
        assert f"Recall@1: blind {blind:.1%}, paired {paired:.1%}." in text
        assert "Gate" not in text and "shallower" not in text
    assert "That the search was blind" in shown


def test_groups_that_lie_alike_are_groups_by_their_geometry():
    result, printed, shown = aligned(*grouped(range(4, 12), related=True))
    assert (result.grade, result.verdict, matched_by(result)) == ("groups", "both work", "geometry")
    assert "Grade groups. Only the groups were matched" in shown and "their geometry" in printed
    assert ALIGNED not in printed and "were aligned" not in shown


def test_batches_in_unrelated_places_are_groups_by_their_sizes(capsys):
    rng = np.random.default_rng(0)
    batches = rng.choice(4, 500, p=np.array([8, 4, 2, 1]) / 15)
    x, y = (1.5 * rng.normal(size=(4, 32))[batches] + rng.normal(size=(500, 32)) for _ in "xy")
    result, printed, shown = aligned(x, y, nulls=9)
    assert (result.grade, matched_by(result)) == ("groups", "sizes")
    assert "only their sizes" in printed and "only their sizes" in shown and ALIGNED not in printed
    result.map()
    assert "match only groups" in capsys.readouterr().err


def test_classes_smaller_than_a_neighbourhood_are_still_groups():
    rng = np.random.default_rng(0)
    places, classes = (
        (rng.exponential(size=(100, 16)) - 1) * 0.8 ** np.arange(16),
        rng.integers(100, size=3000),
    )
    x, y = places[classes] + 0.03 * rng.normal(size=(2, 3000, 16))
    result, printed, _ = aligned(x, y @ rotation(rng, 16), clusters=30, holdout=1000, near_copies="ignore")
    grading = result.cell()["fits"]["blind"]["grading"]
    assert grading["swapped"] < 0.38 < max(grading["closest_swapped"])
    assert result.grade == "groups" and "among the closest" in printed


def test_too_few_scored_pairs_are_not_called_groups_alone():
    result, printed, shown = aligned(*grouped(range(4, 12), related=True, items=True), holdout=14)
    assert (result.grade, matched_by(result)) == ("groups", None)
    assert "too few distinct pairs" in printed and "Too few pairs" in shown
    assert "Only the groups" not in shown and ALIGNED not in printed


def test_noise_is_graded_none_and_needs_no_gate():
    result, printed, shown = aligned(*np.random.default_rng(0).normal(size=(2, 200, 8)))
    assert (result.grade, result.verdict) == ("none", "neither works")
    assert "Verdict: Grade none:" in printed and "Gate" not in printed and "gate" not in shown


def test_a_gate_is_shown_where_pairs_work_and_the_blind_fit_does_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 12))
    result, printed, _ = aligned(x, x @ rotation(rng, 12))
    state = result.cell()["gate"]["state"]
    assert result.verdict == "only paired works" and f"Gate: {state}" in printed
    assert table(page(result.record), "seeds")[1][-1] == state


def test_sides_that_need_no_map_are_pointed_out():
    x, y = grouped(range(4, 12), related=True, items=True)
    close = x + 0.1 * np.random.default_rng(1).normal(size=x.shape)
    for other, same, already in ((x, True, False), (close, False, True), (y, False, False)):
        for text in aligned(x, other)[1:]:
            assert ("the same array" in text, "already match with no map" in text) == (same, already)


def test_the_json_has_the_grade_and_an_unpaired_map_has_none(capsule):
    for name, rows in zip("xy", grouped(range(4, 12), related=True, items=True), strict=True):
        np.save(name, rows)
    command = ("align", "x.npy", "y.npy", "--json", "--method", "paper", "--clusters", 8, "--restarts", 3)
    for options in (("--seeds", 1), ("--seeds", 2), ("--unpaired",)):
        printed = json.loads(capsule(*command, *options).stdout)
        assert printed["grade"] == printed["summary"]["grade"]
        assert printed["grade"] in ([None] if "--unpaired" in options else ["items", "groups", "none"])


@pytest.mark.parametrize(("shuffled", "grade"), [(False, "items"), (True, "groups")])
def test_blood_cells_are_items_until_they_are_shuffled_within_their_types(shared_data, shuffled, grade):
    rna, atac = (np.load(shared_data / f"pbmc/{name}.npy") for name in ("rna", "atac"))
    types, rng = (
        np.array((shared_data / "pbmc/labels.txt").read_text().splitlines()),
        np.random.default_rng(0),
    )
    for name in sorted(set(types)) if shuffled else ():
        atac[types == name] = rng.permutation(atac[types == name])
    result = api.align(rna, atac, effort=3_000, restarts=10, steps=30)
    assert (result.verdict, result.grade) == ("both work", grade)
