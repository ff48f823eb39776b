"""Records as objects: reading them, keeping them, and using their maps."""

import copy
import gc
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import capsule as package
from capsule import (
    AlignResult,
    CapsuleError,
    MatchResult,
    OverlapResult,
    load,
    match,
    overlap,
    retrieval_metrics,
    run_study,
)
from tests.api.conftest import CLASSES, X, Y, align
from tests.conftest import ROOT, assert_replays
from tests.released.test_format_1 import DEPOSITED, DIGESTS, FROZEN, printed

CLASS_OF = {"match": MatchResult, "map": AlignResult, "overlap": OverlapResult}


def test_every_public_name_is_there_and_documented():
    assert all(getattr(package, name).__doc__ for name in package.__all__)
    assert set(package.__all__) <= set(dir(package)) and not hasattr(package, "absent")


def test_match_finds_a_shuffle_from_features_or_from_distances():
    order = np.random.default_rng(0).permutation(7)
    x, y = X[:7], X[:7][order]
    by_features = match(x, y, paired=False)
    by_distances = match(cdist(x, x), cdist(y, y), distances=True, paired=False)
    for result in (by_features, by_distances):
        assert result.verdict == "unscored" and (order[result.assignment()] == np.arange(7)).all()
    scored = match(x, x, metric="euclidean")
    assert scored.verdict == "recovered" and scored.cells["correct"].to_list() == [7]
    assert_replays(by_features.path, by_distances.path, scored.path)


def test_a_row_that_takes_no_part_is_assigned_minus_one():
    for name, rows in (("x.csv", range(7)), ("y.csv", range(1, 7))):
        Path(name).write_text("".join(f"item-{row},{','.join(map(str, X[row]))}\n" for row in rows))
    result = match("x.csv", "y.csv")
    assert result.assignment().tolist() == [-1, *range(6)] and result.ids("y")[0] == "item-1"


def test_overlap_lists_what_is_shared():
    Path("sources.txt").write_text("id\na\nb\nc\n")
    Path("val.txt").write_text("id\nb\nz\n")
    result = overlap("sources.txt", Path("val.txt"), features=(X[:3], X[2:9]), threshold=0.9999)
    assert result.verdict == "overlap"
    assert (result.listed("exclude-val"), result.listed("near-x")) == (["b"], ["2"])
    with pytest.raises(CapsuleError, match=r"There is no list 'near'. The record has: .*near-x"):
        result.listed("near")
    assert_replays(result.path)


def test_a_study_runs_to_the_record_that_the_command_writes(capsule):
    result = run_study("original-trial")
    assert result.path.parent == Path("features/original-trial") and result.cells.height == 6
    printed = capsule("run", ROOT / "manifests/original-trial", "--out", "record").stdout
    assert load("record").results == result.results and printed.startswith(str(result))
    assert result.features("x", "mae").shape == (5, 5) and len(result.assignment("mae__elmo")) == 5
    for call, message in [
        (result.assignment, "Name the finished cell. The record has: dino__"),
        (lambda: result.cell(0), "There is no finished cell 0"),
        (lambda: result.features("x"), "Name the view"),
        (lambda: result.ids("X"), "side must be 'x' or 'y'"),
    ]:
        with pytest.raises(CapsuleError, match=message):
            call()


def test_the_frames_hold_the_records_numbers(aligned):
    assert repr(aligned) == f"<AlignResult: {aligned.verdict}, digest {aligned.digest[:12]}>"
    assert aligned.scores["fit"].to_list()[::2] == ["blind", "paired", "ridge", "shuffled", "random"]
    stored = json.loads((aligned.path / "results.json").read_text())["cells"][0]
    for row in aligned.scores.iter_rows(named=True):
        assert stored["fits"][row["fit"]]["scores"]["scored"][row["way"]].items() <= row.items()
    assert aligned.cells["decision.to_beat"].item() == stored["decision"]["to_beat"]
    assert (aligned.features("y") == Y).all() and aligned.ids("x")[:2] == ["0", "1"]
    assert align(X, Y, paired=False).scores.filter(way="x_to_y").is_empty()


