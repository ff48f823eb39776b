import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from capsule.analyses.match.maths import exhaustive, fields
from capsule.analyses.match.maths.descent import descend
from tests.conftest import ROOT, assert_replays

TRIAL = ROOT / "manifests" / "original-trial"
EXPECTED = json.loads((TRIAL / "expected.json").read_text())


@pytest.fixture
def match(capsule):
    def call(x, y, *options):
        np.save("x.npy", x)
        np.save("y.npy", y)
        return capsule("match", "x.npy", "y.npy", "--json", *options)

    return call


def answer(finished):
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def points(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 5))


def test_the_original_trial_gives_its_published_results(capsule):
    results = answer(capsule("run", "original-trial", "--json"))
    committed = json.loads((ROOT / "features/original-trial/reference/results.json").read_text())
    for cells in (results["cells"], committed["cells"]):
        assert [cell["truth_rank"] for cell in cells] == [94, 26, 91, 40, 99, 24]
        for cell in cells:
            for key, published in EXPECTED[cell["name"]].items():
                assert cell[key] == pytest.approx(published, abs=1e-12, rel=0)
    assert_replays(results["record"])


def test_the_bundled_distances_are_the_published_ones(shared_data):
    for published in (shared_data / "five-photo").iterdir():
        if published.name != "labels.txt":
            assert (TRIAL / published.name).read_bytes() == published.read_bytes()


def test_distance_files_give_the_contracts_keys(capsule):
    result = answer(capsule("match", TRIAL / "dino.csv", TRIAL / "glove.csv", "--distances", "--json"))
    for key, published in EXPECTED["dino__glove"].items():
        assert result[key] == pytest.approx(published, abs=1e-12)
    assert (result["exhaustive"], result["gate"]) == (True, "shallower")


def test_each_gate_and_option_replays(match):
    x = points(6)
    rotated = x @ np.linalg.qr(points(5, 1))[0]
    twins = x[[0, 0, 1, 2, 3, 4]]
    cases = [
        (x, rotated, [], "deeper"),
        (x, rotated * 1e-9, ["--metric", "euclidean", "--zscore"], "deeper"),
        (x * 1e-9, rotated * 1e-9, ["--metric", "euclidean"], "deeper"),
        (x * 1e9, rotated * 1e9, ["--metric", "euclidean"], "deeper"),
        (points(9), points(9).astype(np.float32), [], "deeper"),
        (twins, twins, [], "tied"),
        (np.eye(6), x, ["--zscore"], "tied"),
        (x, x[::-1], [], "shallower"),
        (x, x[::-1], ["--unpaired"], None),
    ]
    results = [answer(match(x, y, *options)) for x, y, options, _ in cases]
    assert [result["gate"] for result in results] == [gate for *_, gate in cases]
    assert results[-1]["assignment"] == results[-2]["assignment"] == [5, 4, 3, 2, 1, 0]
    assert_replays(*(result["record"] for result in results))


@pytest.mark.parametrize("search", ["strong", "spectral"])
def test_each_gate_of_a_searched_cell_replays(match, search):
    x = points(60) * [3, 2, 1.5, 1, 0.5] + 0.5
    twins = x[[0, *range(59)]]
    crossed = x[[1, 0, *range(2, 60)]]
    cases = [(x, x + 1e-3 * points(60, 1)), (twins, twins), (x, crossed), (np.eye(60), x)]
    results = [answer(match(*case, "--search", search, "--effort", 0.01)) for case in cases]
    assert [(result["gate"], result["proved"]) for result in results] == [
        ("deeper", False),
        ("tied", True),
        ("shallower", True),
        ("tied", True),
    ]
    assert (results[0]["correct"], results[2]["correct"], results[2]["cheapest_correct"]) == (60, 58, 58)
    assert not any(result["exhaustive"] or result["truth_rank"] or result["gap"] for result in results)
    unpaired = answer(match(x, x[::-1], "--unpaired", "--search", search, "--effort", 0.01))
    assert unpaired["assignment"] == [*range(60)][::-1]
    assert_replays(*(result["record"] for result in [*results, unpaired]))


def test_a_searched_deeper_is_never_called_proved(capsule):
    for count in (13, 8):
        np.save(f"{count}.npy", points(count))
    searched, enumerated = (
        " ".join(capsule("match", file, file, "--effort", 0.01).stdout.split())
        for file in ("13.npy", "8.npy")
    )
    assert "not a proof" in searched and "only cheapest" not in searched
    assert "only cheapest of all 40,320" in enumerated


def test_a_truth_that_the_search_misses_is_not_recovered(match, monkeypatch):
    from capsule.analyses.match.maths import search

    def poor(a, b, tolerance, **_):
        return [descend(fields.centred(a), fields.centred(b), np.arange(len(a)), tolerance)]

    monkeypatch.setattr(search, "strong", poor)
    x = np.random.default_rng(0).normal(size=(40, 200))
    result = answer(match(x, x))
    assert (result["gate"], result["search_missed"], result["cheapest_correct"]) == ("deeper", True, 40)
    assert result["summary"]["verdict"] == "the search fell short"
    assert_replays(result["record"])


def test_ties_that_the_tolerance_makes_come_with_advice(match):
    x = points(6) + 1e4
    plain, zscored = match(x, x), match(x, x, "--zscore")
    assert answer(plain)["gate"] == "tied" and "Use --zscore" in plain.stderr
    assert answer(zscored)["gate"] == "deeper" and not zscored.stderr


def test_the_truth_does_not_break_ties(match):
    results = [answer(match(np.eye(5), np.eye(5), "--seed", seed)) for seed in range(30)]
    assert all(result["optima"] == 120 and result["gap"] is None for result in results)
    assert 0.4 < np.mean([result["correct"] for result in results]) < 1.6


