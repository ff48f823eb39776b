import json

import numpy as np
import pytest

import capsule as api
from tests.conftest import ROOT
from tests.rerun.conftest import RELEASED

X, Y = np.random.default_rng(0).normal(size=(2, 6, 4))


def test_settings_features_figures_and_verdicts(capsule):
    moved = X.copy()
    moved[2] = -X[2]
    a, b = api.match(X, X, out="a"), api.match(X, moved, zscore=True, out="b")
    found = json.loads(capsule("compare", "a", "b", "--json").stdout)
    assert [record["results_digest"] for record in found["records"]] == [a.results_digest, b.results_digest]
    assert found["settings"] == {"match.zscore": [False, True]}
    assert (found["same_items"], found["same_inputs"], found["same_results"]) == (True, False, False)
    assert found["features"]["x/x"]["state"] == "identical"
    assert found["features"]["y/y"] == {
        "state": "different",
        "largest_difference": 2 * np.abs(X[2]).max(),
        "least_cosine": pytest.approx(-1),
    }
    assert found["figures"]["best cost"] == [a.cell()["best_cost"], b.cell()["best_cost"]]
    assert found["claims"] == {"verdict": ["recovered", b.verdict]}
    told = capsule("compare", "a", "b").stdout
    assert all(words in told for words in ("match.zscore", "x/x: identical", "least cosine -1.0", "6/6"))


def test_features_are_compared_only_where_shapes_and_ids_agree(tmp_path):
    rows = "".join(f"item-{row},{','.join(map(str, X[row]))}\n" for row in range(len(X)))
    (tmp_path / "named.csv").write_text(f"id,a,b,c,d\n{rows}")
    found = api.compare(api.match(X, Y), api.match(tmp_path / "named.csv", Y[:, :3]))
    assert [gap.state for gap in found.features.values()] == ["other ids", "other shape"]


def test_any_two_records_can_be_compared(capsule):
    records = [*sorted((RELEASED / "records").iterdir()), RELEASED / "deposit.zip"]
    records += sorted(ROOT.glob("features/*/reference"))
    for pair in zip(records, [*records[1:], records[0]], strict=True):
        told, found = capsule("compare", *pair), capsule("compare", *pair, "--json")
        assert told.returncode == found.returncode == 0, told.stderr
        assert json.loads(found.stdout)["claims"]["verdict"] == [api.load(one).verdict for one in pair]
    assert capsule("compare", records[0], "absent").returncode == 2


def test_a_format_is_not_a_setting():
    record = RELEASED / "records/design"
    found = api.compare(record, api.rerun(record).result)
    assert not found.settings and found.same_inputs
    assert {gap.state for gap in found.features.values()} == {"identical"}
