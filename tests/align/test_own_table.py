"""A user's own table of items, and the files that go with it."""

import json
import tomllib

import numpy as np
import pytest

from capsule.errors import InputError
from capsule.study import lock
from capsule.study.lock import pin_study
from capsule.study.manifest import read_manifest, recorded_name
from tests import stand_ins
from tests.align.conftest import scored
from tests.align.test_guards import TABLE, small


def edited(folder, **tables):
    manifest = tomllib.loads((folder / "study.toml").read_text())
    return stand_ins.write_study(folder, manifest | tables)


def items_of(folder):
    return pin_study(read_manifest(folder), folder).items


def with_csv(folder, ids, **items):
    """Row i of x holds the number i + 0.5."""
    (folder / "x.csv").write_text("id,a,b\n" + "".join(f"{id},{i}.5,0.25\n" for i, id in enumerate(ids)))
    return edited(folder, x={"x": {"features": "x.csv"}}, items={"table": "t.csv", **items})


@pytest.mark.parametrize(("pair_by", "rows"), [("id", range(11, -1, -1)), ("row", range(12))])
def test_numbered_rows_go_to_the_items_of_those_numbers(pair_by, rows, tmp_path):
    table = [TABLE[0], *(line.removeprefix("r") for line in TABLE[:0:-1])]
    study = with_csv(small(tmp_path / "study", table), range(12), pair_by=pair_by)
    assert items_of(study).supplied["x", "x"][:, 0].tolist() == [row + 0.5 for row in rows]


def test_rows_by_order_are_those_of_the_whole_table(capsule, tmp_path):
    study = small(tmp_path / "study", [TABLE[0], "spare;Fit ;G0;s9;c0", *TABLE[1:]])
    assert "x.npy has 12 rows, but there are 13 items" in capsule("lock", study).stderr
    np.save(study / "y.npy", np.random.default_rng(0).normal(size=(13, 3)))
    with_csv(study, [f"other{n}" for n in range(13)], pair_by="row")
    said = capsule("lock", study).stderr
    assert "so their rows are left out: Fit" in said and "G0 in the column group is also spelt" in said
    assert items_of(study).supplied["x", "x"][:, 0].tolist() == [row + 0.5 for row in range(1, 13)]


def test_a_scored_copy_of_a_fitted_item_is_pointed_out(capsule, tmp_path):
    study = small(tmp_path / "study")
    for side in "xy":
        assert "copies" not in capsule("lock", study).stderr  # One side alone may repeat.
        rows = np.load(study / f"{side}.npy")
        rows[10] = rows[3]
        np.save(study / f"{side}.npy", rows)
    assert "may flatter the scores: r10 (r3)\n" in capsule("lock", study).stderr


def test_a_column_that_no_encoder_reads_is_pointed_out(capsule, tmp_path):
    table = [f"{TABLE[0]};label;description", *(f"{line};a;b" for line in TABLE[1:])]
    locked = capsule("lock", small(tmp_path / "study", table))
    assert locked.returncode == 0 and "not used: label, description" in locked.stderr


def test_frames_of_a_video_and_missing_texts(capsule, tmp_path):
    table = [f"{TABLE[0]};picture;seconds;text"]
    table += [f"{line};{'ab'[n // 8]}.mp4;{n % 8};" + "word" * bool(n) for n, line in enumerate(TABLE[1:])]
    study = small(tmp_path / "study", table)
    (study / "v").mkdir()
    for name in "ab":
        (study / f"v/{name}.mp4").write_text("The same bytes.")
    edited(study, x={"x": {"encoder": "dinov2-small"}}, items={"table": "t.csv", "pictures": "v"})
    assert items_of(study).columns["x"]["pictures"][9] == [{"file": "b.mp4", "seconds": 1.0}]
    assert "r8 (r0), r9 (r1)" in capsule("lock", study).stderr
    edited(study, y={"y": {"encoder": "minilm"}})
    assert "y.y encodes texts, but these items have none: r0. " in capsule("plan", study).stdout


def test_a_part_held_out_says_how_to_use_the_tables_classes(capsule, replayed, tmp_path):
    table = ["id,part,class", *(f"r{n},{'fit' if n < 6 else 'test'},c{n % 2}" for n in range(12))]
    settings = {
        "holdout": {"part": "test"},
        "clusters": 2,
        "restarts": 2,
        "steps": 2,
        "effort": 10,
        "nulls": 2,
    }
    study = edited(small(tmp_path / "study", table), map=settings)
    assert "name it in map.labels" in capsule("lock", study).stderr
    assert "map.labels" not in capsule("lock", edited(study, map=settings | {"labels": ["t.csv"]})).stderr
    results = replayed(study)
    assert "foscttm_in_class" in scored(results["cells"][0])
    assert json.loads((results["record"] / "items.json").read_text())["y"]["class"][:2] == ["c0", "c1"]


def test_items_that_no_record_could_hold_are_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(lock, "MOST_JSON_BYTES", 500)
    with pytest.raises(InputError, match="a record's limit"):
        items_of(small(tmp_path / "study"))


@pytest.mark.parametrize("location", ["data:/srv/private/t.csv", "data:../private/t.csv"])
def test_a_path_that_leaves_the_data_folder_is_not_recorded(location):
    assert recorded_name(location, "table") == "table/t.csv"
