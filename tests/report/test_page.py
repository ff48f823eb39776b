import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from capsule import load
from capsule.analyses.align import wording
from capsule.record.reading import Record
from capsule.report import page
from capsule.study.analysis import analysis_named
from tests.replay.forging import write_sums
from tests.report.records import across, cards, edited, made, plots, reference, table, with_thumbnails, words


def test_the_verdict_comes_first_and_nothing_claims_a_check(kind, page_of, record_of):
    text, record = words(page_of(kind)), record_of(kind)
    headline = words(re.search("<h1>.*</h1>", page_of(kind))[0])
    order = [text.index(part) for part in (headline, "What can be concluded", "What cannot", "How to replay")]
    assert order == sorted(order)
    assert "This page is not a check" in text and f"RECORD --expect {record.digest}" in text
    assert ("rehearsal" in text) == ("stand_in" in record.manifest)
    rows = analysis_named(record.manifest["analysis"]).table(record.results["cells"]).rows
    shown = table(page_of(kind), "results")[1:]
    assert [[e for e in row if e != "-"] for row in shown] == [[e for e in row if e != "-"] for row in rows]


def test_the_original_trial_reads_as_it_was_published(page_of):
    text = words(page_of("exhaustive"))
    assert (
        "was not recovered" in text
        and "dino 1 of 5 truth ranks 94 of 120 0 of 5 truth ranks 26 of 120" in text
    )
    chosen = {row[0].lower(): row[1].lower() for row in table(page_of("exhaustive"), "choices")[1:]}
    assert chosen["slide"] == "basketball" and chosen["water fountain"] == "water fountain"
    assert page_of("exhaustive").count("<mark>") == 3 and "image/jpeg" not in page_of("exhaustive")


def test_the_histogram_marks_the_truth_where_its_cost_lies(page_of, record_of):
    record, histograms = record_of("exhaustive"), plots(page_of("exhaustive"))[-6:]
    for cell, plot in zip(record.results["cells"], histograms, strict=True):
        costs, bars = record.array(f"witnesses/{cell['name']}/costs.npy"), across(plot, "costs")
        place = (across(plot, "truth")[0] - min(bars)) / np.ptp(bars)
        assert place == pytest.approx((cell["truth_cost"] - costs.min()) / np.ptp(costs), abs=1e-4)


def test_the_fields_are_in_the_true_order_whatever_the_stored_one(tmp_path):
    def turn(items):
        items["y"] = {name: column[::-1] for name, column in items["y"].items()}

    def fields_of(location):
        return [ElementTree.tostring(plot) for plot in plots(page(Record(location)))[:5]]

    turned = edited(reference("original-trial"), tmp_path / "turned", items=turn)
    unturned = fields_of(reference("original-trial"))
    assert fields_of(turned) != unturned
    for file in turned.glob("features/y/*.npy"):
        np.save(file, np.load(file)[::-1, ::-1])
    write_sums(turned)
    assert fields_of(turned) == unturned


def test_the_ladders_have_every_rung_and_seed(page_of, record_of):
    cells, (ladders, scatter, *_) = record_of("ladders").results["cells"], plots(page_of("ladders"))
    correct = np.reshape([cell["correct"] for cell in cells[:6]], (2, 3)).sum(axis=1)
    widths = [np.ptp(across(ladders, f"rung-{row}")) for row in range(2)]
    assert widths[1] / widths[0] == pytest.approx(correct[1] / correct[0], abs=1e-4)
    assert {"tied; missed 3/3", *(cell["condition"] for cell in cells)} <= {*ladders.itertext()}
    assert {"deeper*", "shallower"} <= {*scatter.itertext()}
    assert len(table(page_of("ladders"), "seeds")) == 1 + len(cells)
    assert "a search is not a proof" in words(page_of("ladders"))


def test_a_designed_studys_seeds_intervals_and_decision_are_the_records(page_of, record_of):
    [view_pair] = record_of("decided").results["summary"]["view_pairs"]
    found, plot = view_pair["fits"]["blind"]["test"]["x_to_y"]["foscttm"], plots(page_of("decided"))[0]
    band = across(plot, "interval-0")
    drawn = np.polyval(np.polyfit([min(band), max(band)], found["interval"], 1), across(plot, "dots-0"))
    assert drawn == pytest.approx(found["seeds"], abs=1e-4)
    assert table(page_of("decided"), "fits")[1][:3] == [
        "blind",
        f"{found['mean']:.4f}",
        "{:.4f} to {:.4f}".format(*found["interval"]),
    ]
    meaning = wording.VERDICTS[view_pair["decision"]["verdict"]]
    [marked] = re.findall("<mark>.*", page_of("decided"))
    assert meaning.format(how="without pairs", doubt=wording.DOUBT) in words(marked)
    assert "They give no verdict" in page_of("described") and "decision table" not in page_of("described")


def test_without_a_truth_the_answers_are_shown_and_none_is_ticked(page_of, record_of):
    [cell] = record_of("unpaired").results["cells"]
    assert [int(row[1]) for row in table(page_of("unpaired"), "choices")[1:]] == cell["assignment"]
    assert "<mark>" not in page_of("unpaired") and "no truth is known" in page_of("unpaired")


