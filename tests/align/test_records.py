"""Whole runs: what they conclude, what they may not see, and that replay agrees."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.planted import planted
from capsule import device, load
from capsule.analyses.align.rows import split
from capsule.solvers import arrays, linear
from tests.align.conftest import QUICK, results_of, scored
from tests.conftest import ROOT, assert_replays, replay
from tests.replay.forging import write_sums

X, Y, CLASSES = planted(360, clusters=6, distortion=0.1)
TRUTH = np.column_stack([np.arange(360)] * 2)


def witnesses(results):
    return {path.stem: np.load(path) for path in results["record"].glob("witnesses/*/*.npy")}


def foscttm(results, fit="blind"):
    [cell] = results["cells"]
    return scored(cell, fit)["foscttm"]


def test_planted_clusters_are_aligned_and_every_seed_is_reported(study):
    results = study(X, Y, seeds=[0, 1], labels=CLASSES)
    assert results["summary"]["verdict"] == "both work"
    assert [cell["seed"] for cell in results["cells"]] == [0, 1]
    for cell in results["cells"]:
        assert scored(cell, way="y_to_x")["class_hit@1"] > 0.9
        assert len(cell["decision"]["null_foscttm"]) == 99
    assert_replays(results["record"])


@pytest.mark.parametrize("method", ["paper", "search"])
def test_permuting_the_truth_and_the_labels_changes_no_blind_map(study, method):
    """The solver's rows stay where they are. Every other row of y, and so every true pair, moves."""
    random = np.random.default_rng(0)
    hidden = np.setdiff1d(np.arange(360), split.paired(360, 360, TRUTH, 0, "fifth", 0).y)
    moved = Y.copy()
    moved[hidden] = Y[random.permutation(hidden)]
    honest = study(X, Y, method=method, labels=CLASSES)
    permuted = study(X, moved, method=method, labels=random.permutation(CLASSES))
    assert foscttm(honest, "paired") < 0.1 and foscttm(permuted, "paired") > 0.3
    after = witnesses(permuted)
    for name, witness in witnesses(honest).items():
        assert np.array_equal(witness, after[name]) or name.startswith("gate"), name


@pytest.mark.parametrize("holdout", [0, 5, 20, "fifth", 100])
@pytest.mark.parametrize("width", [3, 150])
def test_independent_noise_gives_neither_works(study, holdout, width):
    x, y = np.random.default_rng(width).normal(size=(2, 120, width))
    results = study(x, y, holdout=holdout, method="paper", nulls=19)
    assert results["summary"]["verdict"] == "neither works"


@pytest.mark.parametrize("settings", [{}, {"holdout": 0}, {"pairs": 3, "method": "paper"}])
def test_repeated_noise_is_not_scored_on_its_own_copies(study, settings):
    x, y = np.repeat(np.random.default_rng(0).normal(size=(2, 60, 64)), 5, axis=1)
    results = study(x, y, nulls=19, **settings)
    assert results["summary"]["verdict"] == "neither works" and results["cells"][0]["scored_pairs"] <= 60
    assert_replays(results["record"])


def test_the_gate_tells_a_failed_search_from_data_that_cannot_decide(study):
    x, y, _ = planted(600, clusters=20, distortion=0.1)
    weak = study(x, y, seeds=[0, 1, 2, 3], method="paper", clusters=2, restarts=1, nulls=19)
    assert weak["summary"]["verdict"] == "only paired works"
    assert all(cell["gate"]["state"] == "deeper" for cell in weak["cells"])
    # Every rotation of an even ring fits it equally well.
    angles = np.random.default_rng(0).permutation(600) * 2 * np.pi / 600
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    undecided = study(ring, ring, seeds=[0, 1, 2], holdout=0)
    assert all(scored(cell, "paired")["foscttm"] < 0.01 for cell in undecided["cells"])
    assert undecided["summary"]["verdict"] != "both work"
    assert all(cell["gate"]["state"] != "deeper" for cell in undecided["cells"])


def test_known_pairs_rescue_a_weak_search(study):
    x, y, _ = planted(600, clusters=20, distortion=0.1)
    results = study(x, y, method="paper", clusters=2, restarts=1, pairs=30)
    assert results["cells"][0]["fits"]["blind"]["rows"]["known"] == 30
    assert results["summary"]["verdict"] == "both work"


