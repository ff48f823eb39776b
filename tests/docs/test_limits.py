"""limits.md gives the code's own figures, and a step past each is refused before any work."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from capsule.analyses.align.rows import split
from capsule.analyses.match import manifest as match_settings
from capsule.analyses.overlap import items as overlap_items
from capsule.deposit.zenodo import LARGEST_UPLOAD
from capsule.encoders import decode
from capsule.errors import InputError
from capsule.pins import Pin, PinnedFile
from capsule.solvers import linear
from capsule.study import lock, manifest, scene_settings, tagged_table
from replay import sources
from tests.conftest import ROOT
from tests.docs.pages import text

STATED = {
    "Items in a matching": f"{match_settings.FEWEST_ITEMS} to {match_settings.MOST_ITEMS:,}.",
    "Items of which every assignment is tried": f"{match_settings.MOST_ITEMS_ENUMERATED} ",
    "Columns, for a map or for near-duplicates": f"{linear.MOST_COLUMNS:,} ",
    "Pairs that score a map": f"At least {split.FEWEST_SCORED} ",
    "Cells in a study": f"{manifest.MAX_CELLS:,} ",
    "Files in a record": f"{lock.MOST_FILES:,}.",
    "One view's array": f"{lock.MOST_ARRAY_BYTES >> 30} GiB",
    "The items' ids and texts, and the files' pins": f"{lock.MOST_JSON_BYTES >> 20} MiB",
    "Thumbnails": f"{lock.MOST_THUMBNAILS:,} ",
    "Items in a design, and lines of its table": f"{tagged_table.MOST_ROWS:,} ",
    "Files in the two folders of an overlap": f"{overlap_items.MOST_FILES:,} ",
    "Scenes of the synthetic world": f"{scene_settings.MOST_SCENES} ",
    # Pillow refuses at twice its figure.
    "Pixels in a picture": f"{2 * Image.MAX_IMAGE_PIXELS // 10**6} million",
    "A deposit that goes to Zenodo": f"{LARGEST_UPLOAD // 10**9} GB",
}


@pytest.mark.parametrize("what", STATED)
def test_the_page_has_the_codes_figure(what):
    assert f"| {what} | {STATED[what]}" in text("limits.md")


def test_the_capsule_keeps_within_what_replay_accepts():
    ours = lock.MOST_FILES, lock.MOST_JSON_BYTES, lock.MOST_ARRAY_BYTES
    assert ours == (sources.MOST_FILES, sources.LARGEST_TEXT, sources.LARGEST_FILE)


def refusal(capsule, shape, command):
    np.save("x.npy", np.random.default_rng(0).normal(size=shape))
    done = capsule(*command.split())
    assert done.returncode == 2 and not [*Path().glob("features/*/*")]
    return done.stderr


@pytest.mark.parametrize(
    ("shape", "command", "words"),
    [
        ((2, 4), "match x.npy x.npy", "at least 3"),
        ((10_001, 4), "match x.npy x.npy", "at most 10,000"),
        ((14, 4), "match x.npy x.npy --exhaustive-up-to 14", "13"),
        ((80, 8_193), "align x.npy x.npy", "at most 8,192"),
        ((2, 8_193), "overlap --features x.npy x.npy", "limit is 8,192"),
        ((80, 4), "align x.npy x.npy --holdout 4", "At least 5"),
        ((73, 4), "align x.npy x.npy --method paper", "fewer rows than clusters"),
        ((74, 4), "align x.npy x.npy --method search --seeds 3116", "3,115 cells"),
        ((9,), "overlap" + " x.npy" * 102, "at most 100"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_step_past_a_limit_is_refused(capsule, shape, command, words):
    assert words in refusal(capsule, shape, command)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (f"seeds = {[*range(10_001)]}", "the limit is 10,000"),
        ("items.world.scenes = 513", "512"),
        (f'x.{"a" * 65}.features = "x.npy"', "at most 64"),
    ],
    ids=["cells", "scenes", "name"],
)
def test_a_manifest_past_a_limit_is_refused(capsule, settings, words):
    views = "".join(f'{side}.a.features = "x.npy"\n' for side in "xy")
    Path("study.toml").write_text(f'name = "large"\nanalysis = "match"\n{views}{settings}\n')
    assert words in refusal(capsule, (5, 4), "lock .")


def test_an_array_too_large_for_a_record_is_refused(capsule, monkeypatch):
    monkeypatch.setattr(lock, "MOST_ARRAY_BYTES", 5 * 4 * 8)
    assert "8 GiB" in refusal(capsule, (5, 4), "match x.npy x.npy")


def test_the_count_of_files_covers_a_real_records(capsule, monkeypatch):
    files = [path for path in (ROOT / "features/digits/reference/witnesses").rglob("*") if path.is_file()]
    monkeypatch.setattr(lock, "MOST_FILES", lock.OTHER_FILES + 2 + len(files) - 1)
    assert "is 0 cells" in refusal(capsule, (5, 4), "run digits")


def test_a_picture_is_refused_by_its_header(tmp_path):
    (path := tmp_path / "vast.pbm").write_bytes(b"P4 32001 16000 ")
    with (
        pytest.raises(InputError, match="512000000"),
        decode.reader(PinnedFile(path=path, pin=Pin.of_file(path))) as read,
    ):
        read(None)


def test_running_out_of_memory_is_told_without_a_traceback(capsule, monkeypatch):
    monkeypatch.setattr("capsule.api.running.pin_study", lambda *_: np.empty(2**59))
    assert "Out of memory" in refusal(capsule, (5, 4), "match x.npy x.npy")
