"""The default search: what it finds, and that every machine finds the same."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import capsule as api
from benchmarks.fits import Trial
from benchmarks.planted import equal_clusters, planted
from capsule import device
from capsule.analyses.align.population import stages, transport
from capsule.analyses.align.population.centres import described
from capsule.analyses.align.population.sides import WholeSide
from tests.align.conftest import BRIEF, scored
from tests.claims.honest import OTHER_KERNEL, Variant
from tests.conftest import ROOT, assert_replays, replay

X, Y, _ = planted(400, clusters=8)


def blind_fit(result):
    return result.results["cells"][0]["fits"]["blind"]


def test_it_is_the_default_and_replay_proves_it_blind():
    result = api.align(*planted(1_000)[:2], nulls=9)
    assert result.manifest["map"]["fits"]["blind"]["aligner"] == "population"
    assert result.verdict == "both work" and scored(result.results["cells"][0])["foscttm"] < 0.05
    assert sorted(path.name for path in result.path.glob("witnesses/*/*")) == [
        "map.npy",
        "x-mean.npy",
        "y-mean.npy",
    ]
    checked = replay(result.path)
    assert checked.returncode == 0 and "blindness: proved" in checked.stdout.lower()


def test_it_stops_early_only_where_the_population_agrees():
    most = [stage.generations for stage in stages.STAGES]
    noise = np.random.default_rng(0).normal(size=(2, 200, 30))
    easy, hard = (
        blind_fit(api.align(x, y, nulls=2, population={"size": 8}))["details"]["generations"]
        for x, y in (planted(1_000, clusters=6, distortion=0)[:2], noise)
    )
    assert sum(easy) < sum(most) and hard == most


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({"clusters": 5}, "search"),
        ({"clusters": 5, "method": "population"}, "population"),
        ({"clusters": 5, "baselines": ["paper"]}, "population"),
        ({"clusters": 30}, "population"),
    ],
)
def test_a_setting_of_the_earlier_default_still_sets_it(settings, method):
    from capsule.analyses.align.manifest import MapSettings

    experiment = MapSettings(**settings).expanded(paired=True)
    assert experiment.fits["blind"].aligner == method
    assert (experiment.solver.population is None) == (method == "search")


def test_the_command_says_when_a_setting_chose_the_method(capsule):
    np.save("x", X[:60]), np.save("y", Y[:60])
    done = capsule("align", "x.npy", "y.npy", "--unpaired", "--clusters", 3, "--restarts", 1)
    assert done.returncode == 0 and "The method is search" in done.stderr and "clusters" in done.stderr


def test_transport_is_sinkhorns():
    import ot

    random = np.random.default_rng(0)
    scores, (a, b) = random.normal(size=(30, 40)), (random.integers(1, 9, size) * 1.0 for size in (30, 40))
    coupling = transport.couple(np.float32(scores[None] * 1_024), 2 / 64, a, b, b[None], 50)
    shares = a / a.sum(), b / b.sum()
    plan = ot.sinkhorn(*shares, -scores, 1 / (2 * np.log(2)))
    assert coupling.plan[0] / transport.PLAN_ROW == pytest.approx(plan / shares[0][:, None], abs=0.02)
    bits = (plan * (2 * scores - np.log2(plan / np.outer(*shares)))).sum()
    assert transport.value(coupling, 2 / 64, a, b) == pytest.approx([bits], abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_clusters_whose_sizes_differ_by_sampling_are_not_swapped(seed):
    x, y, labels = equal_clusters(1_000, 5, seed)
    trial = Trial(x, y, seed)
    mapped = trial.embedded(trial.fit("population"))
    assert api.retrieval_metrics(*mapped, labels[trial.split.scored[:, 0]])["class_hit@1"] > 0.95


@pytest.mark.parametrize("count", [20, 150])
def test_a_known_row_at_a_centre_has_nearly_its_features(count):
    """With few centres, the features span the kernel's negative directions too."""
    rows = WholeSide("x", X, X[:0], 0).rows
    directions = described(rows, rows[:0], np.arange(count), 64).directions
    found = described(rows, directions, np.arange(count), 64)
    assert np.linalg.norm(found.known - found.features) < 0.3 * np.linalg.norm(found.features)


def test_every_known_pair_counts_and_many_outweigh_the_search():
    x, y, _ = planted(5_000, distortion=0.7)
    pairs, fit = (
        np.column_stack([np.arange(4_700)] * 2),
        api.Rosetta(population={"size": 1, "generations": 1}).fit,
    )
    matrix = fit(x, y, pairs).map_
    changed = np.concatenate([y[:4_600], y[4_600:4_700][::-1], y[4_700:]])
    assert not np.array_equal(fit(x, changed, pairs).map_, matrix)
    assert fit(x, y, pairs).score(x[4_700:], y[4_700:]) > 0.99


def test_a_setting_that_no_fit_uses_is_pointed_out(capsys):
    api.Rosetta(method="population", steps=3, population=BRIEF).fit(X[:40], Y[:40])
    assert "No fit uses steps" in capsys.readouterr().err


def test_a_count_with_a_thousands_separator_is_refused(capsule):
    done = capsule("align", "x.npy", "y.npy", "--pairs", "1,000")
    assert done.returncode == 2 and "one count or several" in done.stderr


def test_known_pairs_settle_what_geometry_cannot():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 6))
    y = x @ np.linalg.qr(random.normal(size=(6, 6))).Q
    fits = api.align(x, y, pairs=[0, 12], nulls=2, population=BRIEF).results["cells"][0]
    assert scored(fits)["foscttm"] < 0.05 and scored(fits, "blind-0")["foscttm"] > 0.2


@pytest.mark.parametrize("name", ["torch-cpu", "cuda"])
def test_torch_gives_the_same_bits(name, monkeypatch):
    import torch

    if name == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    plain = api.align(X, Y, pairs=3, nulls=2, population=BRIEF, device="cpu")
    monkeypatch.setattr(device, "choose", lambda request: name)
    monkeypatch.setattr(device, "describe", str)
    on_torch = api.align(X, Y, pairs=3, nulls=2, population=BRIEF)
    assert json.loads((on_torch.path / "environment.json").read_text())["device"] == name
    assert blind_fit(on_torch)["details"] == blind_fit(plain)["details"]
    assert np.array_equal(on_torch.map().matrix, plain.map().matrix)
    assert_replays(on_torch.path)


def test_another_blas_kernel_and_other_threads_give_the_same_search(tmp_path):
    np.save(tmp_path / "sides", np.random.default_rng(0).normal(size=(2, 300, 40)))  # No optimum attracts.
    script = (
        "import capsule, numpy, sys; x, y = numpy.load(sys.argv[1]); "
        "print(capsule.Rosetta(population={'size': 8, 'generations': 4}).fit(x, y).objective_.hex())"
    )
    settings = {"OMP_NUM_THREADS": "1"}, {"OMP_NUM_THREADS": "3", "OPENBLAS_CORETYPE": OTHER_KERNEL or ""}
    command = [sys.executable, "-c", script, tmp_path / "sides.npy"]
    first, second = (subprocess.check_output(command, cwd=ROOT, env=os.environ | own) for own in settings)
    assert first == second


def test_pictures_and_words(shared_data):
    x, y = (np.load(shared_data / f"flickr8k/{name}.npy") for name in ("dinov2-small", "mpnet"))
    result = api.align(x, y, nulls=2)
    assert scored(result.results["cells"][0])["foscttm"] < 0.25
    assert not Variant(threads=2, kernel=OTHER_KERNEL).rejections([result.path])
