import re
from collections import defaultdict

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

import capsule as api
from benchmarks.planted import planted
from capsule.analyses.align.report import plane
from capsule.record.reading import Record
from capsule.report import page
from capsule.report.content import UNCHECKED, shortened
from tests.replay.forging import copy_record, reseal
from tests.report.records import HOSTILE, QUICK, plots, words

PANELS = [f"{stage}-{sides}" for stage in ("before", "after") for sides in ("xy", "x", "y")]


def figures(html):
    return [plot for plot in plots(html) if plot.find(".//*[@id='after-xy']") is not None]


def dots(figure, panel):
    """The places of each colour, in a square of side 1."""
    found = defaultdict(list)
    for path in figure.findall(f".//*[@id='{panel}']/*"):
        found[path.get("stroke")] += re.findall(r"M(\d+) (\d+)", path.get("d"))
    return {colour: np.array(places, float) / 999 for colour, places in found.items()}


def count(figure, panel):
    return sum(map(len, dots(figure, panel).values()))


def texts(figure):
    return [text.text for text in figure.findall(".//{*}text")]


def farthest_colour(figure, stage):
    """How far a colour's centre in x lies from that in y, at most."""
    x, y = (dots(figure, f"{stage}-{side}") for side in "xy")
    return max(np.linalg.norm(x[colour].mean(axis=0) - y[colour].mean(axis=0)) for colour in x)


def test_the_plane_is_that_of_the_principal_components():
    x, y, _ = planted(300, widths=(40, 40), decay=0.5)
    x, y = (rows - rows.mean(axis=0, dtype=float) for rows in (x, 0.2 * y))
    found, components = plane.plane({"x": x, "y": y}), PCA(2).fit(np.vstack([x, y]))
    own = [components.transform(rows) for rows in (x, y)]
    expected = pdist(np.vstack([places / np.linalg.norm(places) for places in own]))
    distances = pdist(np.vstack([*found.places.values()]))
    assert distances / distances.max() == pytest.approx(expected / expected.max(), abs=1e-4)
    assert found.kept["y"] == pytest.approx((own[1] ** 2).sum() / (y**2).sum(), abs=1e-4)


@pytest.mark.parametrize("rows", [np.ones((1, 3)), np.zeros((5, 3)), np.arange(4.0)[:, None], np.eye(2)])
def test_rows_that_span_no_plane_stay_in_the_panel(rows):
    places = plane.plane({"x": rows}).places["x"]
    assert places.shape == (len(rows), 2) and np.abs(places - 0.5).max() <= 0.5 + 1e-9


@pytest.mark.parametrize("classes", [True, False], ids=["classes", "partners"])
def test_colours_meet_under_the_right_map_and_not_under_a_wrong_one(classes, tmp_path):
    x, y, labels = planted(300, clusters=4, widths=(24, 24), distortion=0.05)
    result = api.align(x, y, labels=labels if classes else None, pairs=40, nulls=2, **QUICK)
    [right] = figures(html := page(result.record))
    assert farthest_colour(right, "after") < 0.1 < 0.3 < farthest_colour(right, "before")
    assert [count(right, panel) for panel in PANELS] == [600, 300, 300] * 2
    assert ("coloured sectors" in words(html)) != classes

    copy = copy_record(result.path, tmp_path / "wrong")
    [file] = copy.glob("witnesses/*/map.npy")
    np.save(file, -np.load(file))
    reseal(copy)
    assert farthest_colour(*figures(page(Record(copy))), "after") > 0.3


def test_sides_of_different_widths_are_not_drawn_together_before_the_map():
    x, y, _ = planted(90)
    html = page(api.align(x, y[:70], paired=False, **QUICK).record)
    [figure] = figures(html)
    assert [count(figure, panel) for panel in PANELS] == [0, 90, 70, 160, 90, 70]
    assert "No common plane:" in texts(figure) and "places cannot be compared" in words(html)


def test_many_rows_and_classes_are_bounded_and_the_page_says_so():
    x, y, numbers = planted(20_000, clusters=40)
    x_labels = np.char.add("kind ", numbers.astype(str))
    y_labels = np.where(numbers < 8, "merged", x_labels)[:12_000]
    x_labels[np.flatnonzero(numbers == 0)[0]] = "merged"  # Too rare to be drawn, but x has it.
    x_labels[numbers > 32] = "new"
    options = {"labels": x_labels, "y_labels": y_labels, "paired": False, "batch": 200}
    html = page(api.align(x, y[:12_000], **options, **QUICK).record)
    [figure] = figures(html)
    assert len(html) < 300_000 and count(figure, "after-xy") == 3_000
    assert {"merged", "new (x only)", f"{len({*x_labels, *y_labels}) - 12} more"} <= {*texts(figure)}
    assert next(iter(dots(figure, "after-x"))) == plane.GREY
    assert "a random 1,500 of the 20,000 of x" in words(html) and "the 12 largest classes" in words(html)


def test_class_names_stay_text():
    x, y, numbers = planted(120, clusters=6)
    names = [*HOSTILE, "_hidden"]
    result = api.align(x, y, labels=[names[number] for number in numbers], nulls=2, **QUICK)
    [figure] = figures(page(result.record))
    assert {shortened(name, 56) for name in names} <= {*texts(figure)}
    assert not figure.findall(".//{*}script") and not figure.findall(".//{*}img")


@pytest.mark.parametrize(
    ("kind", "rows"), [("seeds", [100]), ("unpaired map", [40]), ("labelled", [40]), ("crossed", [30, 30])]
)
def test_every_kind_of_map_has_a_plane_with_its_cautions(kind, rows, page_of):
    assert [count(figure, "after-x") for figure in figures(page_of(kind))] == rows
    text = words(page_of(kind))
    assert "no evidence of a right map" in text and f"The places are worked out {UNCHECKED}" in text
