"""`capsule align`, `capsule apply` and the estimator, as a user meets them."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from benchmarks.planted import planted
from capsule import Rosetta
from capsule.errors import InputError
from tests.align.conftest import QUICK, results_of, scored
from tests.conftest import ROOT, assert_replays

X, Y, CLASSES = planted(240, clusters=6, distortion=0.1)
SMALL = ["--method", "paper", "--clusters", 6, "--restarts", 3, "--steps", 5]


@pytest.fixture
def align(capsule):
    def call(x, y, *options):
        np.save("x.npy", x)
        np.save("y.npy", y)
        return capsule("align", "x.npy", "y.npy", *SMALL, *options)

    return call


def write_table(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def with_value(array, row, value):
    changed = array.copy()
    changed[row] = value
    return changed


def test_it_prints_every_seed_beside_its_controls(align):
    Path("labels.txt").write_text("".join(f"type {label}\n" for label in CLASSES))
    printed = align(X, Y, "--labels", "labels.txt", "--seed", 4, "--seeds", 2).stdout
    for word in ("seed 4", "seed 5", "ridge", "shuffled", "random", "class oracle", "Verdict: ", "Gate: "):
        assert word in printed


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (with_value(X, 7, 0), [], "row 7 is all zeros"),
        (with_value(X, 7, np.nan), [], "nan is not a finite number"),
        (np.ones_like(X), [], "point almost the same way"),
        (X + 1e5, [], "large offset"),
        (X, ["--clusters", 100], "fewer rows than clusters"),
        (X, ["--batch", 4], "cannot form 6 clusters"),
        (X, ["--holdout", 240], "0 left to fit"),
        (X, ["--holdout", 2], "At least 5 must be scored"),
        (X, ["--holdout", -1], "holdout"),
        (X, ["--unpaired", "--pairs", 3], "List known pairs in a file"),
        (X[:100], [], "--unpaired"),
        (np.ones((240, 8_193), np.float32), [], "at most 8,192"),
    ],
)
def test_bad_input_is_refused_with_its_cause(align, x, options, message):
    finished = align(x, Y, *options)
    assert finished.returncode == 2 and message in finished.stderr
    assert not Path("features").exists()


@pytest.mark.parametrize(
    ("option", "rows", "more", "message"),
    [
        ("--labels", [["a"], ["b"]], [], "2 labels for 240 rows"),
        ("--labels", [["a"], ["b"]] * 120, ["--unpaired"], "second file of labels"),
        ("--pairs", [[0, 1]], [], "the truth pairs rows of one id"),
        ("--pairs", [[0, 999]], ["--unpaired"], "y has no row '999'"),
        ("--pairs", [[0, 1], [0, 2]], ["--unpaired"], "row 0 of x is in two pairs"),
    ],
)
def test_bad_labels_and_pairs_are_refused(align, option, rows, more, message):
    write_table("table.csv", rows)
    finished = align(X, Y, option, "table.csv", *more)
    assert finished.returncode == 2 and message in finished.stderr


def test_sides_of_different_rows_with_ids_labels_and_pairs_then_apply(capsule):
    names = [f"cell-{row}" for row in range(240)]
    write_table("x.csv", [[names[row], *X[row]] for row in range(220)])
    write_table("y.csv", [[names[row], *Y[row]] for row in reversed(range(10, 240))])
    write_table("new.csv", [[names[row], *X[row]] for row in range(220, 240)])
    write_table("labels.csv", [["id", "cell type"], *sorted(zip(names, CLASSES, strict=True))])
    write_table("pairs.csv", [["x", "y"], *([name, name] for name in names[10:30])])
    options = ["--labels", "labels.csv", "--pairs", "pairs.csv", "--out", "record"]
    capsule("align", "x.csv", "y.csv", *SMALL, *options)
    [cell] = results_of("record")["cells"]
    assert cell["fits"]["blind"]["rows"] == {"x": 86, "y": 96, "known": 20} and cell["scored_pairs"] == 38
    assert scored(cell)["class_hit@1"] > 0.9
    assert_replays("record")

    applied = capsule("apply", "record", "new.csv", "--top", 3, "--mapped", "mapped.npy")
    partners = list(csv.DictReader(applied.stdout.splitlines()))
    assert [row["rank"] for row in partners] == ["1", "2", "3"] * 20
    class_of = dict(zip(names, CLASSES, strict=True))
    assert np.mean([class_of[row["id"]] == class_of[row["partner"]] for row in partners]) > 0.9
    assert np.load("mapped.npy").shape == (20, 48)

    capsule(
        "apply", "record", "y.csv", "--side", "y", "--gallery", "new.csv", "--top", 99, "--out", "back.csv"
    )
    back = csv.DictReader(Path("back.csv").read_text().splitlines())
    similarity = {(row["partner"], row["id"]): row["similarity"] for row in back}
    assert all(similarity[row["id"], row["partner"]] == row["similarity"] for row in partners)

    for arguments, message in [
        (["record", "y.csv"], "48 columns, but the map's x side has 32"),
        (["record", "new.csv", "--out", "back.csv"], "already exists"),
        (["record", "new.csv", "--out", "record/partners.csv"], "inside the record"),
        (["record", "new.csv", "--cell", "other"], "It has: x__y"),
        ([".", "new.csv"], "no SHA256SUMS"),
        ([ROOT / "features/demo/reference", "new.csv"], "is a `match` record"),
    ]:
        assert message in capsule("apply", *arguments).stderr
    np.save("record/witnesses/x__y/map.npy", np.zeros((32, 48)))
    assert "does not match" in capsule("apply", "record", "new.csv").stderr


def test_with_no_truth_it_fits_and_scores_only_the_classes(align):
    np.save("x-labels.npy", CLASSES[:130])
    np.save("y-labels.npy", CLASSES[130:])
    labels = ["--labels", "x-labels.npy", "--labels", "y-labels.npy"]
    align(X[:130], Y[130:], "--unpaired", *labels, "--out", "record")
    results = results_of("record")
    assert results["summary"]["verdict"] == "unscored"
    assert [*scored(results["cells"][0])] == ["class_hit@1", "class_hit@5", "class_hit@10"]
    assert_replays("record")


def test_the_estimator_fits_the_map_that_the_command_records(study):
    model = clone(Rosetta(random_state=3, **QUICK)).fit(X[:130], Y[130:])
    record = study(X[:130], Y[130:], paired=False, seeds=[3])["record"]
    assert np.array_equal(model.map_, np.load(record / "witnesses/x__y/map.npy"))
    assert model.transform(X).shape == Y.shape


def test_the_estimator_uses_known_pairs():
    model = Rosetta(**QUICK).fit(X[:140], Y[120:], pairs=[(120 + row, row) for row in range(20)])
    assert model.score(X[:120], Y[:120]) > 0.95


def test_the_estimator_names_what_is_wrong():
    with pytest.raises(NotFittedError):
        Rosetta().transform(X)
    for model, x, pairs, message in [
        (Rosetta(), with_value(X, 3, np.nan), None, "NaN"),
        (Rosetta(), with_value(X, 3, 0), None, "row 3 is all zeros"),
        (Rosetta(method="paper"), X[:10], None, "fewer rows than clusters"),
        (Rosetta(), X[:1], None, "needs 2 of each"),
        (Rosetta(), X, [(0, 240)], "not there"),
        (Rosetta(method="best"), X, None, "method"),
        (Rosetta(random_state=-1), X, None, "random_state"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(x, Y, pairs)


def test_importing_the_package_or_its_command_loads_no_solver():
    code = (
        "import sys, capsule.cli, capsule.study.lock; print({'numba', 'sklearn', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"


def test_the_estimator_minds_the_names_of_columns():
    x, y = (pd.DataFrame(side).add_prefix("c") for side in (X, Y))
    model = Rosetta(random_state=None, **QUICK).set_output(transform="pandas").fit(x, y=y)
    assert model.transform(x).shape == y.shape and 0 <= model.score(x, y) <= 1
    for sides in ((x.iloc[:, ::-1], y), (x, y.iloc[:, ::-1])):
        with pytest.raises(ValueError, match="same order"):
            model.score(*sides)


def test_rows_keep_their_files_numbers_and_seeds_are_averaged(capsule):
    for name, side in (("x.csv", X), ("y.csv", Y)):
        pd.DataFrame(side, index=range(1, len(side) + 1)).add_prefix("V").to_csv(name)
    results = json.loads(capsule("align", "x.csv", "y.csv", *SMALL, "--seeds", 2, "--json").stdout)
    estimate = results["summary"]["view_pairs"][0]["fits"]["blind"]["scored"]["x_to_y"]["foscttm"]
    mean = pytest.approx(np.mean([scored(cell)["foscttm"] for cell in results["cells"]]))
    assert estimate["mean"] == mean and results["foscttm"] == mean  # The second is format 1's key.
    partners = capsule("apply", results["record"], "x.csv").stdout
    assert partners == capsule("apply", results["record"], "x.csv", "--gallery", "y.csv").stdout
    assert partners.splitlines()[1].startswith("1,1,")
