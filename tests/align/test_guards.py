"""Designs and tables that must be refused, and the controls' mathematics."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from capsule import bundled
from capsule.analyses.align import probes
from capsule.analyses.align.fitting import wrong_partners
from capsule.draws import shuffle
from tests import stand_ins

TABLE = ["ID;Part;Group;Source;Class"]
TABLE += [f"r{n};{'fit' if n < 8 else 'test'};g{n // 2};s{n // 2};c{n % 2}" for n in range(12)]


def small(folder, table=TABLE, **changes):
    design = {
        "sets": {"fit": {"part": "fit"}, "test": {"part": "test"}},
        "fits": {"ridge": {"kind": "ridge", "x": "fit", "y": "fit"}},
        "scores": {"test": {"queries": "test", "gallery": "test", "apart": "group"}},
    }
    for path, value in changes.items():
        kind, name = path.split("_")
        design[kind][name] = design[kind].get(name, {}) | value
    views = {side: {side: {"features": f"{side}.npy"}} for side in "xy"}
    manifest = {
        "name": "s",
        "analysis": "map",
        "items": {"table": "t.csv"},
        **views,
        "map": {"design": design},
    }
    stand_ins.write_study(folder, manifest)
    (folder / "t.csv").write_text("\n".join(table))
    for seed, side in enumerate("xy"):
        np.save(folder / f"{side}.npy", np.random.default_rng(seed).normal(size=(12, 3)))
    return folder


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fits_ridge": {"x": "test", "y": "test"}}, "No row may be both fitted and scored"),
        ({"table": [*TABLE[:-1], "r11;test;g0;s5;c1"]}, "No group may be both fitted and scored"),
        ({"fits_ridge": {"apart": True}}, "must share no source"),
        ({"fits_ridge": {"y": "test"}}, "x and y must be one set"),
        ({"fits_ridge": {"x": "train", "y": "train"}}, "'train' is not a set. Name one of fit, test"),
        ({"sets_fit": {"without": "test"}}, "'test' is not an earlier set"),
        ({"sets_fit": {"size": 9}}, "has 8 rows, but the study prescribes 9"),
        ({"sets_fit": {"sample": 1}}, "needs two rows or more"),
        ({"sets_test": {"part": "Test"}}, "The items' parts are: fit, test"),
        ({"sets_test": {"within": "fit"}}, "no rows left"),
        ({"scores_test": {"queries": "fit"}}, "needs every one of its queries"),
        ({"scores_test": {"by": ["group"], "weigh_groups": True}}, "has 2 groups, and weigh_groups needs 5"),
        ({"fits_p": {"kind": "probe", "x": "fit", "classes": "verb"}}, "The items have: class"),
        ({"table": [*TABLE, "r0;test;g0;s0;c0"]}, "line 14: r0 has another"),
        ({"table": [*TABLE[:-1], "r11;test;;s5;c1"]}, "line 13: group is empty"),
        ({"table": [TABLE[0], "r0;fit;lone;s0;c0", *TABLE[2:]], "fits_ridge": {"shuffled": True}}, "one row"),
    ],
)
def test_a_design_that_leaks_or_cannot_run_is_refused(changes, message, capsule, tmp_path):
    refused = capsule("lock", small(tmp_path / "study", **changes))
    assert refused.returncode == 2 and message in refused.stderr
    plan = capsule("plan", tmp_path / "study")
    assert plan.returncode and message in plan.stdout + plan.stderr


def test_the_first_run_locks_the_items_and_later_ones_hold_to_that(capsule, replayed, tmp_path):
    replayed(study := small(tmp_path / "study"))
    np.save(study / "x.npy", np.ones((12, 3)))
    assert "is not the pinned file" in capsule("run", study).stderr


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffle_moves_every_row_within_its_group(seed):
    groups = np.random.default_rng(seed).permutation(np.repeat(np.arange(4), [2, 3, 9, 20]))
    partners = wrong_partners(groups, shuffle(seed, "design/shuffled", 0, 34))
    assert sorted(partners) == list(range(34)) and (groups[partners] == groups).all()
    assert (partners != np.arange(34)).all()


@pytest.mark.parametrize("priors", [False, True])
def test_a_probe_is_scikit_learns_ridge_onto_one_hot_classes(priors):
    rng = np.random.default_rng(0)
    rows, classes = rng.normal(size=(50, 6)) + 1, rng.integers(4, size=50)
    targets = np.eye(4)[classes] - priors * np.eye(4)[classes].mean(axis=0)
    expected = Ridge(alpha=1, fit_intercept=False).fit(rows, targets).coef_.T
    assert np.allclose(probes.probe(rows, classes, probes.intercept(classes, priors=priors)), expected)


def test_too_long_a_table_is_refused_before_it_is_parsed(capsule, tmp_path):
    refused = capsule("lock", small(tmp_path / "study", ["id", *['"'] * 2_000_001, ""]))
    assert "has 2,000,001 rows, and a design takes at most 2,000,000" in refused.stderr


def test_nothing_is_written_into_an_installation(capsule, tmp_path, monkeypatch):
    installed = tmp_path / "site" / bundled.WHEEL_FOLDER
    before = sorted(small(installed / "manifests/planned").iterdir())
    monkeypatch.setattr(bundled, "PACKAGES", installed.parent)
    monkeypatch.setattr(bundled, "ROOT", installed)
    assert capsule("lock", "planned").returncode == 0
    assert sorted(before[0].parent.iterdir()) == before
    assert (tmp_path / "manifests/planned/items.lock.json").exists()