def test_an_overlap_shows_its_shares_and_its_closest_pairs_first(page_of, record_of):
    shown = page_of("overlap")
    assert "The two sides overlap." in shown and "x, also in val 50.0% 2 of 4" in words(shown)
    assert ["lists/exclude-val.txt", "1"] in table(shown, "lists")
    cosines = record_of("overlap").results["cells"][0]["near_duplicates"]["x"]["cosines"]
    assert [row[2] for row in table(shown, "near-duplicates")[1:]] == [
        f"{c:.6f}" for c in sorted(cosines)[::-1][:15]
    ]


def test_each_photograph_is_beside_its_own_labels(tmp_path):
    record = Record(with_thumbnails(reference("demo"), tmp_path / "record"))
    labels, shown = [texts[0] for texts in record.items["y"]["texts"]], list(cards(page(record)))
    assert [(row, label) for row, label, _ in shown] == list(enumerate(labels))
    for row, _, chosen in shown:
        answers = [cell["assignment"][row] for cell in record.results["cells"]]
        assert chosen == [f"<mark>{labels[k]}</mark>" if k == row else labels[k] for k in answers]


@pytest.mark.parametrize("kind", ["seeds", "decided"])
def test_a_maps_photographs_are_scored_ones_beside_their_nearest_label(kind, record_of, tmp_path):
    record = Record(with_thumbnails(record_of(kind).location, tmp_path / "record"))
    shown, cell = list(cards(page(record))), record.results["cells"][0]
    fitted = load(record.location).map(cell["name"])
    x, y = (fitted.embed(record.array(f"features/{side}/{side}.npy"), side, side) for side in "xy")
    rows = [row for row, _, _ in shown]
    assert len(rows) == 20 and (kind == "seeds" or rows == list(range(60, 80)))
    for row, label, chosen in shown:
        assert label == str(row) and (x[row] @ y[int(words(chosen[0]))] >= (x[row] @ y[rows].T).max() - 1e-9)


def test_a_maps_photographs_come_from_the_part_that_is_held_out(record_of, tmp_path):
    def hold(manifest):
        manifest["map"]["split"]["holdout"] = {"part": "test"}

    def divide(items):
        items["x"]["part"] = items["y"]["part"] = ["fit"] * 90 + ["test"] * 10

    parted = edited(record_of("seeds").location, tmp_path / "parted", manifest=hold, items=divide)
    shown = cards(page(Record(with_thumbnails(parted, tmp_path / "record"))))
    assert [row for row, _, _ in shown] == list(range(90, 100))


@pytest.mark.parametrize("kind", ["exhaustive", "seeds", "decided"])
@pytest.mark.parametrize("failing", [slice(1), slice(None)])
def test_a_failed_cell_withholds_the_verdict(kind, failing, record_of, tmp_path):
    def fail(results):
        results["summary"].update(verdict="withheld", view_pairs=[])
        results["cells"][failing] = [
            {key: cell[key] for key in ("name", "x", "y", "seed")}
            | {"status": "failed", "error": "MemoryError"}
            for cell in results["cells"][failing]
        ]

    record = Record(edited(record_of(kind).location, tmp_path / "record", results=fail))
    shown = page(record)
    assert "<h1>The verdict is withheld.</h1>" in shown and 'class="board' not in shown
    assert table(shown, "failures")[1] == [record.results["cells"][0]["name"], "MemoryError"]


def test_a_rehearsal_says_so_before_anything_else(page_of):
    assert "<title>Rehearsal: " in page_of("hostile")
    assert words(page_of("hostile").partition("<body>")[2]).startswith(
        "This is a rehearsal, and not this study's"
    )


def test_fields_that_do_not_vary_are_still_drawn(capsule):
    np.save("same.npy", np.eye(4))
    assert capsule("match", "same.npy", "same.npy", "--out", "record").returncode == 0
    assert capsule("report", "record").returncode == 0
    assert "truth ties at 1 of 24" in Path("record.html").read_text()


def test_a_big_record_is_bounded_and_says_so(tmp_path):
    small, n = made(tmp_path / "study", "match", 8), 5000

    def more_cells(results):
        cell = results["cells"][0] | {"n": n, "assignment": list(range(n)), "exhaustive": False}
        results["cells"] = [cell | {"name": f"x__y__seed{seed}", "seed": seed} for seed in range(320)]

    for side in "xy":
        np.save(small / f"features/{side}/{side}.npy", np.random.default_rng(0).normal(size=(n, 6)))
    ids = {"id": [f"item {row}" for row in range(n)]}
    big = edited(small, tmp_path / "big", results=more_cells, items=lambda items: items.update(x=ids, y=ids))
    shown = page(Record(big))
    assert len(shown) < 600_000
    for bound in (
        "first 300 of 320 rows",
        "first 20 of 5,000 rows",
        "first 64 of 5,000 items",
        "at most 512 items",
    ):
        assert bound in words(shown)