def test_the_map_and_the_metrics_give_the_records_own_scores():
    result = align(X, Y, labels=CLASSES, holdout=0)
    fitted = result.map()
    x, y = fitted.transform(X), fitted.transform_y(Y)
    recorded = result.cell()["fits"]["blind"]["scores"]["scored"]
    assert retrieval_metrics(x, y, CLASSES) == pytest.approx(recorded["x_to_y"])
    assert retrieval_metrics(y, x, CLASSES) == pytest.approx(recorded["y_to_x"])
    for found, similarities in (
        (result.apply(X, top=3), x @ y.T),
        (result.apply(Y, side="y", gallery=X[:9], top=3), y @ x[:9].T),
    ):
        assert (found.rows == np.argsort(-similarities)[:, :3]).all()
        assert found.similarities == pytest.approx(-np.sort(-similarities)[:, :3])
    assert fitted.matrix.shape == (32, 48) and np.linalg.norm(x, axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda result: result.map(fit="ridge"),
            r"no finished cell with a map of the fit 'ridge'.*\(blind\)",
        ),
        (lambda result: result.map("other"), "no finished cell 'other' with a map. It has: x__y"),
        (lambda result: result.map().transform_y(X), "Y has 32 columns, but the map's y side has 48"),
        (lambda result: result.apply(X, gallery=X), "gallery has 32 columns"),
        (lambda result: result.apply(X, top=2.5), "top must be an integer, 1 or more"),
        (lambda result: result.save(result.path / "inner"), "inside the record"),
        (lambda result: result.report("page.pdf"), "one HTML file"),
    ],
)
def test_a_result_names_what_is_wrong(call, message, aligned):
    with pytest.raises(CapsuleError, match=message):
        call(aligned)


def test_without_out_the_record_goes_with_the_result_unless_it_is_saved():
    result = match(X[:5], Y[:5])
    folder, kept = result.path, result.save("kept/record")
    assert (type(kept), kept.digest) == (MatchResult, result.digest)
    with pytest.raises(CapsuleError, match="never overwritten"):
        result.save("kept")
    del result
    gc.collect()
    assert not folder.parent.exists()
    assert [*Path().iterdir(), *Path("kept").iterdir()] == [Path("kept"), kept.path]
    assert_replays(kept.path)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_copy_outlives_the_result_that_it_was_made_from(duplicate):
    """As when joblib's workers return theirs."""
    result = match(X[:5], Y[:5])
    digest, second = result.digest, duplicate(duplicate(result))
    del result
    gc.collect()
    assert second.digest == digest and (second.features("x") == X[:5]).all()
    assert duplicate(load(FROZEN / "deposit.zip")).path == FROZEN / "deposit.zip"


def test_a_deposit_opens_as_its_record(aligned, capsule):
    assert capsule("deposit", aligned.path, "--out", "deposit.zip").returncode == 0
    shutil.unpack_archive("deposit.zip", "unpacked")
    for deposit in map(load, ("deposit.zip", *Path("unpacked").iterdir())):
        assert (deposit.digest, deposit.results) == (aligned.digest, aligned.results)
        assert (deposit.map().matrix == aligned.map().matrix).all()
    assert_replays(load("deposit.zip").save("record").path)


@pytest.mark.parametrize("name", DIGESTS)
def test_a_record_of_format_1_opens_in_todays_format(name):
    result, then = load(FROZEN / "records" / name), printed(name)
    assert type(result) is CLASS_OF[then["analysis"]] and result.manifest["format"] == 2
    assert (result.verdict, result.results["format"]) == (then["summary"]["verdict"], 2)
    assert result.cells["name"].to_list() == [cell["name"] for cell in then["cells"]]
    assert "Verdict" in str(result) and result.save("copy").digest == DIGESTS[name]
    if isinstance(result, AlignResult):
        assert result.map().transform(np.load(FROZEN / "inputs/new-x.npy")).ndim == 2
        if then.get("foscttm"):
            blind = result.scores.filter(fit="blind", way="x_to_y")
            assert blind["foscttm"].mean() == pytest.approx(then["foscttm"])


def test_using_a_record_loads_nothing_that_windows_lacks():
    code = f"import sys, capsule; capsule.load({str(FROZEN / 'deposit.zip')!r}).map(); print(*sys.modules)"
    assert b"capsule.run.workspace" not in subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)


def test_the_deposit_of_format_1_opens():
    assert load(FROZEN / "deposit.zip").digest == DIGESTS[DEPOSITED]


def test_a_changed_file_is_noticed_when_it_is_read(aligned):
    result = aligned.save("record")
    np.save("record/witnesses/x__y/map.npy", np.zeros((32, 48)))
    for call in (result.map, lambda: result.save("copy")):
        with pytest.raises(CapsuleError, match=r"map\.npy does not match"):
            call()
    assert [*Path().iterdir()] == [Path("record")]
    with pytest.raises(CapsuleError, match="There is no record at absent"):
        load("absent")
