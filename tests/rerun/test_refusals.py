"""A record is untrusted. What cannot be rerun exits with 2, and writes nothing."""

from pathlib import Path

import numpy as np
import pytest

from capsule.errors import InputError
from capsule.record.seal import seal
from tests.conftest import alter_analysis
from tests.replay.forging import edit_json, reseal, write_sums
from tests.rerun.conftest import RELEASED

AWAY = "../../../away"


def renamed(table, old):
    table[AWAY] = table.pop(old)


@pytest.mark.parametrize(
    ("name", "file", "edit", "words"),
    [
        ("match-enumerated", "manifest", lambda m: m.update(name=AWAY), "cannot be a name"),
        ("match-enumerated", "manifest", lambda m: renamed(m["x"], "x"), "cannot be a name"),
        ("match-conditions", "manifest", lambda m: renamed(m["match"]["conditions"], "full"), "be a name"),
        ("design", "manifest", lambda m: renamed(m["map"]["design"]["fits"], "ridge"), "cannot be a name"),
        ("overlap", "items", lambda i: renamed(i["tables"]["splits"], "val"), "the manifest's splits"),
        ("match-enumerated", "manifest", lambda m: m["x"]["x"].update(features="/x.npy"), "would not write"),
        ("match-enumerated", "manifest", lambda m: m.update(seeds=7), "seeds"),
        ("match-enumerated", "manifest", lambda m: m["x"].update(x={"encoder": "dino"}), "encoders"),
        ("match-enumerated", "manifest", lambda m: m["x"].update(x={"distances": "x.npy"}), "not square"),
        ("match-enumerated", "items", lambda i: i["x"]["id"].pop(), "a row for each item"),
        ("match-enumerated", "items", lambda i: i["x"].update(id=["a"] * 6), "distinct ids"),
        ("map-paper", "items", lambda i: i["y"]["class"].pop(), "not columns"),
        ("design", "items", lambda i: i.pop("tables"), "damaged"),
        ("match-enumerated", "results", lambda r: r.pop("summary"), "damaged"),
    ],
)
def test_a_malformed_record(name, file, edit, words, released, rerun, tmp_path):
    with edit_json((record := released(name)) / f"{file}.json") as content:
        edit(content)
    reseal(record)
    assert words in rerun(record, "--out", "a/b/c/again", code=2)
    assert not [*tmp_path.rglob("*away*"), *tmp_path.glob("a/b/c/*")]


@pytest.mark.parametrize("array", [np.full((6, 4), np.nan), np.ones((6, 4), int), np.ones(6)])
def test_features_that_are_no_matrix_of_numbers(array, released, rerun, capsule):
    np.save((record := released("match-enumerated")) / "features/x/x.npy", array)
    write_sums(record)
    assert "finite floats" in rerun(record, code=2)
    assert capsule("compare", record, record).returncode == 2


def test_any_changed_file_is_damage(released, rerun):
    record = released("match-enumerated")
    with (witness := next(record.glob("witnesses/*/*"))).open("ab") as file:
        file.write(b" ")
    assert witness.name in rerun(record, code=2)
    with edit_json(record / "items.json") as items:
        items["x"]["id"].reverse()
    write_sums(record)
    assert "its lock pins" in rerun(record, code=2)


def test_a_failed_cell_on_either_side(rerun, monkeypatch):
    assert "Withheld" in rerun(RELEASED / "records/match-failed", code=2)
    alter_analysis(monkeypatch, "match", run_cell=lambda *_: 1 / 0)
    assert "ZeroDivisionError" in rerun(RELEASED / "records/match-enumerated", code=2)


def test_bad_options(released, rerun):
    record = released("map-pairs")
    assert "inside the record" in rerun(record, "--out", record / "again", code=2)
    assert "seeds" in rerun(record, "--seed", 2**63 - 1, code=2)
    assert "no record" in rerun("absent", code=2)


def test_no_name_leads_out_of_a_record(tmp_path):
    with pytest.raises(InputError, match="cannot be the name"):
        seal(tmp_path / "record", {"lists/../../away": b""}, tmp_path / "scratch")
    assert not [*Path(tmp_path).iterdir()]
