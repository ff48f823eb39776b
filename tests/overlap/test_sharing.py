import tracemalloc

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from capsule.analyses.overlap.maths import duplicates
from capsule.analyses.overlap.maths.duplicates import copies, near_duplicates
from capsule.analyses.overlap.maths.join import Join


def tally(rows, sources):
    return {"rows": rows, "sources": sources}


def test_a_many_to_many_join_never_takes_a_source_for_a_target():
    mapping = {"1": ["10", "20"], "2": ["10"], "3": [], "5": ["99"], "6": ["6"]}
    splits = {"train": ["3", "10", "10", "6"], "val": ["20", "4", "5"]}
    join = Join(["2", "1", "1", "3", "4", "4", "5", "6"], splits, mapping)
    assert join.excluded == {"train": ["2", "1", "6"], "val": ["1"]}
    assert join.exposed == {"train": ["10", "6"], "val": ["20"]}
    assert join.unmatched == ["3", "4", "5"]
    assert join.counts() == {
        "all": tally(8, 6),
        "splits": {
            "train": {"all": tally(4, 3), "matched": tally(4, 3), "exposed": tally(3, 2)},
            "val": {"all": tally(3, 3), "matched": tally(2, 1), "exposed": tally(1, 1)},
        },
        "matched": tally(4, 3),
        "unmatched": tally(4, 3),
        "unlisted": tally(2, 1),
        "unmapped": tally(1, 1),
        "coincidences": tally(4, 3),
    }


def test_only_the_lack_of_a_mapping_joins_directly():
    assert Join(["1", "2"], {"val": ["2"]}).excluded == {"val": ["2"]}
    assert Join(["1", "2"], {"val": ["2"]}, {}).excluded == {"val": []}


def test_a_copy_is_paired_with_the_first_file_of_its_content():
    assert copies({"a": "1", "b": "2", "c": "1"}, {"d": "3", "e": "1", "f": "1"}) == {"a": "e", "c": "e"}


@pytest.mark.parametrize("sizes", [(150, 70), (70, 150), (1, 200)])
@pytest.mark.parametrize("threshold", [0, 0.8, 0.9999])
def test_blocks_find_what_the_whole_matrix_shows(monkeypatch, sizes, threshold):
    monkeypatch.setattr(duplicates, "BLOCK", 32)
    x, y = (np.random.default_rng(size).normal(size=(size, 8)) for size in sizes)
    y[-1] = x[0]
    cosines = cosine_similarity(x, y)
    for found, matrix in zip(
        near_duplicates(x * 1e200, y * 1e-200, threshold), (cosines, cosines.T), strict=True
    ):
        rows = np.flatnonzero(matrix.max(axis=1) >= threshold)
        assert len(rows) and found.rows.tolist() == rows.tolist()
        assert found.nearest.tolist() == matrix[rows].argmax(axis=1).tolist()
        np.testing.assert_allclose(found.cosines, matrix[rows].max(axis=1), atol=1e-12)


def test_the_threshold_is_applied_in_float64():
    cosines = 0.95 + np.array([-1e-10, 1e-10])
    x = np.column_stack([cosines, np.sqrt(1 - cosines**2)])
    assert near_duplicates(x, np.array([[1.0, 0]]), 0.95)[0].rows.tolist() == [1]


def test_memory_and_output_stay_small_when_everything_is_a_duplicate():
    x, y = np.ones((12_000, 4), np.float32), np.ones((8_000, 4), np.float32)
    tracemalloc.start()
    of_x, of_y = near_duplicates(x, y, 0.95)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(of_x.rows), len(of_y.rows)) == (len(x), len(y))
    assert peak < len(x) * len(y)  # A quarter of the whole matrix in float32.
