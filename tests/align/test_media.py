"""From real picture and video files, in each official layout, to a replayed record."""

import csv
import gzip
import json
import shutil

import av
import pytest
from PIL import Image

from tests import official, stand_ins
from tests.align.conftest import scored

SMALL = {
    "stand_in": "A few Flickr8k photographs, and small encoders",
    "x": {"dino": {"encoder": "dinov2-small"}},
    "y": {"minilm": {"encoder": "minilm"}},
}


@pytest.fixture
def photos(shared_data):
    """Each file, with its first caption."""
    text = gzip.decompress((shared_data / "flickr8k/captions.txt.gz").read_bytes()).decode()
    captions = dict(line.split("\t") for line in text.splitlines())
    return [
        (path, captions[f"{path.name}#0"]) for path in sorted((shared_data / "flickr8k/photos").iterdir())
    ]


def save_sheet(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def collected(capsule, data, photos):
    """The sheet's path and rows, once a collector has followed it."""
    told = capsule("sheet", "photographs-48")
    assert "2 different objects of each class: mug, bowl" in told.stdout
    sheet = data / "photographs-48/sheet.csv"
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert "line 49: caption is empty" in capsule("plan", "photographs-48").stdout
    for row, (path, caption) in zip(rows, photos, strict=False):
        shutil.copy(path, sheet.parent / "photos" / f"{row['picture']}.JPG")
        row["caption"] = caption
    save_sheet(sheet, rows)
    return sheet, rows


def test_the_48_photographs(collected, capsule, replayed, tmp_path):
    before = collected[0].read_bytes()
    assert (
        "left as it is" in capsule("sheet", "photographs-48").stdout and collected[0].read_bytes() == before
    )
    assert capsule("plan", "photographs-48").returncode == 0
    results = replayed(stand_ins.write_study(tmp_path / "study", stand_ins.bundled("photographs-48") | SMALL))
    assert len(results["cells"]) == 6 and results["summary"]["verdict"] == "described"
    ridge = results["cells"][2]["fits"]["ridge"]["scores"]["development"]["x_to_y"]
    assert {name: found["queries"] for name, found in ridge["by_group"].items()} == {
        "round 5": 8,
        "round 6": 8,
    }
    assert [found["queries"] for found in ridge["by_class"].values()] == [2] * 8
    assert ridge["foscttm"] < 0.4


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows.pop(9), "round 2 has no bowl"),
        (lambda rows: rows[1].update({"class": "Mug"}), "line 3: 'Mug' in round '1' is there twice"),
        (lambda rows: rows[1].update({"class": "cup"}), "'cup' in round '1' is not in the plan"),
        (lambda rows: rows[40].update(object="a"), "'mug a' is in development and fit"),
        (lambda rows: rows[40].update(object="Mug-A"), "'mug a' is in development and fit"),
        (lambda rows: rows[8].update(picture="round1-mug.jpg"), "same file as the picture of round1-mug"),
        (lambda rows: rows[8].update(picture="IMG_1.jpg"), "line 10: there is no picture IMG_1.jpg"),
    ],
)
def test_a_faulty_collection_is_refused(edit, message, collected, capsule):
    edit(collected[1])
    save_sheet(*collected)
    assert message in capsule("plan", "photographs-48").stdout


def test_a_copy_under_another_name_is_a_repeated_file(collected, capsule):
    folder = collected[0].parent / "photos"
    (folder / "round6-shoe.JPG").unlink()
    shutil.copy(folder / "round1-shoe.JPG", folder / "round6-shoe.jpeg")
    assert "round6-shoe.jpeg is the same file as" in capsule("plan", "photographs-48").stdout


def test_a_link_to_no_photograph_is_named(collected, capsule):
    (link := collected[0].parent / "photos/round6-shoe.JPG").unlink()
    link.symlink_to("gone.jpg")
    assert f"Cannot read {link}" in capsule("plan", "photographs-48").stdout


