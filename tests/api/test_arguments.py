"""What a user of scikit-learn or POT would pass, rightly or wrongly."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import sparse

from capsule import CapsuleError, Rosetta, align, match, overlap, retrieval_metrics, run_study
from tests.api import conftest
from tests.api.conftest import CLASSES, SOLVER, X, Y
from tests.conftest import assert_replays

small = conftest.align
# Whole numbers, which every one of these types holds exactly.
WHOLE = np.round(X * 20).clip(-128, 127).astype(np.float64)
WHOLE[0] = [-128, *[0] * 31]
CONTAINERS = {
    "lists": np.ndarray.tolist,
    "pandas": lambda rows: pd.DataFrame(rows, index=range(len(rows), 0, -1)).add_prefix("c"),
    "nullable pandas": lambda rows: pd.DataFrame(rows).astype("Int64"),
    "polars": pl.DataFrame,
    "tensor": torch.tensor,
    "tensor with a gradient": lambda rows: torch.tensor(rows, requires_grad=True),
    "bfloat16": lambda rows: torch.tensor(rows).bfloat16(),
    "int8": lambda rows: rows.astype(np.int8),
    "float16": lambda rows: rows.astype(np.float16),
    "column-major": np.asfortranarray,
    "big-endian": lambda rows: rows.astype(">f8"),
}


def refused(message):
    return pytest.raises(CapsuleError, match=re.escape(message))


def changed(array, place, value):
    copy = array.copy()
    copy[place] = value
    return copy


@pytest.fixture(scope="module")
def expected():
    return match(WHOLE[:6], Y[:6]), small(WHOLE, Y)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_gives_the_same_answer(kind, expected):
    held, (matched, mapped) = CONTAINERS[kind], expected
    assert match(held(WHOLE[:6]), Y[:6]).cell()["best_cost"] == pytest.approx(matched.cell()["best_cost"])
    assert small(held(WHOLE), Y).map().matrix == pytest.approx(mapped.map().matrix, abs=1e-6)
    assert mapped.map().transform(held(WHOLE)) == pytest.approx(mapped.map().transform(WHOLE))
    assert (mapped.apply(held(WHOLE)).rows == mapped.apply(WHOLE).rows).all()
    assert retrieval_metrics(held(WHOLE), X) == retrieval_metrics(WHOLE, X)
    models = [Rosetta(**SOLVER).fit(rows, Y) for rows in (held(WHOLE), WHOLE)]
    assert models[0].map_ == pytest.approx(models[1].map_, abs=1e-6)


def test_arrays_files_and_the_command_give_the_same_results(capsule):
    pairs = [(3, 3), (7, 7)]
    for name, array in {"x": X, "y": Y, "x6": X[:6], "y6": Y[:6], "c": CLASSES, "p": pairs}.items():
        np.save(name, array)
    np.savez("both", x=X, y=Y)

    def command(line):
        out = line.split()[0]
        assert capsule(*line.split(), "--out", out).returncode == 0
        return json.loads(Path(out, "results.json").read_text())

    matched = match(X[:6], Y[:6]).results
    assert matched == match("x6.npy", Path("y6.npy")).results == command("match x6.npy y6.npy")
    shared = overlap(features=(X, X[:6])).results
    assert shared == overlap(features=("x.npy", "x6.npy")).results
    assert shared == command("overlap --features x.npy x6.npy")
    settings = {"method": "paper", "clusters": 4, "restarts": 2, "steps": 2}
    mapped = align(X, Y, labels=CLASSES, pairs=pairs, **settings).results
    assert mapped == align("both.npz:x", Y, labels=Path("c.npy"), pairs="p.npy", **settings).results
    options = " ".join(f"--{key} {value}" for key, value in settings.items())
    assert mapped == command(f"align x.npy y.npy --labels c.npy --pairs p.npy {options}")


def test_the_callers_arrays_are_left_as_they_were():
    x, y = X.copy(), Y.copy()
    small(x, y).map().transform(x)
    retrieval_metrics(x, x)
    assert (x == X).all() and (y == Y).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (sparse.csr_matrix(X), "X.toarray()"),
        (sparse.coo_array(X), "X.toarray()"),
        (np.ma.masked_greater(X, 2), "X has masked entries"),
        (pd.DataFrame(X).assign(name="a"), "X must be a dense matrix of real numbers"),
        (X.astype(complex), "complex128"),
        (X[0], "shape (32,)"),
        (X[:0], "shape (0, 32)"),
        (X.reshape(120, 4, 8), "shape (120, 4, 8)"),
        ([[1, 2], [3]], "X must be a dense matrix"),
        (None, "NoneType"),
    ],
)
def test_what_is_no_matrix_is_refused_by_name(rows, message, aligned):
    for call in (match, small, retrieval_metrics, lambda x, _: aligned.map().transform(x)):
        with refused(message):
            call(rows, Y)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_located(value, aligned):
    rows = changed(X, (3, 1), value)
    for call in (match, small):
        with refused("X, row 4, column 2 (counting from 1)"):
            call(rows, Y)
    for call in (lambda: retrieval_metrics(rows, X), lambda: aligned.map().transform(rows)):
        with refused("X: row 3 holds NaN or an infinity"):
            call()


@pytest.mark.parametrize("call", [match, small])
def test_sides_of_unequal_length_are_a_value_error_that_names_the_arguments(call):
    with pytest.raises(ValueError, match=r"X has 100 rows and Y has 120.*paired = false"):
        call(X[:100], Y)


@pytest.mark.parametrize(
    "labels",
    [
        CLASSES.tolist(),
        CLASSES * 10 + 3,
        CLASSES.astype(np.float32),
        [["T cell", "a,b", "None", "猫"][label] for label in CLASSES],
        pd.Series(CLASSES, dtype="category"),
        pl.Series(CLASSES),
        torch.tensor(CLASSES),
    ],
)
def test_classes_in_any_spelling_score_alike(labels, aligned):
    assert small(X, Y, labels=labels).results == aligned.results
    assert retrieval_metrics(X, Y[:, :32], labels) == retrieval_metrics(X, Y[:, :32], CLASSES)


def test_a_class_is_the_same_as_an_integer_and_as_a_float():
    result = small(X, Y, paired=False, labels=CLASSES, y_labels=CLASSES.astype(float))
    assert result.scores["class_hit@10"].min() > 0


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (CLASSES[:50], "labels has 50 labels for 120 rows"),
        (np.r_[9, CLASSES], "labels has 121 labels for 120 rows"),  # In a file, 9 would be a header.
        (CLASSES[:, None], "the shape (120, 1)"),
        ([None, *CLASSES[1:]], "no class for the rows 0."),
        (changed(CLASSES.astype(float), 5, np.nan), "no class for the rows 5."),
        (pd.Series(CLASSES, dtype="Int64").shift(2), "no class for the rows 0, 1."),
    ],
)
def test_labels_of_the_wrong_length_or_with_gaps_are_refused(labels, message):
    for call in (small, retrieval_metrics):
        with refused(message):
            call(X, X, labels=labels)


def test_numpys_numbers_are_options_like_any_other():
    options = {"seed": 2, "seeds": 2, "holdout": 20, "pairs": 3, "clusters": 4}
    search = {"trials": 2, "restarts": 1, "clusters": [3, 4]}
    plain = small(X, Y, method="search", search=search, **options)
    typed = {key: np.int32(value) for key, value in options.items()}
    found = small(X, Y, method="search", search=search | {"clusters": np.array([3, 4])}, **typed)
    assert (found.manifest, found.results) == (plain.manifest, plain.results)
    assert found.apply(X, top=np.int64(2)).rows.shape == (120, 2)
    matched = match(X[:6], Y[:6], seed=np.uint8(3), effort=np.float32(0.5), zscore=np.True_)
    assert matched.manifest == match(X[:6], Y[:6], seed=3, effort=0.5, zscore=True).manifest
    assert_replays(found.path, run_study("original-trial", threads=np.int64(1)).path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clustres": 3}, "the nearest is 'clusters'"),
        ({"search": {"trails": 3}}, "the nearest is 'trials'"),
        ({"method": "Paper"}, "the nearest is 'paper'"),
        ({"random_state": 0}, "takes seed"),
        ({"seed": None}, "seed must be an integer, 0 or more, not None"),
        ({"seeds": [0, 1]}, "seeds must be an integer, 1 or more"),
        ({"seeds": 0}, "seeds must be an integer, 1 or more"),
        ({"holdout": 0.2}, "holdout must be an integer"),
        ({"pairs": 0.1}, "pairs must be an integer"),
        ({"pairs": [3, 3]}, "a list of (row of X, row of Y)"),
        ({"pairs": [(0, 0), (1,)]}, "a list of (row of X, row of Y)"),
        ({"pairs": [(0, 120)], "paired": False}, "y has no row '120'"),
        ({"y_labels": CLASSES}, "y_labels needs labels"),
        ({"device": "gpu"}, "'auto', 'cpu' or 'cuda'"),
    ],
)
def test_a_bad_option_of_align_is_named_and_leaves_nothing(options, message):
    with refused(message):
        small(X, Y, **options, out="record")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: match(X, Y, seed=-1), "seed must be an integer"),
        (lambda: match(X, Y, metric="sqeuclidean"), "the nearest is 'euclidean'"),
        (lambda: match(X, Y, distances=True), "distances form a square"),
        (lambda: match(X, Y, distances=True, metric="cosine"), "distances already"),
        (lambda: match("absent.npy", Y), "absent.npy: No such file"),
        (lambda: overlap(), "two or more lists of ids"),
        (lambda: overlap(["a", "b"], "split.txt"), "sources must be the path"),
        (lambda: overlap(features=X), "features must be a pair"),
        (lambda: overlap(folders="ab"), "folders must be a pair"),
        (lambda: overlap(features=(X, Y)), "one encoder"),
        (lambda: run_study("absent"), "There is no study 'absent'"),
        (lambda: run_study("original-trial", threads=0), "threads must be an integer, 1 or more"),
    ],
)
def test_a_bad_option_elsewhere_is_named(call, message):
    with refused(message):
        call()


def test_a_tilde_is_the_home_folder_everywhere(home):
    for name, array in {"x": X, "y": Y, "c": CLASSES, "p": [(3, 3)]}.items():
        np.save(home / name, array)
    result = small("~/x.npy", Path("~/y.npy"), labels="~/c.npy", pairs="~/p.npy", out="~/record")
    assert result.path == home / "record" and result.apply("~/x.npy", gallery="~/y.npy").ids[0] == "0"
    assert result.save("~/copy").report("~/page.html") == home / "page.html"
    assert not list(Path().iterdir())
    assert not any(str(home) in file.read_text() for file in result.path.glob("*.json"))
