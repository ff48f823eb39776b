import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import capsule as api
from tests.conftest import assert_replays
from tests.encoders.conftest import cache, tiny_folder  # noqa: F401
from tests.replay.forging import copy_record, edit_array, edit_json, reseal, write_sums
from tests.rerun.conftest import RELEASED
from tests.stand_ins import write_study

COLOURS = ["red", "green", "blue", "grey", "yellow"]


def test_features_that_were_swapped_before_solving(rerun, tmp_path):
    rows = np.random.default_rng(0).normal(size=(2, 8, 5))
    Path("real").mkdir()
    np.save("real/X.npy", rows[0]), np.save("real/Y.npy", rows[1])
    honest = api.match("real/X.npy", "real/Y.npy")
    api.match(rows[0], rows[0], out="record")
    shutil.copy(honest.path / "items.lock.json", "record")
    with edit_json(Path("record/manifest.json")) as manifest:
        manifest |= {side: honest.manifest[side] for side in "xy"}
    reseal(Path("record"))
    assert_replays("record")
    assert rerun("record")["verdict"] == "recovered"
    found = rerun("record", "--inputs", "real", "--out", "again", code=1)
    assert "other features for y/y" in found["objections"][0] and found["verdict"] == "not recovered"
    assert found["results_digest"] == honest.results_digest


def test_supplied_features_must_be_identical(rerun, released):
    record = released("match-unpaired")
    with edit_array(record / "features/x/x.npy") as array:
        array[0, 0] = np.nextafter(array[0, 0], 9)
    write_sums(record)
    [objection] = rerun(record, "--inputs", RELEASED / "inputs", code=1)["objections"]
    assert "x/x" in objection and "identical" in objection


def test_labels_that_are_not_those_of_the_pinned_file(rerun, released):
    with edit_json((record := released("map-paper")) / "items.json") as items:
        items["x"]["class"].reverse()
    reseal(record)
    assert "other items" in rerun(record, "--inputs", RELEASED / "inputs", code=1)["objections"][0]


def test_files_are_found_under_any_name_and_missing_ones_are_named(rerun):
    record, study = RELEASED / "records/overlap-study", RELEASED / "studies/overlap-study"
    for number, path in enumerate(sorted(filter(Path.is_file, study.rglob("*")))):
        Path(f"in{number % 2}/deep").mkdir(parents=True, exist_ok=True)
        if path.name not in ("val.txt", "links.csv"):
            shutil.copyfile(path, f"in{number % 2}/deep/{number}")
    Path("in0/val.txt").write_text("other")
    said = rerun(record, "--inputs", "in0", "--inputs", "in1", code=2)
    assert "links.csv" in said and "in0/val.txt has other bytes" in said and "sources.csv" not in said
    shutil.copyfile(study / "val.txt", "in1/renamed"), shutil.copyfile(study / "links.csv", "in1/links.csv")
    assert rerun(record, "--inputs", "in0", "--inputs", "in1")["confirmed"]
    assert "no folder absent" in rerun(record, "--inputs", "absent", code=2)


@pytest.fixture
def encoded(capsule, tiny_folder, tmp_path):  # noqa: F811
    """A record of pictures and words, whose models are files of the study. The reviewer's cache is empty."""
    Path("study/photos").mkdir(parents=True)
    shutil.move(tiny_folder, "study/tiny")
    for colour in COLOURS:
        Image.new("RGB", (40, 40), colour).save(f"study/photos/{colour}.png")
    vectors = np.random.default_rng(0).normal(size=(len(COLOURS), 4))
    np.savetxt("study/words.txt", np.column_stack([COLOURS, vectors]), fmt="%s")
    words = {"encoder": {"word_vectors": "./words.txt", "format": "glove"}}
    manifest = {"name": "colours", "analysis": "match", "items": {"pictures": "photos", "thumbnails": True}}
    manifest["x"] = {"tiny": {"encoder": {"timm": "./tiny"}}}
    manifest["y"] = {"words": words, "sets": words | {"sets": {"width": 3}}}
    capsule("lock", write_study(tmp_path / "study", manifest))
    assert capsule("run", "study", "--out", "record").returncode == 0
    shutil.rmtree(tmp_path / "cache")
    return tmp_path / "record"


def test_pictures_and_texts_are_encoded_again(encoded, rerun, capsule, tmp_path):
    assert rerun(encoded)["exact"]
    assert "tiny/config.json" in rerun(encoded, "--inputs", "study/photos", code=2)
    Image.new("RGB", (40, 40), "black").save("study/photos/not-pinned.png")
    told = capsule("rerun", encoded, "--inputs", "study")
    assert "to be fetched" in told.stderr and "words.txt" in told.stderr
    assert "x/tiny: identical" in told.stdout and "The rerun is exact" in told.stdout

    for shift, code in ((2e-5, 0), (2e-4, 1)):
        record = copy_record(encoded, tmp_path / f"moved-{code}")
        with edit_array(record / "features/x/tiny.npy") as array:
            array[0, 0] += shift
        with edit_array(record / "features/y/sets.npy") as array:
            array[:, 0] *= -1  # As another machine's eigenvector may be.
        write_sums(record)
        assert len(rerun(record, "--inputs", "study", code=code)["objections"]) == code


def test_other_files_under_a_built_in_name_are_pointed_out(encoded, rerun):
    with edit_json(encoded / "manifest.json") as manifest:
        manifest["x"]["tiny"]["encoder"] = "dino"
    reseal(encoded)
    assert "despite its name: x/tiny" in rerun(encoded)["notes"][-1]
