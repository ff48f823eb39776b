"""A researcher's own photographs, from a folder to a record."""

import json
import shutil
from pathlib import Path

import pytest
import xlsxwriter
from PIL import Image

from capsule.study.lock import open_study
from capsule.study.manifest import read_manifest
from tests.conftest import ROOT, assert_replays

COLOURS = ["red", "green", "blue", "yellow"]


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "My private photos"
    folder.mkdir()
    exif = Image.Exif()
    exif[0x013B] = "A Secret Artist"
    for colour in COLOURS:
        Image.new("RGB", (64, 48), colour).save(folder / f"{colour}.JPG", exif=exif)
    return folder


def use_small_encoders(capsule, thumbnails):
    manifest = Path("manifests/mine/study.toml")
    head = manifest.read_text().partition("[x.")[0].replace("false", str(thumbnails).lower())
    manifest.write_text(head + '[x.small]\nencoder = "dinov2-small"\n[y.small]\nencoder = "minilm"\n')
    assert capsule("lock", "mine").returncode == 0


@pytest.mark.parametrize("thumbnails", [False, True])
def test_a_folder_and_a_workbook_reach_a_record_that_keeps_them_private(capsule, photos, thumbnails):
    labels = ["NA", "null", "007", "=1+1"]
    with xlsxwriter.Workbook("labels.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([("Photo", "Label"), *zip(COLOURS, labels, strict=True)]):
            for column, cell in enumerate(cells):
                sheet.write_string(row, column, cell)
    assert capsule("new", "mine", "--photos", photos, "--labels", "labels.xlsx").returncode == 0
    use_small_encoders(capsule, thumbnails)
    assert capsule("run", "mine", "--out", "record").returncode == 0

    assert_replays("record")
    assert json.loads(Path("record/items.json").read_text())["y"]["texts"] == [[label] for label in labels]
    assert len(list(Path("record").rglob("*.jpg"))) == 4 * thumbnails
    everything = b"".join(path.read_bytes() for path in Path("record").rglob("*.*"))
    assert b"Secret" not in everything and b"private" not in everything


def test_the_locks_survive_moving_the_folder_but_not_adding_to_it(capsule, photos):
    capsule("new", "mine", "--photos", photos)
    moved = photos.rename(photos.with_name("elsewhere"))
    manifest = Path("manifests/mine/study.toml")
    manifest.write_text(manifest.read_text().replace(photos.name, moved.name))
    assert open_study(manifest.parent).items.ids("x") == sorted(COLOURS)
    shutil.copy(moved / "red.JPG", moved / "pink.jpg")
    assert "pink.jpg was not there when the study was locked" in capsule("run", "mine").stderr


def test_every_unreadable_picture_is_listed_before_a_model_loads(capsule, photos):
    (photos / "red.JPG").write_bytes(b"<html>")
    (photos / "blue.JPG").write_bytes(b"")
    capsule("new", "mine", "--photos", photos)
    use_small_encoders(capsule, thumbnails=False)
    finished = capsule("run", "mine")
    assert finished.returncode == 2
    assert "red.JPG" in finished.stderr and "blue.JPG" in finished.stderr and "Loading" not in finished.stderr


def test_the_original_panel_is_that_of_the_bundled_study(capsule, photos):
    assert capsule("new", "mine", "--photos", photos, "--panel", "original").returncode == 0
    mine, bundled = read_manifest(Path("manifests/mine")), read_manifest(ROOT / "manifests/original-panel")
    assert (mine.x, mine.y) == (bundled.x, bundled.y)
    assert len(open_study(ROOT / "manifests/original-panel").protocol.encoders) == 5


def test_a_refusal_writes_nothing_and_a_study_is_never_replaced(capsule, photos):
    assert "Cannot read the folder" in capsule("new", "mine", "--photos", "nowhere").stderr
    assert "cannot be a name" in capsule("new", "../mine", "--photos", photos).stderr
    assert not Path("manifests").exists()
    capsule("new", "mine", "--photos", photos)
    assert "already a study" in capsule("new", "mine", "--photos", photos).stderr
