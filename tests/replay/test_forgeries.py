"""Forged records whose hashes and pins all fit. Each is rejected for its own reason."""

import shutil

import numpy as np
import pytest

from tests.replay.edits import DROP, array, manifest, results, setting
from tests.replay.forging import reseal, write_sums
from tests.replay.outcomes import accepted, rejected
from tests.replay.writing import write_tied

FEATURES, COSTS = "features/x/a.npy", "witnesses/a__same/costs.npy"


def text(path, old, new):
    return lambda record: (record / path).write_bytes((record / path).read_bytes().replace(old, new, 1))


def adding(path):
    def forge(record):
        (record / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(record / COSTS, record / path)

    return forge


def failing(cell):
    return {key: cell[key] for key in ("name", "x", "y", "seed")} | {"status": "failed", "error": ""}


FORGERIES = {
    "two feature rows swapped": (array(FEATURES, lambda a: a[[1, 0, 2, 3, 4]]), "witness: cell a__same"),
    "features nudged": (array(FEATURES, lambda a: a + np.float32(1e-6)), "witness: cell a__same"),
    "a feature row dropped": (array(FEATURES, lambda a: a[1:]), "expected 5 rows"),
    "no feature columns": (array(FEATURES, lambda a: a[:, :0]), "one or more features"),
    "a zero row": (array(FEATURES, lambda a: a * np.arange(5)[:, None]), "a.npy, row 0"),
    "huge features": (array(FEATURES, lambda a: a.astype(float) * 1e200), "largest magnitude"),
    "a NaN feature": (array(FEATURES, lambda a: np.where(a > 1, np.nan, a)), "expected finite values"),
    "half precision": (array(FEATURES, lambda a: a.astype("f2")), "found 'float16'"),
    "big-endian": (array(FEATURES, lambda a: a.astype(">f4")), "little-endian"),
    "complex": (array(FEATURES, lambda a: a.astype("c8")), "little-endian type, found '<c8'"),
    "Fortran order": (array(FEATURES, np.asfortranarray), "expected C order"),
    "the truth edited": (setting("items.json", "y", "id", to=list("10234")), ": cell a__same: expected"),
    "an item unpaired": (setting("items.json", "y", "id", 0, to="z"), "n: cell a__same: expected 4"),
    "too few pairs": (setting("items.json", "y", "id", to=list("01abc")), "3 to 10,000 rows"),
    "an id repeated": (setting("items.json", "x", "id", 0, to="1"), "5 distinct ids"),
    "a short column": (setting("items.json", "x", "texts", to=[["a"]]), "expected 5 entries"),
    "an unknown column": (setting("items.json", "x", "label", to=list("abcde")), "extra: label"),
    "a picture not pinned": (setting("items.json", "x", "pictures", to=[[{"file": "p"}]] * 5), "missing: p"),
    "a cell dropped": (results("cells", 3, to=DROP), "expected 6 cells, found 5; missing: b__other"),
    "a cell repeated": (results("cells", to=lambda c: [c[0]] * 6), "name: cell a__other"),
    "a cell called failed": (results("cells", 1, to=failing), "failed: summary: expected 1, found 0"),
    "a failed cell with numbers": (results("cells", 1, "status", to="failed"), "extra: assignment"),
    "a key added to a cell": (results("cells", 0, "p_value", to=0.01), "cell a__same: extra: p_value"),
    "a key added to the summary": (results("summary", "note", to=""), "summary: extra: note"),
    "a key added to the results": (results("note", to=""), "results.json: extra: note"),
    "a key dropped": (results("cells", 0, "gap", to=DROP), "missing: gap"),
    "a NaN": (results("cells", 0, "gap", to=float("nan")), "expected a finite number, found 'NaN'"),
    "an overflow": (text("results.json", b'"n": 5', b'"n": 1e999'), "expected a finite number"),
    "a huge integer": (text("results.json", b'"n": 5', b'"n": ' + b"9" * 10**5), "expected a finite number"),
    "a repeated key": (text("results.json", b'"n": 5', b'"n": 6, "n": 5'), "the key 'n' is repeated"),
    "not UTF-8": (text("results.json", b"study", b"\xff"), "JSON: results.json"),
    "true for 1": (results("cells", 0, "truth_rank", to=True), "expected 1, found True"),
    "5.0 for 5": (results("cells", 0, "correct", to=5.0), "expected 5, found 5.0"),
    "a better verdict": (results("summary", "verdict", to="recovered"), "verdict: summary: expected 'mixed'"),
    "another distance": (manifest("match", "distance", to="euclidean"), "witness: cell a__same"),
    "z-scores claimed": (manifest("match", "zscore", to=True), "witness: cell a__same"),
    "features of no distance": (manifest("match", "distance", to="other"), "for features"),
    "a tolerance of its own": (manifest("match", "tolerance", to=1), "extra: tolerance"),
    "the truth disowned": (manifest("paired", to=False), "truth_cost: cell a__same: expected null"),
    "another seed": (manifest("seeds", to=[1]), "seed: cell a__same: expected 1, found 0"),
    "a seed repeated": (manifest("seeds", to=[0, 0]), "distinct integers"),
    "a seed left out": (manifest("seeds", to=[0, 1]), "expected 12 cells"),
    "no views": (manifest("y", to={}), "one or more views"),
    "views reordered": (manifest("y", to=lambda y: dict(reversed(y.items()))), "name: cell a__other"),
    "a view named as a path": (manifest("x", "../a", to={"encoder": "e"}), "found '../a'"),
    "a view of two kinds": (manifest("x", "a", "encoder", to="e"), "extra: features"),
    "an encoder not locked": (manifest("x", "a", to={"encoder": "e"}), "encoders: missing: x/a"),
    "features called distances": (manifest("x", "a", to={"distances": "x-a.npy"}), "5 x 5 distances"),
    "an input not pinned": (setting("items.lock.json", "files", "x-a.npy", to=DROP), "missing: x-a.npy"),
    "a witness reordered": (array(COSTS, lambda a: a[::-1]), "witness: cell a__same, costs.npy["),
    "a witness cut short": (array(COSTS, lambda a: a[1:]), "120 float64 costs"),
    "a witness dropped": (lambda record: (record / COSTS).unlink(), f"missing: {COSTS}"),
    "a witness added": (adding("witnesses/a__same/more.npy"), "extra: witnesses/a__same/more.npy"),
    "a view hidden": (adding("features/x/d.npy"), "extra: features/x/d.npy"),
    "a thumbnail not declared": (adding("thumbnails/x/0.jpg"), "extra: thumbnails/x/0.jpg"),
    "no environment": (text("environment.json", b"{}", b"[]"), "environment.json: expected an object"),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_forgery(name, record):
    forge, reason = FORGERIES[name]
    forge(record)
    reseal(record)
    rejected(record, reason)


@pytest.mark.parametrize(
    ("forge", "reason"),
    [
        (manifest("title", to="Another"), "the hash of manifest.json"),
        (setting("items.json", "x", "texts", to=[[]] * 5), "the hash of items.json"),
        (setting("items.lock.json", "items", "size", to=1), "the size of items.json"),
    ],
)
def test_an_edit_behind_the_locks(forge, reason, record):
    forge(record)
    write_sums(record)
    rejected(record, reason)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"optima": 1, "truth_rank_high": 1, "gate": "deeper"}, "optima: cell a__b: expected 10, found 1"),
        ({"truth_rank_high": 1, "gate": "deeper"}, "truth_rank_high: cell a__b: expected 10, found 1"),
        ({"assignment": [0, 1, 2, 3, 4], "correct": 5}, "assignment: cell a__b"),
    ],
    ids=["a tie hidden", "a tie with the truth hidden", "a tie broken towards the truth"],
)
def test_a_forged_tie(change, reason, tmp_path):
    accepted(write_tied(tmp_path))
    results("cells", 0, to=lambda cell: cell | change)(tmp_path)
    reseal(tmp_path)
    rejected(tmp_path, reason)
