"""Honest `overlap` records pass. Forged ones whose hashes all fit are rejected for their own reasons."""

import json
import shutil

import numpy as np
import pytest

from tests.replay.edits import DROP, array, manifest, results, setting
from tests.replay.forging import copy_record, edit_array, reseal, write_sums
from tests.replay.mapping import WRITER, run_python
from tests.replay.outcomes import (
    accepted,
    every_kind_of_value_is_checked,
    refused,
    rejected,
    wrong_types_disagree,
)
from tests.replay.test_forgeries import failing

pytestmark = pytest.mark.usefixtures("one_thread")
FILES = {
    "sources.txt": "1\n1\n2\n3\n4\n5\n5\n",
    "val.txt": "3\n10\n10\n12\n",
    "train.txt": "11\n10\n13\n",
    "links.csv": "image_id,coco_id\n1,10\n2,\n4,11\n4,12\n5,99\n",
    **{"a/=sum": "one", "a/-1": "one", "a/é, x": "two", "a/own": "three"},
    **{"b/first": "one", "b/second": "one", "b/deep/@two": "two", "b/own": "four"},
}
JOIN, FOLDERS = ["sources.txt", "val.txt", "train.txt"], ["--folders", "a", "b"]
COMMANDS = {
    "all": [*JOIN, "--mapping", "links.csv", *FOLDERS, "--features", "x.npy", "y.npy"],
    "direct": JOIN,
    "folders": FOLDERS,
    "apart": ["--features", "x.npy", "far.npy"],
}


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """Rows 2, 5 and 7 of x are near rows of y: row 2 ties between two, and row 5 has a worse second."""
    folder, random = tmp_path_factory.mktemp("overlaps"), np.random.default_rng(0)
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    x, y, far = (random.normal(size=(rows, 30)) for rows in (12, 9, 4))
    y[:5] = x[[2, 2, 5, 5, 7]] + np.array([0, 0, 0.05, 0.2, 0.1])[:, None] * y[:5]
    for name, rows in (("x", x.astype("f4")), ("y", y), ("far", far)):
        np.save(folder / f"{name}.npy", rows)
    commands = [["overlap", *arguments, "--out", name] for name, arguments in COMMANDS.items()]
    run_python("-c", WRITER, json.dumps(commands), folder=folder)
    return {name: folder / name for name in COMMANDS}


@pytest.fixture
def whole(records, tmp_path):
    return copy_record(records["all"], tmp_path / "record")


@pytest.mark.parametrize("name", COMMANDS)
def test_an_honest_record_passes_with_small_tiles(name, records, monkeypatch):
    monkeypatch.setattr("replay.overlap.near.TILE", 2)
    findings = accepted(records[name])
    assert findings.summary["verdict"] == ("none found" if name == "apart" else "overlap")
    assert not findings.cells[0]["borderline"]


def test_what_a_reviewer_is_told(records):
    rows = {row["part"]: (row["rows"], row["of"]) for row in accepted(records["all"]).rows}
    assert (rows["val.matched"], rows["val.exposed"], rows["unmatched"]) == ((3, 7), (3, 4), (4, 7))
    assert (rows["files.x.copied"], rows["near_duplicates.x"]) == ((3, 4), (3, 12))


def table(*trail, to):
    return setting("items.json", "tables", *trail, to=to)


def near(change):
    return results("cells", 0, "near_duplicates", "x", to=lambda found: found | change(found))


def each(change):
    return near(lambda found: {key: change(found[key]) for key in ("rows", "nearest", "cosines")})


def second_best(record):
    x, y = (np.load(record / f"features/{side}/{side}.npy").astype(float) for side in "xy")
    cosine = x[5] @ y[3] / np.linalg.norm(x[5]) / np.linalg.norm(y[3])
    for key, value in (("nearest", 3), ("cosines", cosine)):
        results("cells", 0, "near_duplicates", "x", key, 1, to=value)(record)


def threshold(value):
    edits = (
        manifest("overlap", "threshold", to=value),
        results("cells", 0, "near_duplicates", "threshold", to=value),
    )
    return lambda record: [edit(record) for edit in edits]


