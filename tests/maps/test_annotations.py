"""Files of classes and of known pairs: read rightly, or refused."""

import io

import numpy as np
import pytest

from capsule.analyses.align.annotations import _class_of, _classes, _pair_numbers
from capsule.errors import InputError

NAMED, FROM_0, FROM_1 = [*"pqrs"], [*"0123"], [*"1234"]


def saved(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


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
def test_classes_reach_their_rows(data, ids):
    classes, _ = _class_of("labels.csv", data, ids)
    assert [classes[name] for name in ids] == [*"abab"]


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
def test_doubtful_classes_are_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        _class_of("labels.csv", data, FROM_0)


def test_a_class_is_the_same_as_an_integer_and_as_a_float():
    files = [("x.npy", saved(np.array([2, 2, 5, 5]))), ("y.npy", saved(np.array([5.0, 2.0, 5.0, 2.0])))]
    assert [*_classes(files, {"x": FROM_0, "y": FROM_0}, paired=False)["y"].values()] == [*"5252"]


@pytest.mark.parametrize(
    "data", [b"0,2\n3,1", b"0 2\n3 1", b"y,x\n2,0\n1,3", saved(np.array([[0, 2], [3, 1]]))]
)
def test_known_pairs_in_each_spelling(data):
    numbers = _pair_numbers("pairs.txt", data, {"x": FROM_0, "y": FROM_0}, paired=False)
    assert numbers == {"x": {"0": 0, "3": 1}, "y": {"2": 0, "1": 1}}


def test_one_column_is_no_pairing_where_none_is_known():
    with pytest.raises(InputError, match="two columns"):
        _pair_numbers("pairs.txt", b"1\n2", {"x": FROM_0, "y": FROM_0}, paired=False)
