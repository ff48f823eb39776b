"""The bundled studies on the real metadata."""

import re

import pytest

from capsule.data.datasets.epic_kitchens import Video, frame_times
from capsule.data.files.source import unpack
from capsule.study.album import Album
from tests import official, stand_ins


def sets_in(plan):
    found = re.findall(r"set (\S+): ([\d,]+) rows from ([\d,]+)", plan.stdout)
    return {name: tuple(int(n.replace(",", "")) for n in counts) for name, *counts in found}


def test_the_plan_of_epic_has_the_published_selection(capsule, data, shared_data):
    bare = capsule("plan", "epic55")
    assert bare.returncode == 1 and "EPIC_video_info.csv\n    In https://github.com/epic" in bare.stdout
    stand_ins.epic_annotations(data, shared_data)
    plan = capsule("plan", "epic55")
    sets = sets_in(plan)
    assert [sets[part][0] for part in ("fit", "development", "test")] == [6639, 1127, 1626]
    assert (sets["images"], sets["texts"]) == ((3187, 73), (3452, 74))
    assert "9,392 items, 37,568 pictures" in plan.stdout and "files of pictures: P01_01.MP4" in plan.stdout
    assert "P31_09.MP4" in plan.stdout and "--specific-videos" in plan.stdout


@pytest.mark.parametrize("command", [["lock"], ["run"], ["fetch", "--json"]])
def test_a_study_without_its_data_says_where_to_get_it(command, capsule, data):
    refused = capsule(*command, "pilot")
    assert refused.returncode == 2 and f"The data folder is {data}" in refused.stderr
    assert f"{data}/coco/val2014\n  Unzip http://images.cocodataset.org/zips/val2014.zip" in refused.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("train_action_labels", "\n12,", "\n12.0,", "line 14: uid is '12.0', not a plain number"),
        ("video_info", "P01_02", "P01_01", "line 3: P01_01 has another duration"),
    ],
)
def test_epics_files_as_a_spreadsheet_altered_them(file, old, new, message, capsule, data, shared_data):
    stand_ins.epic_annotations(data, shared_data)
    path = data / f"epic55/EPIC_{file}.csv"
    path.write_text(unpack(path.read_bytes(), path.name)[0].decode().replace(old, new, 1))
    assert message in capsule("plan", "epic55").stdout


def test_frames_beside_the_videos_are_not_listed(data):
    for name in ("P01/videos/P01_01.MP4", "P01/rgb_frames/P01_01/frame_1.jpg", "P01/rgb_frames/P01_01.tar"):
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).touch()
    album = Album(data, only_videos=True)
    assert (list(album.paths), album.other_files) == (["P01/videos/P01_01.MP4"], [])


def test_all_of_epics_fits_run_at_their_size(data, shared_data, replayed, tmp_path):
    stand_ins.epic_annotations(data, shared_data)
    manifest = stand_ins.bundled("epic55")
    manifest["map"] |= {"restarts": 2, "steps": 2, "effort": 1000}
    results = replayed(stand_ins.with_features(tmp_path / "study", manifest, stand_ins.by_noun((12, 10))))
    maps = [fit for cell in results["cells"] for name, fit in cell["fits"].items() if "probe" not in name]
    assert len(maps) == 17 and maps[0]["rows"] == {"x": 3187, "y": 3452, "known": 0}
    assert maps[0]["sources"] == {"x": 73, "y": 74, "shared": 0}
    assert len(maps[0]["scores"]["test"]["y_to_x"]["by_group"]) == 7
    assert results["summary"]["view_pairs"][0]["decision"]["beats"]["procrustes"]


def test_the_pilots_arms_have_their_published_sizes(capsule, data, shared_data):
    official.write_all(data, shared_data)
    plan = capsule("plan", "pilot")
    sizes = {name: rows for name, (rows, _) in sets_in(plan).items()}
    assert [sizes[arm] for arm in ("o", "c", "d", "rv", "rp")] == [19561, 16224, 9963, 16224, 9963]
    assert [sizes[name] for name in ("gallery", "clean", "all", "exposed")] == [40504, 2048, 2048, 2048]
    assert {rows for name, rows in sizes.items() if name.endswith("capped")} == {4096}
    assert "Cells (15)" in plan.stdout
    assert "x: 19,561 rows from 19,551 sources" in capsule("plan", "source-overlap").stdout


@pytest.mark.parametrize("study", ["coco", "pilot"])
def test_other_data_is_not_taken_for_a_studys_own(study, capsule, data):
    for number, part in enumerate(("train2014", "val2014")):
        official.write_captions(data, part, [number])
        (data / f"coco/annotations/instances_{part}.json").write_text('{"annotations": [], "categories": []}')
    official.write_paragraphs(data, sources := [official.Source(1, None, 1)])
    official.write_image_data(data, sources)
    assert "prescribes 82,783, so these are not its data" in capsule("plan", study).stdout


def test_a_clips_frames_are_those_nearest_the_middle_of_each_quarter():
    # At 10 frames a second the middles 1.13, 1.39, 1.65 - e and 1.91 are nearest to frames 11, 14, 16 and 19.
    assert frame_times(1, 2.039, Video(60, 10)) == [1.15, 1.45, 1.65, 1.95]
    assert frame_times(1, 2.039, Video(1.6, 10)) == [1.15, 1.45, 1.55, 1.55]