FORGERIES = {
    "a link hidden": (table("mapping", "1", to=[]), "join.splits.val.matched.rows"),
    "a link of no source": (table("mapping", "77", to=[]), "a known source"),
    "a target twice": (table("mapping", "1", to=["10", "10"]), "distinct ids"),
    "the mapping dropped": (table("mapping", to=DROP), "missing: mapping"),
    "a source dropped": (table("sources", to=lambda ids: ids[1:]), "join.all.rows"),
    "an id of two lines": (table("sources", 0, to="1\n2"), "tables, sources[0]"),
    "an empty split": (table("splits", "val", to=[]), "one or more entries"),
    "splits reordered": (table("splits", to=lambda own: dict(reversed(own.items()))), "tables, splits"),
    "a copy given another hash": (
        table("files", "x", "-1", to="0" * 64),
        "lock: items.json, tables, files, x",
    ),
    "a file left out": (table("files", "y", "first", to=DROP), "extra: folder:y/first"),
    "an input not pinned": (manifest("overlap", "mapping", "file", to="other.csv"), "missing: other.csv"),
    "a part kept back": (results("cells", 0, "files", to=None), "cell x__y, files"),
    "two seeds": (manifest("seeds", to=[0, 1]), "expected 2 cells"),
    "a view on one side": (manifest("y", to={}), "one or more views"),
    "a threshold of 1": (threshold(1), "from 0 to 0.9999"),
    "a lower threshold": (threshold(0.1), "a row that is not listed"),
    "a higher threshold": (threshold(0.9999), "at least the threshold"),
    "a near-duplicate hidden": (each(lambda entries: entries[:-1]), "x, row 7: expected a cosine below"),
    "a row twice": (each(lambda entries: entries + entries[-1:]), "increasing rows"),
    "a cosine missing": (near(lambda found: {"cosines": found["cosines"][1:]}), "3 entries, found 2"),
    "a row counted from the end": (near(lambda found: {"rows": [-10, 5, 7]}), "an integer from 0 to 11"),
    "the second nearest": (second_best, "nearest: cell x__y, near_duplicates, x, row 5"),
    "other columns": (array("features/y/y.npy", lambda a: a[:, 1:].copy()), "expected 30, found 29"),
    "a zero row": (array("features/y/y.npy", np.zeros_like), "no rows of zeros"),
    "a list missing": (lambda record: (record / "lists/unmatched.txt").unlink(), "missing: lists/unmatched"),
    "a list too many": (lambda record: (record / "lists/more.txt").touch(), "extra: lists/more.txt"),
}


@pytest.mark.parametrize(("forge", "reason"), FORGERIES.values(), ids=FORGERIES)
def test_a_forgery(forge, reason, whole):
    forge(whole)
    reseal(whole)
    rejected(whole, reason)


def test_every_list(whole):
    paths = sorted((whole / "lists").iterdir())
    assert len(paths) == 11
    for path in paths:
        honest = path.read_bytes()
        for forged in (honest[:-1], honest + b"\n", honest.partition(b"\n")[2], b"\xff" + honest):
            path.write_bytes(forged)
            write_sums(whole)
            rejected(whole, f"list: lists/{path.name}, line")
        path.write_bytes(honest)


def test_a_formula_must_be_defused(whole):
    path = whole / "lists/identical.csv"
    assert b'"\'=sum"' in path.read_bytes() and b'"-1"' in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"'", b""))
    write_sums(whole)
    rejected(whole, "lists/identical.csv")


@pytest.mark.parametrize("name", ["all", "direct"])
def test_every_kind_of_value_and_an_unknown_key_in_every_kind_of_object(name, records, tmp_path):
    every_kind_of_value_is_checked(copy_record(records[name], tmp_path / "record"))


@pytest.mark.parametrize("name", ["manifest", "items", "results"])
def test_a_wrong_type_anywhere(name, whole):
    wrong_types_disagree(whole, name)


@pytest.mark.parametrize(("excess", "borderline"), [(-1e-5, False), (2e-5, True), (7e-5, None)])
def test_an_unlisted_row_at_the_threshold(excess, borderline, records, tmp_path):
    record = copy_record(records["apart"], tmp_path / "record")
    for side, cosine in (("x", 1), ("y", 0.95 + excess)):
        with edit_array(next(record.glob(f"features/{side}/*"))) as rows:
            rows[0] = [cosine, (1 - cosine**2) ** 0.5, *[0] * 28]
    write_sums(record)
    if borderline is None:
        rejected(record, "x, row 0: expected a cosine below 0.95")
    else:
        assert accepted(record).cells[0]["borderline"] is borderline


def test_wide_rows_survive_a_blas_that_sums_straight_through(records, tmp_path, monkeypatch):
    def straight(a, b):
        return np.cumsum(a[:, :, None] * b, axis=1)[:, -1]

    x = np.random.default_rng(0).integers(1, 3, (12, 8_000)) / 1.0
    y = x[:4] * (np.arange(8_000) >= 20)
    x_units, y_units = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in (x, y))
    best = (x_units @ y_units.T).max()
    error = straight(np.float32(x_units), np.float32(y_units).T).max() - best
    assert abs(error) > 2e-5
    record = copy_record(records["apart"], tmp_path / "record")
    for side, rows in (("x", x), ("y", y)):
        np.save(next(record.glob(f"features/{side}/*")), rows)
    monkeypatch.setattr(np, "matmul", straight)
    for excess in (-1e-5, 1e-5):
        threshold(best - excess)(record)
        reseal(record)
        assert accepted(record).cells[0]["borderline"] == (excess > 0)


def test_a_failed_cell_has_no_lists_and_no_verdict(whole):
    results("cells", 0, to=failing)(whole)
    results("summary", to={"cells": 1, "failed": 1, "verdict": "withheld"})(whole)
    write_sums(whole)
    rejected(whole, "extra: lists/")
    shutil.rmtree(whole / "lists")
    write_sums(whole)
    assert refused(whole, "failed cells").findings.summary["verdict"] == "withheld"
