"""The page says no more than the record bears, and says which numbers are its own."""

import re
from statistics import fmean

import numpy as np
import pytest

from capsule.analyses.align import report
from capsule.record.reading import Record
from capsule.report import page
from tests.align.conftest import scored
from tests.report.records import across, cards, edited, plots, reference, table, with_thumbnails, words


def test_several_view_pairs_are_told_by_outcome_and_by_name(record_of):
    record = Record(record_of("decided").location)
    summary = record.results["summary"]
    [pair], outcomes = summary["view_pairs"], {"both work": "beats", "only paired works": "partial"}
    record.manifest.update(x=dict.fromkeys("abcdefg"), y=dict.fromkeys("cd"))  # Too many for a board.
    summary["verdict"] = "mixed"
    summary["view_pairs"] = [
        pair | {"x": x, "y": y, "decision": pair["decision"] | {"verdict": v, "blind_outcome": outcomes[v]}}
        for x, y, v in (("a", "c", "both work"), ("a", "d", "only paired works"), ("b", "c", "both work"))
    ]
    record.results["cells"] = [
        cell | {"x": pair["x"], "y": pair["y"]}
        for pair in summary["view_pairs"]
        for cell in record.results["cells"]
    ]
    finding = report.finding(record)
    aligned, missed, partial, *grades = finding.paragraphs
    assert aligned == "For a + c, b + c: the two spaces were aligned without pairs."
    assert missed.startswith("For a + d: a map fitted on the true pairs") and partial.startswith("For a + d,")
    assert [grade.partition(": Grade")[0] for grade in grades[:3]] == ["a + c", "a + d", "b + c"]
    assert [claim.partition(":")[0] for claim in finding.can] == ["For a + c, b + c", "For a + d"]


def test_each_view_pair_is_named_beside_its_own_outcome(page_of, record_of):
    header = words(page_of("crossed").partition("</header>")[0])
    ticked = " ".join(re.findall("<mark>.*?</mark>", page_of("crossed")))
    for view_pair in record_of("crossed").results["summary"]["view_pairs"]:
        mean = view_pair["fits"]["blind"]["test"]["x_to_y"]["class_hit@1"]["mean"]
        assert f"{view_pair['x']} {mean:.1%} {view_pair['decision']['verdict']} 95%" in header
        assert f"{view_pair['x']} + y" in ticked


def test_the_view_pairs_of_a_design_share_one_scale(page_of, record_of):
    view_pairs, scales = record_of("crossed").results["summary"]["view_pairs"], []
    for view_pair, plot in zip(view_pairs, plots(page_of("crossed")), strict=False):
        interval, band = (
            view_pair["fits"]["blind"]["test"]["x_to_y"]["class_hit@1"]["interval"],
            across(plot, "interval-0"),
        )
        scales.append(np.polyfit(interval, [min(band), max(band)], 1))
    assert scales[0] == pytest.approx(scales[1], rel=0.02)


def test_a_decision_by_class_on_shared_items_claims_no_more(record_of, tmp_path):
    def succeed(results):
        results["summary"]["verdict"] = "both work"
        for view_pair in results["summary"]["view_pairs"]:
            view_pair["decision"].update(verdict="both work", blind_outcome="beats")

    text = words(page(Record(edited(record_of("crossed").location, tmp_path / "record", results=succeed))))
    assert "aligned by class, without pairs. That is so for all 2 view pairs." in text
    assert "have 60 sources in common" in text


@pytest.mark.parametrize(("kind", "fit"), [("decided", "blind"), ("crossed", "blind"), ("crossed", "probe")])
def test_the_parts_are_in_the_metric_that_decides(kind, fit, page_of, record_of):
    header, first, *_ = table(page_of(kind), "by-group-test")
    cells = [cell for cell in record_of(kind).results["cells"] if cell["x"] == "x" and fit in cell["fits"]]
    groups = [next(iter(cell["fits"][fit]["scores"]["test"].values()))["by_group"]["g10"] for cell in cells]
    if kind == "decided":
        expected = f"{fmean(group['foscttm'] for group in groups):.4f}"
        assert "A probe predicts" not in page_of(kind)  # It has no FOSCTTM, so none is drawn.
    else:
        expected = f"{fmean(group['class_hit@1'] for group in groups):.1%}"
    assert first[0].endswith("g10") and first[header.index(fit)] == expected


def test_a_design_that_asks_for_the_class_ticks_the_class(record_of, tmp_path):
    shown = page(Record(with_thumbnails(record_of("crossed").location, tmp_path / "record")))
    choices = [
        (row, int(words(text)), "<mark>" in text) for row, _, chosen in cards(shown) for text in chosen
    ]
    assert all(ticked == (row % 2 == chosen % 2) for row, chosen, ticked in choices)
    assert any(ticked and row != chosen for row, chosen, ticked in choices)
    assert "looked up for this page, so replay does not check them" in words(shown)


def test_the_right_words_without_a_tick_are_explained(page_of, tmp_path):
    def repeat(items):
        items["y"]["texts"] = [["a mug"]] * 5

    repeated = page(Record(edited(reference("demo"), tmp_path / "record", items=repeat)))
    assert "another item's label" in words(repeated) and "another item's" not in words(page_of("exhaustive"))


def test_classes_give_an_unpaired_map_a_metric_but_no_verdict(page_of, record_of):
    [cell], text = record_of("labelled").results["cells"], words(page_of("labelled"))
    assert f"{scored(cell)['class_hit@1']:.1%} one seed" in text
    assert "There is no verdict" in text and "no control or held-out set" in text
    assert "classes" not in words(page_of("unpaired map"))


def test_retrieval_within_a_class_stands_beside_the_overall_figure(page_of, record_of, tmp_path):
    def classify(results):
        for cell, value in zip(results["cells"], (0.25, 0.75), strict=True):
            scored(cell)["foscttm_in_class"] = value

    shown = page(Record(edited(record_of("seeds").location, tmp_path / "record", results=classify)))
    assert "in class 0.5000" in words(shown.partition("</header>")[0]) and "in class" not in page_of("seeds")


def test_a_plain_map_says_what_chance_is(page_of, record_of):
    assert "0 is perfect, and 0.5 is chance" in words(page_of("seeds").partition("</header>")[0])
    scored_pairs = record_of("seeds").results["cells"][0]["scored_pairs"]
    foscttm, recall = (" ".join(plot.itertext()) for plot in plots(page_of("seeds"))[:2])
    assert "chance" in foscttm and "chance" in recall and f"comes first of {scored_pairs}" in recall


def test_the_fields_are_marked_as_the_pages_own(page_of):
    assert "from the record's arrays for this page, so replay does not check" in words(page_of("exhaustive"))
