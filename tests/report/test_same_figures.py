"""The terminal, the report and replay give the same figures, for every kind of record."""

import re
from statistics import fmean

import pytest

import capsule
from capsule.report import page
from tests.conftest import ROOT, replay
from tests.report.conftest import RECIPES
from tests.report.records import table, words

FROZEN = sorted(
    path for path in (ROOT / "tests/released/format-1/records").iterdir() if "failed" not in path.name
)
NUMBER = re.compile(r"-?[\d,]+(\.(\d+))?(e([-+]\d+))?(%?)")
METRICS = {"FOSCTTM": "foscttm", "R@1": "recall@1", "class@1": "class_hit@1"}
COSTS = {"best cost": "best_cost", "truth cost": "truth_cost", "correlation": "truth_pearson"}


def value_and_rounding(text):
    found = NUMBER.match(text)
    scale, last_digit = 0.01 if found[5] else 1, 10.0 ** (int(found[4] or 0) - len(found[2] or ""))
    return float(found[0].strip("%").replace(",", "")) * scale, last_digit / 2 * scale * bool(found[1])


def assert_same(ours, theirs, per=1):
    """The means of two lists of printed figures agree, to the digits that are shown. `per` divides theirs."""
    if "-" in (*ours, *theirs):
        assert {*ours, *theirs} == {"-"}
        return
    (a, a_rounding), (b, b_rounding) = (
        zip(*map(value_and_rounding, own), strict=True) for own in (ours, theirs)
    )
    assert fmean(a) == pytest.approx(fmean(b) / per, abs=max(a_rounding) + max(b_rounding) / per + 1e-12)


def printed_rows(result):
    """The terminal's table, which the dashes under its header divide into columns."""
    lines = str(result).splitlines()
    rule = next(number for number, line in enumerate(lines) if re.fullmatch(r"-+(  -+)+", line))
    spans = [found.span() for found in re.finditer("-+", lines[rule])]
    body = [lines[rule - 1], *lines[rule + 1 : lines.index("", rule)]]
    return [[line[start:end].strip() for start, end in spans] for line in body]


def replayed_rows(text):
    """Replay's table. A wide one comes in blocks, and a long first entry has a line to itself."""
    blocks = []
    for block in text.split("\n\n")[1:]:
        if not block.startswith("  "):
            break
        header, *rows = (
            re.split(r"\s{2,}", line.strip()) for line in re.sub(r"\n {3,}", "  ", block).splitlines()
        )
        blocks.append([dict(zip(header, row, strict=True)) for row in rows])
    return [
        {key: entry for part in parts for key, entry in part.items()} for parts in zip(*blocks, strict=True)
    ]


def compare_match(shown, checked):
    seeds = len(checked) // len(shown)
    for place, row in enumerate(shown):
        own = checked[place * seeds : (place + 1) * seeds]
        for title, key in (COSTS | {"correct": "correct", "truth rank": "truth_rank", "gap": "gap"}).items():
            if title in row:
                assert_same([row[title]], [cell.get(key, "-") for cell in own])
        if "recovery" in row:
            assert_same([row["recovery"]], [cell.get("correct", "-") for cell in own], int(own[0]["n"]))
        assert {*re.findall(r"[a-z*]+", row["gate"])} == {c["gate"].split(",")[0] for c in own if "gate" in c}


def compare_map(shown, checked, *, designed):
    """Replay has the first way of each fit and, for a design, the mean over its seeds."""
    groups, above = {}, {}
    for row in shown:
        row = above = {title: entry or above[title] for title, entry in row.items()}
        if row.get("way", "x") in ("x>y", "x", "y") and row["fit"] != "class oracle":
            groups.setdefault((row.get("cell"), row["fit"].split(",")[0], row.get("score")), []).append(row)
    fits = [row for row in checked if not (designed and row["fit"].endswith("(effect)"))]
    for ((_, name, _), seeds), theirs in zip(groups.items(), fits, strict=True):
        assert theirs["fit"].endswith(name)
        for title, key in METRICS.items():
            assert_same([row.get(title, "-") for row in seeds], [theirs.get(key, "-")])


def compare_overlap(shown, checked):
    rows = {row["part"]: row["rows"] for row in checked}
    spellings = {
        "also in (.*)": r"\1.matched",
        "near-duplicates in ": "near_duplicates.",
        "identical files in (.)": r"files.\1.copied",
    }
    for row in shown:
        part, count = [*row.values()][:2]
        for ours, theirs in spellings.items():
            part = re.sub(ours, theirs, part)
        assert count == (checked[0]["of"] if part == "all of x" else rows[part])


def assert_one_set_of_figures(location):
    result, checked = capsule.load(location), replay(location).stdout
    (header, *rows), html = printed_rows(result), page(result.record)
    in_report = [[entry for entry in row if entry != "-"] for row in table(html, "results")[1:]]
    assert in_report == [[entry for entry in row if entry != "-"] for row in rows]
    shown, analysis = [dict(zip(header, row, strict=True)) for row in rows], result.manifest["analysis"]
    if analysis == "map":
        compare_map(shown, replayed_rows(checked), designed="design" in result.manifest["map"])
    else:
        {"match": compare_match, "overlap": compare_overlap}[analysis](shown, replayed_rows(checked))
    assert f"Verdict: {result.verdict}." in checked
    if grade := result.results["summary"].get("grade"):
        assert f"Grade: {grade}." in checked and all(
            f"Grade {grade}" in text for text in (str(result), words(html))
        )


@pytest.mark.parametrize("kind", [kind for kind in RECIPES if kind != "hostile"])  # That one is forged.
def test_a_record_of_today(kind, record_of):
    assert_one_set_of_figures(record_of(kind).location)


@pytest.mark.parametrize("location", FROZEN, ids=lambda path: path.name)
def test_a_record_of_format_1(location):
    assert_one_set_of_figures(location)


def test_a_figure_that_differs_is_noticed():
    assert_same(["0.4%"], ["1", "1"], per=256)
    for ours, theirs in ((["0.4%"], ["169.7"]), (["0.0096"], ["0.009786"]), (["-"], ["1"])):
        with pytest.raises(AssertionError):
            assert_same(ours, theirs, per=256 if "%" in ours[0] else 1)
