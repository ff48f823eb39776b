"""Files of classes and of known pairs: read rightly, or refused."""

import io
from pathlib import Path

import numpy as np
import pytest

from capsule.errors import InputError
from capsule.study.lock import pin_study
from capsule.study.manifest import parse_manifest

NAMED, FROM_0, FROM_1 = [*"pqrs"], [*"0123"], [*"1234"]


def saved(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.fixture
def columns(tmp_path):
    """Each side's columns in a study of four rows with these ids, given the bytes of its further files."""

    def written(name, data):
        name += ".npy" if data.startswith(b"\x93NUMPY") else ".csv"
        Path(tmp_path, name).write_bytes(data)
        return name

    def read(ids=FROM_0, *, labels=(), pairs=None, paired=True):
        rows = "id,a,b\n" + "".join(f"{name},{row}.5,0.25\n" for row, name in enumerate(ids))
        views = {side: {side: {"features": written(side, rows.encode())}} for side in "xy"}
        settings = {"labels": [written(f"labels{number}", data) for number, data in enumerate(labels)]}
        settings |= {"pairs": written("pairs", pairs)} if pairs else {}
        manifest = {"name": "s", "analysis": "map", "paired": paired, "map": settings, **views}
        return pin_study(parse_manifest(manifest, "The test"), tmp_path).items.columns

    return read


@pytest.mark.parametrize(
    ("data", "ids"),
    [
        (b"id,class\n1,a\n3,a\n2,b\n4,b", FROM_1),
        (b"id,class\n1,a\n2,b\n3,a\n4,b", FROM_0),
        (b"annotation,barcode\nb,s\na,p\nb,q\na,r", NAMED),
        (b"score,class\n.1,a\n.2,b\n.3,a\n.4,b", NAMED),
        (b"annotation\na\nb\na\nb", NAMED),
        (b"a\nb\n\na\nb", NAMED),
    ],
)
def test_classes_reach_their_rows(data, ids, columns):
    found = columns(ids, labels=[data])["x"]
    assert (found["id"], found["class"]) == (ids, [*"abab"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"id,class\n1,a\n3,a\n2,b\n4,b", "are not the rows'"),
        (b"T1, naive\nT2, naive\nT1, old\nT2, old", "Title the one"),
        (b"annotation\na\n\na\nb", "could be a header"),
        (b"0 a\n1 b\n2 a\n3 b", "its own class"),
        (saved(np.array(["a", 1, "a", 1], dtype=object)), "dtype=str"),
        (saved(np.array([b"\xe9"] * 4)), "dtype=str"),
    ],
)
def test_doubtful_classes_are_refused(data, cause, columns):
    with pytest.raises(InputError, match=cause):
        columns(labels=[data])


def test_a_class_is_the_same_as_an_integer_and_as_a_float(columns):
    files = saved(np.array([2, 2, 5, 5])), saved(np.array([5.0, 2.0, 5.0, 2.0]))
    assert columns(labels=files, paired=False)["y"]["class"] == [*"5252"]


@pytest.mark.parametrize(
    "data", [b"0,2\n3,1", b"0 2\n3 1", b"y,x\n2,0\n1,3", saved(np.array([[0, 2], [3, 1]]))]
)
def test_known_pairs_in_each_spelling(data, columns):
    found = columns(pairs=data, paired=False)
    assert (found["x"]["pair"], found["y"]["pair"]) == ([0, None, None, 1], [None, 1, 0, None])


def test_one_column_is_no_pairing_where_none_is_known(columns):
    with pytest.raises(InputError, match="two columns"):
        columns(pairs=b"1\n2", paired=False)
