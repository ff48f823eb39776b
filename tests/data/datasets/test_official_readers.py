import gzip
import json

import pytest

from capsule.data.datasets.coco import Image, read_categories, read_images
from capsule.data.datasets.paragraphs import read_coco_ids, read_paragraphs
from capsule.errors import InputError
from tests import official

IMAGES = [{"id": number, "file_name": f"{number}.jpg"} for number in (7, 3, 5)]
CATEGORIES = [{"id": 18, "name": "dog"}, {"id": 17, "name": "cat"}]


def encoded(content):
    return json.dumps(content).encode()


def instances(*objects):
    keys = ("image_id", "category_id", "area")
    annotations = [dict(zip(keys, values, strict=True), segmentation=[[1.5, 2]]) for values in objects]
    return encoded({"images": IMAGES, "annotations": annotations, "categories": CATEGORIES})


@pytest.mark.parametrize("saved", [bytes, gzip.compress, b"\xef\xbb\xbf".__add__])
def test_captions_keep_the_files_order(saved):
    captions = [{"image_id": image, "caption": text} for image, text in [(3, " b\n"), (7, "c"), (3, "a")]]
    assert read_images(saved(encoded({"images": IMAGES, "annotations": captions})), "c.json") == [
        Image(7, "7.jpg", ["c"]),
        Image(3, "3.jpg", ["b", "a"]),
        Image(5, "5.jpg", []),
    ]


def test_the_category_has_the_largest_total_area_and_ties_go_to_the_lower_id():
    data = instances((7, 17, 5), (7, 18, 3.0), (7, 18, 3.0), (3, 18, 2), (3, 17, 2))
    assert read_categories(data, "i.json") == {7: "dog", 3: "cat"}
    assert [image.captions for image in read_images(data, "i.json")] == [[], [], []]


def test_image_data_may_spell_its_key_either_way():
    data = encoded([{"image_id": 1, "coco_id": None}, {"id": 2, "coco_id": 9}])
    assert read_coco_ids(data, "image_data.json") == {1: None, 2: 9}


@pytest.mark.parametrize(
    ("reader", "data", "message"),
    [
        (read_images, encoded({"images": IMAGES})[:-9], "cut short"),
        (read_images, b"PK\x03\x04...", "Unzip"),
        (read_images, b"<html>", "web page"),
        (read_images, encoded([]), "COCO annotation file"),
        (read_images, encoded({"images": []}), "no images"),
        (read_images, encoded({"images": IMAGES * 2}), "7 twice"),
        (
            read_images,
            encoded({"images": IMAGES, "annotations": [{"image_id": 1, "caption": ""}]}),
            "image 1",
        ),
        (read_categories, encoded({"annotations": [{"image_id": 1, "caption": "a"}]}), "category_id"),
        (read_categories, instances((7, 1, 5)), "category 1"),
        (read_paragraphs, encoded([{"image_id": 1}]), "`paragraph`"),
        (read_paragraphs, encoded([]), "no paragraphs"),
        (read_coco_ids, encoded([{"image_id": 1}]), "coco_id"),
        (read_coco_ids, encoded([{"coco_id": 1}]), "entry 1"),
        (read_coco_ids, encoded([{"id": 1, "coco_id": 1}, {"id": 1, "coco_id": 2}]), "two different"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(reader, data, message):
    with pytest.raises(InputError, match=f"the.json.*{message}"):
        reader(data, "the.json")


def test_the_real_metadata_reads_at_full_size(shared_data, tmp_path):
    official.write_all(tmp_path, shared_data)
    read = {path.stem: (path.read_bytes(), path.name) for path in tmp_path.rglob("*.json")}
    assert len(read_images(*read["captions_train2014"])) == 82_783
    assert len(read_images(*read["captions_val2014"])) == 40_504
    assert len(read_paragraphs(*read["paragraphs_v1"])) == 19_561
    assert len(read_coco_ids(*read["image_data"])) == 19_551
