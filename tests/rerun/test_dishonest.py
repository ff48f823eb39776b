"""Records that replay accepts, and that a rerun exposes."""

import threading

import numpy as np
from scipy.optimize import linear_sum_assignment

import capsule as api
from benchmarks.planted import planted
from capsule.analyses.align.wasserstein import starts
from capsule.solvers import tabu
from capsule.solvers.linear import polar, unit
from tests.align.conftest import QUICK
from tests.claims.planting import wrapped
from tests.conftest import ROOT, assert_replays
from tests.replay.forging import copy_record, edit_json, write_sums


def test_a_solver_that_was_shown_the_truth(shared_data, capsule):
    x, y = (np.load(shared_data / f"suite/digits-fourier-kl/{side}.npy").astype(float) for side in "xy")
    truth, shown = polar(unit(x - x.mean(axis=0)).T @ unit(y - y.mean(axis=0))), threading.local()

    def peek(real, *arguments, **options):
        ours, theirs = real(*arguments, **options)
        shown.partners = linear_sum_assignment(ours.centres @ truth @ theirs.centres.T, maximize=True)[1]
        return [ours, theirs]

    def descend(real, *arguments, **options):
        return real(*arguments, **options | {"start": shown.partners, "steps": 0})

    with wrapped(starts.geometries, peek)(), wrapped(tabu.search, descend)():
        steered = api.align(x, y, method="paper", restarts=5, steps=10, effort=3000, nulls=9, out="record")
    assert steered.verdict == "both work"
    assert_replays("record")
    told = capsule("rerun", "record")
    assert told.returncode == 1 and "Not confirmed" in told.stdout and "only paired works" in told.stdout
    assert "The figures differ, though the seeds do not" in told.stdout


def test_a_cherry_picked_seed(rerun):
    x, y, _ = planted(200, clusters=6, distortion=0.6)
    results = (api.align(x, y, method="paper", seed=seed, nulls=9, **QUICK) for seed in range(40))
    by_verdict = {}
    while len(by_verdict) < 2:
        result = next(results)
        by_verdict[result.verdict] = result
    lucky, usual = by_verdict["both work"], by_verdict["only paired works"].manifest["seeds"]
    assert rerun(lucky.path)["exact"]
    found = rerun(lucky.path, "--seed", *usual, code=1)
    assert (found["seeds"], found["outcome"], found["confirmed"]) == (usual, "not confirmed", False)


def test_a_view_pair_is_a_claim_of_its_own(rerun, tmp_path):
    record = copy_record(ROOT / "features/original-trial/reference", tmp_path / "record")
    with edit_json(record / "results.json") as results:
        results["cells"][0] |= {"gate": "deeper", "correct": 5, "grade": "recovered"}
    write_sums(record)
    [objection] = rerun(record, code=1)["objections"]
    assert objection.startswith('dino + glove: verdict: "recovered" in the record')


def test_a_record_cannot_pass_by_claiming_no_verdict(rerun, released):
    record = released("match-enumerated")
    for verdict in ("unscored", None):
        with edit_json(record / "results.json") as results:
            results["summary"]["verdict"] = verdict
        write_sums(record)
        assert rerun(record, code=1)["confirmed"] is False
