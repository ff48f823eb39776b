"""`[map] baselines`: further blind fits, which are scored beside the study's own and decide nothing."""

import numpy as np
import pytest

from benchmarks.planted import planted
from capsule import CapsuleError, align, load, rerun, retrieval_metrics
from tests.align.conftest import QUICK, scored
from tests.conftest import assert_replays, replay
from tests.replay.forging import edit_array, write_sums
from tests.report.records import made, table, words

X, WIDER, CLASSES = planted(150, clusters=6, distortion=0.1)
Y = X + np.random.default_rng(0).normal(size=X.shape)  # In x's own space.
SMALL = QUICK | {"method": "paper", "nulls": 4}


def test_the_identity_scores_the_centred_rows_and_changes_nothing_else(study):
    alone, results = study(X, Y, holdout=0, **SMALL), study(X, Y, holdout=0, baselines=["identity"], **SMALL)
    result, [cell] = load(results["record"]), results["cells"]
    identity = result.map(fit="identity")
    assert (identity.matrix == np.eye(32)).all()
    assert (result.map().matrix == load(alone["record"]).map().matrix).all()
    expected = retrieval_metrics(identity.transform(X), identity.transform_y(Y))
    assert scored(cell, "identity") == pytest.approx(expected) and 0 < expected["foscttm"] < 0.1
    assert (result.apply(X, fit="identity").mapped == identity.transform(X)).all()
    del cell["fits"]["identity"]
    assert results["cells"] == alone["cells"] and result.verdict == alone["summary"]["verdict"]
    assert_replays(result.path)

    page = result.report("page.html").read_text()
    assert "identity" in str(result) and "identity" in [row[0] for row in table(page, "fits")]
    assert "How these were fitted: identity. Replay checks only their scores." in words(page)
    with edit_array(result.path / "witnesses/x__y/identity.map.npy") as matrix:
        matrix[0, 0] = -1
    write_sums(result.path)
    assert replay(result.path).returncode == 1


@pytest.mark.parametrize("labels", [{}, {"labels": CLASSES, "y_labels": CLASSES[50:]}])
def test_a_baseline_needs_no_truth(labels, tmp_path):
    result = align(X, Y[50:], paired=False, baselines=["identity"], **labels, **SMALL)
    assert result.verdict == "unscored" and (result.map(fit="identity").matrix == np.eye(32)).all()
    assert ("identity" in result.scores["fit"].to_list()) == bool(labels)
    assert "identity" in str(result) and "identity" in result.report(tmp_path / "page.html").read_text()
    assert_replays(result.path)


def test_each_seed_has_its_own_baseline(capsys):
    result = align(X, Y, seeds=2, baselines=["identity"], **SMALL)
    first, second = (result.map(f"x__y__seed{seed}", "identity") for seed in range(2))
    assert not np.array_equal(first.x_mean, second.x_mean)
    assert np.array_equal(result.map(fit="identity").x_mean, first.x_mean)
    assert "Using x__y__seed0, the first of 2 cells" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("y", "baseline", "message"),
    [
        (WIDER, "identity", "x has 32 columns and y has 48"),
        (Y, "identty", "the nearest is 'identity'"),
        (Y, "ridge", "ridge is not a blind aligner"),
    ],
)
@pytest.mark.parametrize("paired", [True, False])
def test_a_baseline_that_cannot_run_is_refused_and_leaves_nothing(y, baseline, message, paired, tmp_path):
    with pytest.raises(CapsuleError, match=message):
        align(X, y, paired=paired, baselines=[baseline], out=tmp_path / "out/record", **SMALL)
    assert not list(tmp_path.glob("out/*"))


PEERS = ["gromov-wasserstein", "scot", "mini-vec2vec"]


def blind_fits(cell):
    return [name for name, fit in cell["fits"].items() if fit["rows"]]


def test_the_flag_adds_the_usual_ones_and_says_which_ignore_pairs(capsule, hurried):
    np.save("x", X)
    np.save("y", Y)
    options = ["--pairs", 4, "--clusters", 4, "--restarts", 1, "--steps", 2, "--out", "record"]
    printed = " ".join(capsule("align", "x.npy", "y.npy", "--baselines", *options).stdout.split())
    result, names = load("record"), ["blind", "pairs-only", "identity", *PEERS, "paper"]
    page = result.report("page.html").read_text()
    assert blind_fits(result.results["cells"][0]) == names == [row[0] for row in table(page, "fits")[1:8]]
    assert all(f"{name} x>y" in printed for name in names)
    unaided = "identity, gromov-wasserstein, scot, mini-vec2vec."
    assert all(f"ignore the known pairs: {unaided}" in text for text in (printed, words(page)))
    assert f"How these were fitted: {unaided}" in words(page)
    assert_replays(result.path)


def test_the_identity_joins_only_views_of_one_width(tmp_path, hurried):
    np.save(tmp_path / "wider", WIDER[:60])
    views = {name: {"features": f"{name}.npy"} for name in ("wider", "y")}
    result = load(made(tmp_path, "map", 60, y=views, map=SMALL | {"baselines": True}))
    assert [*map(blind_fits, result.results["cells"])] == [["blind", *PEERS], ["blind", "identity", *PEERS]]
    for pair, has_it in zip(result.results["summary"]["view_pairs"], (False, True), strict=True):
        assert ("identity" in pair["fits"]) == ("identity" in pair["grades"]) == has_it
    assert "identity" in str(result) and "identity" in words(
        result.report(tmp_path / "page.html").read_text()
    )
    assert rerun(result).exact
    assert_replays(result.path)


def test_replay_checks_the_peers_scores_and_says_that_it_does_not_check_their_fits(hurried):
    result = align(X, WIDER, baselines=PEERS, **SMALL)
    checked = replay(result.path)
    said = "".join(checked.stdout.partition("how these maps were fitted")[2].split())
    assert checked.returncode == 0 and all(name in said for name in PEERS)
    with edit_array(result.path / "witnesses/x__y/scot.map.npy") as matrix:
        matrix *= -1
    write_sums(result.path)
    assert replay(result.path).returncode == 1


def test_one_name_is_not_a_list():
    with pytest.raises(CapsuleError, match="Give true for the usual ones, or a list"):
        align(X, Y, baselines="scot")