def test_coco(data, photos, replayed, tmp_path):
    for part, ids in (("train2014", range(20)), ("val2014", range(20, 30))):
        path = official.write_captions(data, part, ids)
        content = json.loads(path.read_text())
        (data / "coco" / part).mkdir()
        for image, annotation in zip(content["images"], content["annotations"], strict=True):
            photo, annotation["caption"] = photos[image["id"]]
            shutil.copy(photo, data / "coco" / part / image["file_name"])
        path.write_text(json.dumps(content))
        content["annotations"] = [{"image_id": id, "category_id": 1 + id % 2, "area": 9.5} for id in ids[1:]]
        content["categories"] = [{"id": 1, "name": "person"}, {"id": 2, "name": "dog"}]
        path.with_name(f"instances_{part}.json").write_text(json.dumps(content))
    manifest = stand_ins.bundled("coco") | SMALL | {"seeds": [0, 1]}
    manifest["map"] |= {"clusters": 3, "restarts": 2, "steps": 3, "effort": 100, "nulls": 4}
    results = replayed(stand_ins.write_study(tmp_path / "study", manifest))
    sizes = [(cell["fits"]["blind"]["rows"], cell["scored_pairs"]) for cell in results["cells"]]
    assert sizes == [({"x": 10, "y": 10, "known": 0}, 10)] * 2
    assert "foscttm_in_class" in scored(results["cells"][0])
    classes = json.loads((results["record"] / "items.json").read_text())["x"]["class"]
    assert classes[:3] == ["none", "dog", "person"]


def write_video(path, pictures):
    """Each picture is on screen for a second, at five frames a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=5, width=224, height=224, bit_rate=2_000_000)
        for picture in pictures:
            for _ in range(5):
                container.mux(stream.encode(av.VideoFrame.from_image(Image.open(picture))))
        container.mux(stream.encode())


def test_epic_kitchens(data, photos, replayed, tmp_path, shared_data):
    """One kitchen fits, with two videos; five others are tested. Each shows the same two scenes, or four."""
    manifest = stand_ins.bundled("epic55") | SMALL | {"seeds": [0]}
    manifest["map"] |= {"clusters": 2, "restarts": 2, "steps": 2, "effort": 10}
    design = manifest["map"]["design"]
    design["selection"]["parts"] = {"fit": {"groups": 1, "rows": 4}, "test": {"groups": 5, "rows": 1}}
    del design["sets"]["development"], design["scores"]["development"]
    with gzip.open(shared_data / "epic55/EPIC_train_action_labels.csv.gz", "rt") as file:
        template = next(csv.DictReader(file))
    clips, videos = [], []
    for video in (f"P0{participant}_0{number}" for participant in range(1, 7) for number in (1, 2)):
        write_video(data / f"epic55/videos/train/{video[:3]}/{video}.MP4", [path for path, _ in photos[:2]])
        videos.append({"video": video, "resolution": "224x224", "duration": 2, "fps": 5})
        for scene in range(2):
            times = {"start_timestamp": f"00:00:0{scene}.00", "stop_timestamp": f"00:00:0{scene}.80"}
            names = {"uid": len(clips), "participant_id": video[:3], "video_id": video}
            clips.append(template | names | times | {"narration": photos[scene][1], "noun_class": scene})
    save_sheet(data / "epic55/EPIC_train_action_labels.csv", clips)
    save_sheet(data / "epic55/EPIC_video_info.csv", videos)
    results = replayed(stand_ins.write_study(tmp_path / "study", manifest))
    [view_pair] = results["summary"]["view_pairs"]
    # Only frames from the right second of the right video can tell the two scenes apart.
    assert view_pair["fits"]["procrustes"]["test"]["x_to_y"]["class_hit@1"]["mean"] == 1
    assert view_pair["fits"]["image-noun-probe"]["test"]["x"]["class_hit@1"]["mean"] == 1
