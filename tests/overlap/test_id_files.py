import gzip
import io
import json

import numpy as np
import polars
import pytest

from capsule.analyses.overlap.maths.spelling import lookalikes
from capsule.data.files.ids import read_ids, read_mapping
from capsule.errors import InputError

NUMBERS = [2406949, 25, 25, 9]
MAPPING = {"1": ["10", "11"], "2": ["10"], "3": []}


def written(write, *arguments):
    write(buffer := io.BytesIO(), *arguments)
    return buffer.getvalue()


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "2406949\n25\n25\n9"),
        ("a.txt.gz", gzip.compress(b"\xef\xbb\xbf2406949\r\n25\r\n\r\n25\r\n9\r\n")),
        ("a.txt", "2406949 25 25 9\n"),
        ("a.txt", "2406949, 25, 25, 9\n"),
        ("a.txt", str(NUMBERS)),
        ("a.txt", written(np.savetxt, NUMBERS)),
        ("a.csv", "Photograph\n2406949.0\n25.0\n25.0\n9.0\n"),
        ("a.csv", ",0\n0,2406949\n1,25\n2,25\n3,9\n"),
        ("a.csv", '"","x"\n"1",2406949\n"2",25\n"3",25\n"4",9\n'),
        ("a.csv", "Export\n\ncaption;VG id\na;2406949\nb;25\nc;25\nd;9\n"),
        ("a.csv", "# Exported today\n# By a script\nid\n2406949\n25\n25\n9\n"),
        ("a.json", NUMBERS),
        ("a.json", {"ids": NUMBERS, "version": 1}),
        ("a.json", [{"url": "u", "image_id": number, "paragraph": "p"} for number in NUMBERS]),
        ("a.json", {"images": [{"file_name": "f", "id": number} for number in NUMBERS], "annotations": []}),
        ("a.jsonl", "\n".join(json.dumps({"text": "t", "image_id": number}) for number in NUMBERS)),
        ("a.npy", written(np.save, np.array(NUMBERS, float))),
        ("a.npy", written(np.save, np.array(NUMBERS, "S"))),
        ("a.parquet", written(polars.DataFrame({"text": [*"abcd"], "id": NUMBERS}).write_parquet)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_list_reads_the_same_however_it_was_saved(name, content):
    assert read_ids(as_bytes(content), name) == ["2406949", "25", "25", "9"]


@pytest.mark.parametrize("ids", [["007", "7"], ["NA", "null", "FR"], ["2610.09410", "1.0"], ["12e4", "ab12"]])
def test_other_ids_stay_as_they_are_written(ids):
    assert read_ids("\n".join(ids).encode(), "a.txt") == ids


def test_a_column_is_chosen_by_name_or_number():
    assert read_ids(b"id,Image_ID\n1,7\n2,8\n", "a.csv", ["image_id"]) == ["7", "8"]
    assert read_ids(b"cat,7\ndog,8\n", "a.csv", ["2"]) == ["7", "8"]
    assert read_ids(b'{"train": [1], "val": [2]}', "a.json", ["val"]) == ["2"]
    with pytest.raises(InputError, match=r"no column 'test'\. Its columns are train, val"):
        read_ids(b'{"train": [1], "val": [2]}', "a.json", ["test"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,image_id\n1,7\n2,8\n", "Say which"),
        ("a.csv", "id,text\n1,a\n,b\n", "line 3: the id is missing"),
        ("a.csv", "id\n1\nnan\n", "line 3: the id is missing"),
        ("a.csv", "id\n25\n2.40695E+06\n", "line 3.*not a plain whole number"),
        ("a.csv", "id\n25\n9007199254740992.0\n", "line 3.*not a plain whole number"),
        ("a.csv", 'id\n25\n"2,406,949"\n', "line 3.*not a plain whole number"),
        ("a.txt", "1\n2\n3\n4\n5\nTotal\n", "line 6: 'Total'"),
        ("a.txt", "9 3\n25 4\n", "line 1.*a cell of its own"),
        ("a.csv", "1,cat\n2,dog\n", "Say which"),
        ("a.json", ["a\nb"], "entry 1.*one line"),
        ("a.json", [1, True], "entry 2"),
        ("a.json", [0.25], "entry 1"),
        ("a.json", [], "empty list"),
        ("a.json", [{}], "needs ids"),
        ("a.json", {"ids": []}, "no ids"),
        ("a.json", "[1, 2", "cut short"),
        ("a.npy", written(np.save, np.ones((4, 8))), "--features"),
        ("a.npy", written(np.save, np.array(["a"], object)), "dtype str"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_doubtful_list_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        read_ids(as_bytes(content), name)


def test_exact_takes_a_stray_as_an_id():
    assert read_ids(b"1\n2\n3\n4\n5\n5b\n", "a.txt", exact=True)[-1] == "5b"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", "1,10\n1,11\n2,10\n2,10\n3,\n"),
        ("m.csv", ",vg,coco\n0,1,10.0\n1,1,11.0\n2,2,10.0\n3,3,\n"),
        ("m.csv", "image_id,coco_id,paragraphs\n1,10,1\n1,11,1\n2,10,2\n3,NA,1\n"),
        ("m.csv", 'from,to\n1,"[10, 11]"\n2,[10]\n3,[]\n'),
        ("m.tsv", "source\ttarget\n1\t10;11\n2\t10\n3\tNULL\n"),
        ("m.txt", "1 10\n1 11\n2 10\n3\n"),
        ("m.json", {"1": [10, 11], "2": 10, "3": None}),
        ("m.json", [[1, 10], [1, 11], [2, 10], [3, None]]),
        ("m.json", {"source": [1, 1, 2, 3], "target": [10, 11, 10, None]}),
        (
            "m.json",
            [{"id": k, "flickr_id": 5, "coco_id": v} for k, v in [(1, 10), (1, 11), (2, 10), (3, None)]],
        ),
        ("m.npy", written(np.save, [[1, 10], [1, 11], [2, 10], [3, np.nan]])),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mapping_reads_the_same_however_it_was_saved(name, content):
    assert read_mapping(as_bytes(content), name, MAPPING) == MAPPING


def test_a_key_that_could_title_a_column_is_still_a_source():
    mapping = {"name": ["a"], "cat": ["b"]}
    assert read_mapping(as_bytes(mapping), "m.json", mapping) == mapping


def test_a_mapping_that_runs_backwards_is_refused_until_its_columns_are_named():
    data = b"coco_id,image_id\n10,1\n11,1\n10,2\n,3\n"
    with pytest.raises(InputError, match=r"m\.csv:image_id,coco_id"):
        read_mapping(data, "m.csv", MAPPING)
    assert read_mapping(data, "m.csv", MAPPING, ["image_id", "coco_id"]) == MAPPING


@pytest.mark.parametrize(
    "spelling", ["0042", "42.0", "42.jpg", r"C:\val\42.JPG", "COCO_val2014_000000000042.jpg", "42.jpg#3"]
)
def test_other_spellings_of_an_id_are_noticed(spelling):
    assert lookalikes([spelling, "7", "420", "a42"], ["42", "7"]) == {spelling: "42"}
