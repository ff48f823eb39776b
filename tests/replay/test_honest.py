"""An honest record passes, whatever its settings, and whichever way its machine rounded."""

import math

import numpy as np
import pytest

from tests.replay.forging import edit_array, edit_json, reseal, write_sums
from tests.replay.outcomes import accepted, refused, rejected
from tests.replay.writing import field, write_plain, write_record, write_tied


@pytest.mark.parametrize("seed", range(90))
def test_random_studies_with_ties(seed, tmp_path):
    random = np.random.default_rng(seed)
    n = int(random.choice([3, 4, 5, 6, 7], p=[0.2, 0.3, 0.3, 0.15, 0.05]))
    kind, paired = str(random.choice(["encoder", "features", "distances"])), bool(random.random() < 0.8)
    arrays, ids = [], []
    for side in "xy":
        spare = [f"{side}{row}" for row in range(random.integers(3) * paired)]
        ids.append(random.permutation([*map(str, range(n)), *spare]).tolist())
        shape = (len(ids[-1]), len(ids[-1]) if kind == "distances" else 2)
        array = random.integers(1, random.choice([2, 3, 4, 1000]), shape) * random.choice([1e-6, 1, 1e6])
        arrays.append({side: array.astype(random.choice(["float32", "float64"]))})
    options = {"kind": kind, "paired": paired, "x_ids": ids[0], "y_ids": ids[1], "seeds": [seed, 2**63 - 1]}
    options["distance"] = "other" if kind == "distances" else str(random.choice(["cosine", "euclidean"]))
    findings = accepted(write_record(tmp_path, *arrays, zscore=bool(seed % 2), **options))
    assert findings.coverage.startswith(f"{2 * math.factorial(n):,} of {2 * math.factorial(n):,} ")


def test_eight_items_leave_their_best_few(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 8, 4))
    findings = accepted(write_record(tmp_path, {"a": x}, {"b": y}))
    assert findings.coverage == "40,320 of 40,320 assignments recomputed"


@pytest.mark.parametrize("scale", [0, 1e-99, 1e99])
def test_extreme_scales(scale, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 4, 4)) * scale
    [cell] = accepted(write_record(tmp_path, {"a": x}, {"b": y}, distance="euclidean")).cells
    assert cell["optima"] == (1 if scale else 24)


def test_identical_rows_may_round_to_a_cost_above_zero(tmp_path):
    write_record(tmp_path, {"a": np.ones((4, 1))}, {"b": np.ones((4, 1))})
    with edit_json(tmp_path / "results.json") as results:
        results["cells"][0]["best_cost"] = 2.2e-16**2
    reseal(tmp_path)
    assert accepted(tmp_path).cells[0]["best_cost"] == 0


def test_an_exact_tie_is_not_borderline(tmp_path):
    [cell] = accepted(write_tied(tmp_path)).cells
    assert (cell["optima"], cell["gate"], cell["borderline"]) == (10, "tied", False)


def test_a_band_wider_than_the_tolerance_loosens_nothing_by_itself(tmp_path):
    x, y = 1 + 1e-3 * np.random.default_rng(0).normal(size=(2, 5, 8))
    [cell] = accepted(write_record(tmp_path, {"a": x}, {"b": y}, zscore=True)).cells
    assert not cell["borderline"]
    with edit_json(tmp_path / "results.json") as results:
        results["cells"][0]["gap"] /= 2
    reseal(tmp_path)
    rejected(tmp_path, "gap: cell a__b")


def write_borderline(folder, stretch, seed=0):
    """Two wrong assignments cost 0.998 and 1.002 times the tolerance more than the truth."""
    below, above = (math.sqrt(1.5e-12 * share) for share in (0.998, 1.002))
    upper = np.array([[0, 0.5 - below, 0.5], [0, 0, 0.5 + above], [0, 0, 0]])
    distances = upper + upper.T
    return write_record(
        folder, {"a": distances}, {"b": distances}, kind="distances", stretch=stretch, seeds=[seed]
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("stretch", "optima", "gate"), [(0.996, 1, "deeper"), (1, 2, "tied"), (1.004, 3, "tied")]
)
def test_borderline_is_accepted_and_marked(stretch, optima, gate, seed, tmp_path):
    findings = accepted(write_borderline(tmp_path, stretch, seed))
    assert (findings.cells[0]["optima"], findings.cells[0]["borderline"]) == (optima, True)
    assert findings.rows[0]["gate"] == f"{gate}, borderline"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"optima": 4}, "optima: cell a__b: expected an integer from 1 to 3, found 4"),
        ({"optima": 0}, "optima: cell a__b"),
        ({"optima": 3}, ": cell a__b"),
        ({"truth_rank": 2}, "truth_rank: cell a__b"),
        ({"truth_rank_high": 4}, "truth_rank_high: cell a__b"),
        ({"gate": "deeper"}, "gate: cell a__b"),
        ({"gap": None}, "gap: cell a__b"),
        ({"gap": 2e-12}, "gap: cell a__b"),
        ({"assignment": [2, 1, 0]}, "expected an optimum"),
        ({"assignment": [0, 0, 1]}, "expected a one-to-one assignment"),
        ({"correct_min": 0}, "correct_min: cell a__b"),
        ({"correct_max": 1}, "correct_max: cell a__b"),
        ({"correct_mean": 1.5}, "correct_mean: cell a__b"),
        ({"pearson": 0.1}, "pearson: cell a__b"),
    ],
)
def test_borderline_is_no_licence(change, reason, tmp_path):
    write_borderline(tmp_path, stretch=1)
    with edit_json(tmp_path / "results.json") as results:
        results["cells"][0] |= change
    reseal(tmp_path)
    rejected(tmp_path, reason)


