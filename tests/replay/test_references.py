"""The committed records, which the capsule wrote and the replayer has no part in."""

import json
from pathlib import Path

import pytest

from tests.replay.forging import copy_record, edit_array, edit_json, reseal, write_sums
from tests.replay.outcomes import accepted, every_match_value_is_checked, rejected

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["demo", "original-trial"])
def reference(request, tmp_path):
    return copy_record(ROOT / "features" / request.param / "reference", tmp_path / "record")


def test_a_reference_agrees(reference):
    findings = accepted(reference)
    assert findings.coverage == "720 of 720 assignments recomputed"
    assert not any(cell["borderline"] for cell in findings.cells)


def test_the_original_trial_replays_to_its_published_figures():
    published = json.loads((ROOT / "manifests/original-trial/expected.json").read_bytes())
    cells = accepted(ROOT / "features/original-trial/reference").cells
    assert [cell["truth_rank"] for cell in cells] == [94, 26, 91, 40, 99, 24]
    for cell in cells:
        for key, value in published[cell["name"]].items():
            assert cell[key] == pytest.approx(value, abs=1e-12, rel=0)


def test_any_one_value_of_the_results(reference):
    # A sample: smaller records already try every value in both directions.
    every_match_value_is_checked(reference, stride=5)


def test_two_rows_swapped(reference):
    path = min(reference.glob("features/y/*.npy"))
    with edit_array(path) as array:
        array[[0, 1]] = array[[1, 0]]
    write_sums(reference)
    rejected(reference, f"__{path.stem}, costs.npy")


def test_the_truth_edited(reference):
    with edit_json(reference / "items.json") as items:
        items["y"]["id"].reverse()
    reseal(reference)
    rejected(reference, "truth_")