def degenerate_inputs():
    random = np.random.default_rng(0)
    few = random.integers(3, size=(2, 80))
    signs = np.vstack([np.eye(4), -np.eye(4)])
    meant = {"near_copies": "ignore"}  # Otherwise too few distinct pairs are left to score.
    yield "repeated rows", X[few[0]], Y[:80], meant
    yield "repeated pairs", X[few[0] * 3 + few[1]], Y[few[0] * 3 + few[1]], {"holdout": 0, "clusters": 2}
    yield "rank two", X[:80, :2] @ random.normal(size=(2, 30)), Y[:80], {"holdout": 0}
    yield "wider than tall", random.normal(size=(40, 90)), random.normal(size=(40, 70)), {"batch": 8}
    yield "one column", X[:80, :1], Y[:80], meant
    yield "one-hot", np.eye(40), np.eye(40), {"holdout": 0, "labels": np.arange(40) // 3}
    yield "balanced signs", np.tile(signs, (8, 1)), np.repeat(signs, 8, axis=0), {"pairs": 2} | meant
    yield "extreme scales", X[:80].astype(float) * 1e200, Y[:80].astype(float) * 1e-200, {"steps": 0}
    yield "a large offset", X[:30] + 100, Y[:30] + 100, {"holdout": 0}
    yield "unequal sides", X, Y[:100], {"paired": False, "batch": 33}


def test_degenerate_inputs_give_records_that_replay(study):
    records = [study(x, y, nulls=9, **settings)["record"] for _, x, y, settings in degenerate_inputs()]
    assert_replays(*records)


def test_a_run_through_torch_agrees_with_numpy_and_replays(study, monkeypatch):
    on_numpy = study(X, Y, labels=CLASSES, pairs=2, holdout=0, nulls=9)
    assert not isinstance(arrays.place(X, "torch-cpu"), np.ndarray)
    monkeypatch.setattr(device, "choose", lambda request: "torch-cpu")
    monkeypatch.setattr(device, "describe", str)
    on_torch = study(X, Y, labels=CLASSES, pairs=2, holdout=0, nulls=9)
    assert json.loads(Path(on_torch["record"], "environment.json").read_text())["device"] == "torch-cpu"
    assert foscttm(on_torch) == pytest.approx(foscttm(on_numpy), abs=0.02)
    assert on_torch["cells"][0]["fits"]["ridge"] == on_numpy["cells"][0]["fits"]["ridge"]
    assert_replays(on_torch["record"])


def test_a_map_swapped_for_the_paired_one_is_rejected(study):
    record = study(X, Y)["record"]
    x_mean, y_mean = (np.load(record / f"witnesses/x__y/{side}-mean.npy") for side in "xy")
    paired = linear.polar(linear.cross(linear.prepare(X, x_mean), linear.prepare(Y, y_mean)))
    np.save(record / "witnesses/x__y/map.npy", paired)
    write_sums(record)
    assert replay(record).returncode == 1


def test_the_reference_study_runs_again_to_its_verdict(capsule):
    capsule("run", "digits", "--out", "record")
    reference = ROOT / "features/digits/reference"
    ours, theirs = results_of("record"), load(reference).results
    assert ours["cells"][0]["fits"]["blind"]["details"] == theirs["cells"][0]["fits"]["blind"]["details"]
    for results in (ours, theirs):
        del results["summary"]["view_pairs"][0]["fits"]  # Another BLAS rounds the scores differently.
    assert ours["summary"] == theirs["summary"]
    assert_replays(reference, "record")


def test_the_papers_method_gives_its_published_figure_on_pbmc(study, shared_data):
    """One seed, with less tabu effort."""
    x, y = (np.load(shared_data / "pbmc" / name) for name in ("rna.npy", "atac.npy"))
    results = study(
        x, y, method="paper", holdout=0, clusters=30, restarts=30, steps=100, effort=10_000, nulls=9
    )
    assert foscttm(results) == pytest.approx(0.0887, abs=0.025)
    assert results["summary"]["verdict"] == "both work"


def test_rows_that_the_principal_axes_barely_see_replay(study):
    half = np.zeros((40, 20))
    half[:, :16] = np.random.default_rng(0).normal(size=(40, 16))
    half[0, :16] *= 1e-4
    half[0, -1] = 1
    rows = np.vstack([half, -half])  # The mean is zero, so the first row stays off the axes.
    search = QUICK["search"] | {"components": 4}
    assert_replays(study(rows, rows[:, ::-1], paired=False, search=search)["record"])