def test_a_borderline_answer_may_not_pass_over_a_certain_optimum(tmp_path):
    # Find a seed at which the truth, which is certainly an optimum, comes first among all three.
    seed = next(
        seed
        for seed in range(20)
        if accepted(write_borderline(tmp_path, 1.004, seed)).cells[0]["correct"] == 3
    )
    write_borderline(tmp_path, 1, seed)
    with edit_json(tmp_path / "results.json") as results:
        results["cells"][0]["assignment"] = [0, 2, 1]
    reseal(tmp_path)
    rejected(tmp_path, "expected the first optimum")


@pytest.mark.parametrize(("stretch", "rank"), [(0.996, 5), (1.004, 3)])
def test_a_borderline_rank_leaves_the_optima_exact(stretch, rank, tmp_path):
    # The truth is far from the optima, but costs one tolerance more than two other assignments.
    a = np.array([[0, 0.5, 0.5 + 3e-12], [0.5, 0, 1], [0.5 + 3e-12, 1, 0]])
    b = np.array([[0, 0.5, 0.5], [0.5, 0, 1], [0.5, 1, 0]])
    write_record(tmp_path, {"a": a}, {"b": b}, kind="distances", y_ids="210", stretch=stretch)
    [cell] = accepted(tmp_path).cells
    assert (cell["truth_rank"], cell["borderline"]) == (rank, True)
    with edit_json(tmp_path / "results.json") as results:
        results["cells"][0]["correct_mean"] += 0.01
    reseal(tmp_path)
    rejected(tmp_path, "correct_mean: cell a__b")


def test_the_best_few_are_the_best_even_if_their_witness_fits(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 8, 4))
    write_record(tmp_path, {"a": x}, {"b": y})
    a, b = (field(side, range(8), "cosine", zscore=False)[0] for side in (x, y))
    with edit_array(tmp_path / "witnesses/a__b/best.npy") as best:
        best[9] = best[9, ::-1].copy()
    with edit_json(tmp_path / "results.json") as results:
        squares = [(a[i, j] - b[best[9, i], best[9, j]]) ** 2 for i, j in a]
        results["cells"][0]["best_costs"][9] = np.mean(squares)
    reseal(tmp_path)
    rejected(tmp_path, "best_costs: cell a__b, entry 9")


def test_a_failed_cell_withholds_the_verdict(tmp_path):
    outcome = refused(write_plain(tmp_path, failed=["b__same"]), "b__same (out of memory)")
    assert outcome.findings.summary["verdict"] == "withheld"
    assert outcome.findings.coverage == "600 of 720 assignments recomputed"


def test_a_failed_cell_does_not_hide_a_wrong_one(tmp_path):
    write_plain(tmp_path, failed=["a__same"])
    with edit_json(tmp_path / "results.json") as results:
        results["cells"][5]["truth_rank"] = 1
    reseal(tmp_path)
    rejected(tmp_path, "truth_rank: cell c__other")


def test_what_file_browsers_leave_is_ignored(record):
    (record / "__MACOSX").mkdir()
    for name in (
        ".DS_Store",
        "features/x/._a.npy",
        "witnesses/Thumbs.db",
        "desktop.ini",
        "__MACOSX/anything",
    ):
        (record / name).write_bytes(b"stray")
    accepted(record)


def test_rendered_scenes_and_sets_only_describe(tmp_path):
    write_tied(tmp_path, kind="encoder")
    with edit_json(tmp_path / "manifest.json") as manifest:
        manifest["items"]["world"] = {"scenes": 5}
        manifest["x"]["a"]["sets"] = {"segments": 4}
        manifest["y"]["b"] = {"world": "captions"}
    with edit_json(tmp_path / "protocol.lock.json") as lock:
        del lock["encoders"]["y/b"]
    reseal(tmp_path)
    accepted(tmp_path)
    with edit_json(tmp_path / "manifest.json") as manifest:
        manifest["y"]["b"] = {"world": "sounds"}
    reseal(tmp_path)
    rejected(tmp_path, "expected 'pixels' or 'captions'")


def test_pictures_texts_and_thumbnails(record):
    with edit_json(record / "manifest.json") as manifest:
        manifest["items"] = {"thumbnails": True, "table": "items.csv"}
    with edit_json(record / "items.json") as items:
        items["x"]["pictures"] = [[{"file": "clip.mp4", "seconds": row}] for row in range(5)]
        items["y"]["texts"] = [["a mug"]] * 5
    with edit_json(record / "items.lock.json") as lock:
        lock["files"] |= dict.fromkeys(["items.csv", "clip.mp4"], lock["items"])
    (record / "thumbnails/x").mkdir(parents=True)
    (record / "thumbnails/x/4.jpg").write_bytes(b"picture")
    reseal(record)
    accepted(record)
    (record / "thumbnails/x/5.jpg").write_bytes(b"picture")
    write_sums(record)
    rejected(record, "extra: thumbnails/x/5.jpg")
