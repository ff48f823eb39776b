import hashlib
import json
import shutil
from pathlib import Path

import pytest

from capsule.record.reading import Record
from capsule.study.lock import open_protocol, open_study, pin_study
from capsule.study.manifest import read_manifest
from capsule.study.mounts import input_paths
from tests.conftest import ROOT, assert_replays


@pytest.fixture
def study(tmp_path):
    return Path(shutil.copytree(ROOT / "manifests" / "original-trial", tmp_path / "study"))


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("features/*/reference")), ids=lambda path: path.parent.name
)
def test_each_reference_record_is_of_its_study_as_it_is_locked_now(folder):
    study = ROOT / "manifests" / folder.parent.name
    documents = open_study(study).documents()
    assert documents == pin_study(read_manifest(study), study).documents()
    record = Record(folder)  # It may be of an earlier format, in which the manifest is spelt otherwise.
    assert json.loads(documents.pop("manifest.json")) == record.manifest
    encoders = json.loads(documents.pop("protocol.lock.json"))["encoders"]
    assert encoders == record.json("protocol.lock.json")["encoders"]
    assert documents == {name: record.read(name) for name in documents}


@pytest.mark.parametrize("name", ["dino.csv", "items.csv"])
@pytest.mark.parametrize("damage", [lambda b: b[:20], lambda b: b"<html>404</html>", lambda b: b[:-1] + b" "])
def test_changed_bytes_stop_the_run_naming_the_file_expected_and_found(capsule, study, name, damage):
    original = (study / name).read_bytes()
    (study / name).write_bytes(damage(original))
    finished = capsule("run", study, "--out", "record")
    assert finished.returncode == 2
    for word in (name, hashlib.sha256(original).hexdigest(), hashlib.sha256(damage(original)).hexdigest()):
        assert word in finished.stderr
    assert not Path("record").exists()


def test_a_changed_setting_needs_a_new_protocol_lock_and_leaves_the_items_lock(capsule, study):
    items_lock = (study / "items.lock.json").read_bytes()
    with (study / "study.toml").open("a") as manifest:
        manifest.write("zscore = true\n")
    assert "not the locked ones" in capsule("run", study).stderr
    assert capsule("lock", study).returncode == 0
    assert (study / "items.lock.json").read_bytes() == items_lock
    assert capsule("run", study).returncode == 0


def test_the_protocol_locks_before_the_items_exist(capsule, tmp_path):
    shutil.copy(ROOT / "manifests/demo/study.toml", tmp_path)
    assert capsule("lock", tmp_path, "--protocol-only").returncode == 0
    lock = (tmp_path / "protocol.lock.json").read_bytes()
    assert open_protocol(tmp_path) == open_protocol(ROOT / "manifests/demo")
    files = {file["name"] for file in json.loads(lock)["encoders"]["y/mpnet"]["files"]}
    assert {"model.safetensors", "config.json", "tokenizer.json"} <= files
    assert f"is not there:\n{tmp_path}/items.csv" in capsule("run", tmp_path).stderr


def test_a_container_is_shown_outside_inputs_and_the_targets_of_links(study, tmp_path):
    for name, place in (("dino.csv", "linked"), ("mae.csv", "outside")):
        (tmp_path / place).mkdir()
        (study / name).rename(tmp_path / place / name)
    (study / "dino.csv").symlink_to("../linked/dino.csv")
    manifest = study / "study.toml"
    manifest.write_text(manifest.read_text().replace('"mae.csv"', '"../outside/mae.csv"'))
    expected = [tmp_path / "linked/dino.csv", tmp_path / "outside/mae.csv", study]
    assert input_paths(read_manifest(study), study) == expected


def test_how_rows_are_paired_is_part_of_the_protocol(capsule, study):
    manifest = study / "study.toml"
    manifest.write_text(manifest.read_text().replace("[items]", '[items]\npair_by = "row"'))
    assert "not the locked ones" in capsule("run", study).stderr
    capsule("lock", study)
    capsule("run", study, "--out", "record")
    assert_replays("record")


def test_a_container_finds_the_callers_home(capsule, study, monkeypatch):
    manifest = study / "study.toml"
    manifest.write_text(manifest.read_text().replace('"mae.csv"', '"~/study/mae.csv"'))
    monkeypatch.setenv("CAPSULE_HOME", str(study.parent))
    assert capsule("lock", study).returncode == 0
    assert "Cannot read" in capsule("match", "~nobody-at-all/x.npy", "y.npy").stderr


def test_many_linked_pictures_need_few_mounts(study, tmp_path):
    (study / "pictures").mkdir()
    for number in range(150):
        target = tmp_path / "store" / str(number) / "content"
        target.parent.mkdir(parents=True)
        target.touch()
        (study / "pictures" / f"{number}.jpg").symlink_to(target)
    manifest = study / "study.toml"
    manifest.write_text(manifest.read_text().replace("[items]", '[items]\npictures = "pictures"'))
    assert input_paths(read_manifest(study), study) == [tmp_path / "store", study]


@pytest.mark.parametrize(
    "place", ["../home/alice/v.txt", "http://bob:secret@127.0.0.1/v", "http://127.0.0.1/v?secret"]
)
def test_a_models_location_may_hold_no_user_name_or_secret(capsule, tmp_path, place):
    entry = f'{{ word_vectors = "{place}", format = "glove" }}'
    text = (ROOT / "manifests/demo/study.toml").read_text()
    (tmp_path / "study.toml").write_text(text.replace('"minilm"', entry))
    finished = capsule("lock", tmp_path, "--protocol-only")
    assert finished.returncode == 2 and "the record" in finished.stderr and "secret" not in finished.stderr