def test_the_solver_sees_only_shuffled_fields(match, monkeypatch):
    seen, solve = [], exhaustive.solve
    monkeypatch.setattr(exhaustive, "solve", lambda *arguments: seen.append(arguments) or solve(*arguments))
    assert answer(match(points(7), points(7)))["correct"] == 7
    [(a, b, _)] = seen
    assert not np.allclose(a, b)


def write_with_ids(name, ids, values):
    lines = [",".join([i, *map(repr, row.tolist())]) for i, row in zip(ids, values, strict=True)]
    Path(name).write_text("\n".join(["id,a,b,c,d,e", *lines]))


def test_ids_pair_the_rows_and_strays_are_counted(capsule):
    x = points(6)
    write_with_ids("x.csv", "uvwxyz", x)
    write_with_ids("y.csv", "zqxvuy", x[[5, 2, 3, 1, 0, 4]])
    finished = capsule("match", "x.csv", "y.csv", "--json")
    result = answer(finished)
    assert (result["assignment"], result["correct"]) == ([4, 3, None, 2, 5, 0], 5)
    assert "x.csv: 1 (w)" in finished.stderr and "y.csv: 1 (q)" in finished.stderr
    assert_replays(result["record"])


def test_files_that_share_no_id_are_paired_only_on_request(capsule):
    write_with_ids("x.csv", "abcd", points(4))
    write_with_ids("y.csv", "wxyz", points(4))
    assert "--by-row" in capsule("match", "x.csv", "y.csv").stderr
    assert answer(capsule("match", "x.csv", "y.csv", "--by-row", "--json"))["correct"] == 4


SQUARE = 1 - np.eye(4)


@pytest.mark.parametrize(
    ("x", "y", "options", "cause"),
    [
        (points(4), points(5), [], "has 4 rows"),
        (points(4), points(5), ["--unpaired"], "one to one"),
        (points(2), points(2), [], "at least 3"),
        (points(4) * [[1], [1], [0], [1]], points(4), [], "row 2 is all zeros"),
        (points(4) * 1e200, points(4), [], "rescale"),
        (1 - SQUARE / 2, SQUARE, ["--distances"], "diagonal must be zero"),
        (-SQUARE, SQUARE, ["--distances"], "negative"),
        (SQUARE, np.triu(SQUARE), ["--distances"], "symmetric"),
        (points(4), points(4), ["--exhaustive-up-to", "14"], "less than or equal to 13"),
        (points(4), points(4), ["--effort", "0"], "greater than 0"),
        (points(10_001), points(10_001), [], "at most 10,000 items"),
        (SQUARE, SQUARE, ["--distances", "--metric", "cosine"], "--metric is for features"),
    ],
)
def test_bad_input_names_the_cause_and_leaves_no_record(match, x, y, options, cause):
    finished = match(x, y, *options)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert cause in finished.stderr
    assert not list(Path().rglob("SHA256SUMS"))


def test_a_small_match_loads_neither_torch_nor_numba(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "capsule", "match", "--distances"]
    command += [TRIAL / "mae.csv", TRIAL / "elmo.csv", "--out", tmp_path / "record"]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in loaded and not loaded & {"torch", "numba", "scipy", "sklearn", "matplotlib"}


def test_row_numbers_pair_with_the_same_numbers_shuffled_but_never_off_by_one(capsule):
    x, order = points(5), [3, 0, 4, 1, 2]
    write_with_ids("x.csv", "01234", x)
    write_with_ids("y.csv", "30412", x[order])
    assert answer(capsule("match", "x.csv", "y.csv", "--json"))["correct"] == 5
    write_with_ids("y.csv", "12345", x)
    assert answer(capsule("match", "x.csv", "y.csv", "--json"))["correct"] == 5
    write_with_ids("y.csv", "41523", x[order])
    assert "differ by one" in capsule("match", "x.csv", "y.csv").stderr


@pytest.mark.parametrize(
    ("title", "ids"),
    [
        ("labels", np.array([*"abcdef"])),
        ("subject", np.arange(6) * 7 + 3),
        ("ids", np.array([[c] for c in "abcdef"])),
    ],
)
def test_ids_beside_a_matrix_pair_its_rows(capsule, title, ids):
    x, order = points(6), [3, 0, 5, 4, 1, 2]
    for name, rows in (("x", range(6)), ("y", order)):
        np.savez(name, matrix=x[rows], **{title: ids[rows]})
        pl.DataFrame({title: ids[rows].ravel(), "vector": x[rows].tolist()}).write_parquet(f"{name}.parquet")
    for suffix in ("npz", "parquet"):
        assert answer(capsule("match", f"x.{suffix}", f"y.{suffix}", "--json"))["correct"] == 6


def test_an_index_column_in_an_array_is_refused(match):
    assert "counts the rows" in match(np.c_[np.arange(6), points(6)], points(6)).stderr


def test_ids_that_are_paths_pair_the_rows_but_are_not_recorded(capsule):
    ids = ["/home/alice/a/1.jpg", "/home/alice/b/1.jpg", r"C:\Users\alice\2.jpg", "/m/01g317"]
    write_with_ids("x.csv", ids, points(4))
    write_with_ids("y.csv", ids[::-1], points(4)[::-1])
    assert answer(capsule("match", "x.csv", "y.csv", "--json", "--out", "record"))["correct"] == 4
    recorded = json.loads(Path("record/items.json").read_text())
    assert recorded["x"]["id"] == ["folder-1/1.jpg", "folder-2/1.jpg", "folder-3/2.jpg", "/m/01g317"]
    assert_replays("record")
