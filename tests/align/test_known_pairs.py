"""The pairs-only map, and the curve over counts of known pairs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.planted import planted
from capsule import CapsuleError, align, compare, load, rerun
from capsule.analyses.align import known_pairs
from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.manifest import MapSettings
from capsule.strict import validated
from tests.align.conftest import QUICK, scored
from tests.conftest import ROOT, assert_replays
from tests.report.records import DESIGN, across, made, plots, table, words

X, Y, _ = planted(200, clusters=6, distortion=0.1)
SMALL = QUICK | {"method": "paper", "nulls": 4}
OPTIONS = ["--method", "paper", "--clusters", 4, "--restarts", 1, "--steps", 2]


def text(result):
    return " ".join(str(result).split())


def test_the_pairs_only_map_is_procrustes_on_pairs_that_the_unpaired_rows_centre(tmp_path):
    rows = np.arange(0, 60, 6)
    result = align(X, Y, pairs=np.column_stack([rows, rows]), **SMALL)
    alone, blind, cell = result.map(fit="pairs-only"), result.map(), result.results["cells"][0]
    assert np.array_equal(alone.x_mean, blind.x_mean) and np.array_equal(alone.y_mean, blind.y_mean)
    x = blind._replace(matrix=np.eye(X.shape[1])).transform(X[rows])
    left, _, right = np.linalg.svd(x.T @ blind.transform_y(Y[rows]))
    assert alone.matrix == pytest.approx(left[:, :10] @ right[:10], abs=1e-6)
    sentence = f"the 10 known pairs alone has a FOSCTTM of {scored(cell, 'pairs-only')['foscttm']:.4f}"
    page = result.report(tmp_path / "page.html").read_text()
    assert sentence in text(result) and sentence in words(page)
    assert "pairs-only" in [row[0] for row in table(page, "fits")] and 'id="curve"' not in page
    assert_replays(result.path)


def test_there_is_none_without_known_pairs_and_one_without_a_truth():
    assert "pairs-only" not in str(align(X, Y, **SMALL))
    result = align(X, Y[:150], paired=False, pairs=[(0, 0), (1, 1)], **SMALL)
    assert np.linalg.matrix_rank(result.map(fit="pairs-only").matrix, 1e-6) == 2
    assert_replays(result.path)


@pytest.mark.parametrize(
    ("blind", "expected"),
    [
        ([0.1], "The blind fit is better: it has 0.1000"),
        ([0.1, 0.1], "is better in every seed"),
        ([0.1, 0.3], "is better in 1 of 2 seeds"),
        ([0.2, 0.3], "is no better"),
    ],
)
def test_the_verdict_says_whether_the_fit_adds_to_its_pairs(blind, expected):
    def fit(value):
        return {"rows": {"known": 3}, "scores": {"scored": {"x_to_y": {"foscttm": value, "recall@1": 0}}}}

    cells = [{"fits": {"blind": fit(value), "pairs-only": fit(0.2)}} for value in blind]
    assert expected in known_pairs.compared(MapSettings(pairs=3).expanded(paired=True), cells)[0]


def test_a_record_of_format_1_is_read_and_rerun_without_it():
    record = ROOT / "tests/released/format-1/records/map-pairs"
    again = rerun(record)
    assert again.confirmed and not again.comparison.settings
    assert "pairs-only" not in str(load(record)) + str(again.result)
    assert rerun(again.result).exact


def test_a_curve_has_one_split_and_nested_pairs(monkeypatch):
    largest, given, paper = align(X, Y, pairs=20, **SMALL), [], aligners()["paper"]

    def spy(problem, settings):
        given.append(problem)
        return paper.align(problem, settings)

    monkeypatch.setitem(aligners(), "paper", replace(paper, align=spy))
    result = align(X, Y, pairs=[5, 20, 0], **SMALL)
    assert [len(problem.known_x) for problem in given] == [20, 5, 0]
    for problem in given:
        assert np.array_equal(problem.x, given[0].x) and np.array_equal(problem.y, given[0].y)
        assert np.array_equal(problem.known_x, given[0].known_x[: len(problem.known_x)])
        assert np.array_equal(problem.known_y, given[0].known_y[: len(problem.known_x)])
    assert np.linalg.matrix_rank(result.map(fit="pairs-only-5").matrix, 1e-6) == 5

    [cell] = json.loads(json.dumps(result.results["cells"]))
    fewer = {name: cell["fits"].pop(name)["rows"]["known"] for name in ("blind-0", "blind-5", "pairs-only-5")}
    assert [*fewer.values()] == [0, 5, 5] and [cell] == largest.results["cells"]
    assert result.verdict == largest.verdict == "both work" and result.grade == largest.grade
    assert_replays(result.path)


def test_the_verdict_of_a_curve_names_its_pairs(tmp_path):
    result = load(made(tmp_path / "study", "map", 400, noise=0.05, map=SMALL | {"pairs": [0, 30]}))
    page = result.report(tmp_path / "page.html").read_text()
    for said in (text(result), words(page)):
        assert "aligned from 30 known pairs" in said and "without pairs" not in said
    assert [row[-1] for row in table(page, "given")[:5]] == ["known pairs", "30", "30", "0", "-"]
    assert_replays(result.path)


def test_a_curve_is_printed_plotted_and_rerun(study):
    result = load(study(X, Y, seeds=[0, 1], pairs=[0, 5, 20], baselines=["paper"], **SMALL)["record"])
    means = result.results["summary"]["view_pairs"][0]["fits"]
    expected = [
        [count, *(f"{means[fit]['scored']['x_to_y']['foscttm']['mean']:.4f}" if fit else "-" for fit in fits)]
        for count, *fits in [
            ("0", "blind-0", ""),
            ("5", "blind-5", "pairs-only-5"),
            ("20", "blind", "pairs-only"),
        ]
    ]
    assert [line.split()[:3] for line in str(result).splitlines()[-3:]] == expected
    page = result.report("page.html").read_text()
    assert [row[:3] for row in table(page, "curve")[1:]] == expected
    assert "The verdict is about the fit with 20." in words(page) and "without pairs" not in words(page)
    drawn = [plot for plot in plots(page) if plot.find(".//*[@id='pairs-only']") is not None]
    assert len(drawn) == 2 and across(drawn[0], "pairs-only") == across(drawn[0], "blind")[1:]
    again = rerun(result)
    assert again.exact and "blind-5 FOSCTTM" in compare(result, again.result).figures
    assert_replays(result.path, again.result.path)


def test_several_views_share_one_table(tmp_path):
    views = {name: {"features": f"{name}.npy"} for name in ("x", "unrelated")}
    result = load(made(tmp_path / "study", "map", 80, x=views, map=SMALL | {"pairs": [2, 9]}))
    rows = table(result.report(tmp_path / "page.html").read_text(), "curve")[1:]
    assert [row[1] for row in rows] == ["2", "9", "2", "9"] and rows[0][0] != rows[2][0]
    assert_replays(result.path)


@pytest.fixture
def files(capsule):
    np.save("x", X)
    np.save("y", Y)


def test_the_commands_take_a_curve(capsule, files):
    done = capsule("align", "x.npy", "y.npy", "--pairs", "0,8", *OPTIONS, "--out", "record", "--json")
    printed = json.loads(done.stdout)
    assert printed["rows"]["known"] == 8 and printed["foscttm"] == scored(printed)["foscttm"]
    assert printed["scores"].keys() >= {"blind", "blind-0", "pairs-only"}
    for fit, options in (("blind", []), ("pairs-only", ["--fit", "pairs-only"])):
        assert capsule("apply", "record", "x.npy", "--mapped", f"{fit}.npy", *options).returncode == 0
        assert np.array_equal(np.load(f"{fit}.npy"), load("record").map(fit=fit).transform(X))
    assert_replays(Path("record").absolute())


@pytest.mark.parametrize("name", ["mine, checked.csv", "0,10"])
def test_a_file_may_have_a_comma_in_its_name(name, capsule, files):
    Path(name).write_text("1,1\n2,2\n3,3\n")
    done = capsule("align", "x.npy", "y.npy", "--pairs", name, *OPTIONS, "--json")
    assert json.loads(done.stdout)["rows"]["known"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["0,-10"], "0,-10 is neither"),
        (["0,,10"], "0,,10 is neither"),
        (["5,5"], "has a count twice"),
        (["0,500"], "Of 200 true pairs"),
        ([",".join(map(str, range(21)))], "1 to 20 counts"),
        (["0,5", "--unpaired"], "List known pairs in a file"),
    ],
)
def test_counts_that_cannot_be_used_are_refused(options, message, capsule, files):
    done = capsule("align", "x.npy", "y.npy", "--pairs", *options)
    assert done.returncode == 2 and message in " ".join(done.stderr.split())


def design_with(**fit):
    return {"design": DESIGN | {"fits": DESIGN["fits"] | {"more": {"x": "fit", "y": "fit"} | fit}}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pairs": []}, "1 to 20 counts"),
        ({"pairs": [1, True]}, "each a whole number"),
        ({"pairs": [4, 4]}, "given twice"),
        ({"pairs": 3, "pairs_only": False}, "pairs_only"),
        ({"baselines": ["pairs-only"]}, "whenever there are known pairs"),
        (design_with(kind="pairs-only"), "A design has no known pairs"),
        (design_with(kind="blind", known=0), "A design has no known pairs"),
        (design_with(kind="identity", if_same_width=True), "A design makes every fit"),
    ],
)
def test_settings_that_cannot_be_used_are_refused(settings, message):
    with pytest.raises(CapsuleError, match=message):
        validated(MapSettings, settings, "The test")
