import hashlib
import json
import shutil
from pathlib import Path

import pytest

from capsule.study.lock import open_study, pin_study
from capsule.study.manifest import read_manifest
from capsule.study.mounts import input_paths
from tests.conftest import ROOT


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
    assert documents == {name: (folder / name).read_bytes() for name in documents}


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
    assert lock == (ROOT / "manifests/demo/protocol.lock.json").read_bytes()
    files = {file["name"] for file in json.loads(lock)["encoders"]["y/mpnet"]["files"]}
    assert {"model.safetensors", "config.json", "tokenizer.json"} <= files
    assert "items.lock.json" in capsule("run", tmp_path).stderr


def test_a_container_is_shown_outside_inputs_and_the_targets_of_links(study, tmp_path):
    for name, place in (("dino.csv", "linked"), ("mae.csv", "outside")):
        (tmp_path / place).mkdir()
        (study / name).rename(tmp_path / place / name)
    (study / "dino.csv").symlink_to("../linked/dino.csv")
    manifest = study / "study.toml"
    manifest.write_text(manifest.read_text().replace('"mae.csv"', '"../outside/mae.csv"'))
    expected = [tmp_path / "linked/dino.csv", tmp_path / "outside/mae.csv", study]
    assert input_paths(read_manifest(study), study) == expected
