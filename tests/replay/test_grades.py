"""Near-copies and grades: the replayer's algorithms equal the page's definitions, and forgeries fail."""

import json
import math
import platform
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from replay.align import grade, grading, near_copies
from replay.align.agreement import BAND, Agreement
from replay.align.near_copies import NearCopies, radius_of, thin
from replay.align.retrieval import TIE
from replay.deadline import Deadline
from replay.draws import shuffle
from replay.errors import Disagreement
from tests.replay.edits import DROP, manifest, results
from tests.replay.forging import copy_record, reseal
from tests.replay.mapping import WRITER, run_python
from tests.replay.outcomes import accepted, rejected

pytestmark = pytest.mark.usefixtures("one_thread")
ROWS = 240
HEAD = """
name = "small"
analysis = "map"
x.a.features = "../{}.npy"
y.b.features = "../{}.npy"
map.method = "paper"
map.clusters = 6
map.restarts = 3
map.steps = 3
map.effort = 1000
"""
IGNORE = 'map.near_copies = "ignore"\n'
NULLS = "map.nulls = 2\n"
TABLE = 'items.table = "../items.csv"\n'
DESIGN = """
seeds = [0, 1]
y.c.features = "../y.npy"
[map.design]
bootstrap = 40
sets = { fit = { part = "fit" }, test = { part = "test" }, few = { of = "test", sample = 30 } }
fits.blind = { kind = "blind", x = "fit", y = "fit" }
fits.paired = { kind = "procrustes", x = "fit", y = "fit" }
scores.test = { queries = "test", gallery = "test", by = ["group"], weigh_groups = true }
scores.few = { queries = "few", gallery = "test", both_ways = true }
"""
COPIED = HEAD.format("copied-x", "copied-y")
STUDIES = {
    "split": COPIED + NULLS + "seeds = [0, 1]",
    "count": COPIED + NULLS + "map.holdout = 170",
    "part": COPIED + TABLE + NULLS + 'map.holdout = { part = "test" }',
    "holdout-0": COPIED + NULLS + "map.holdout = 0",
    "known": COPIED + NULLS + "map.holdout = 0\nmap.pairs = 30",
    "design": COPIED + TABLE + DESIGN,
    "split-ignore": COPIED + NULLS + IGNORE,
    "design-ignore": COPIED + TABLE + IGNORE + DESIGN,
    "items": HEAD.format("x", "x") + NULLS + "map.holdout = 0\nmap.pairs = 20",
    "groups": HEAD.format("x", "classes-only") + NULLS + "map.holdout = 0\nmap.pairs = 20",
    "small-classes": HEAD.format("small-x", "small-y") + NULLS + "map.holdout = 0\nmap.pairs = 100",
    "clumps": HEAD.format("clumps", "y") + NULLS + "map.holdout = 0",
    "ids": HEAD.format("ids", "x") + NULLS,  # Every separation of x is exactly 0.
    "lattice": HEAD.format("lattice", "x") + NULLS,  # A spacing is exactly half of the one before.
    "ungraded": HEAD.format("one-hot", "y") + NULLS + IGNORE,
}


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """Six classes. In the copied views, 40 rows of each side nearly repeat a row of the other part."""
    folder, random = tmp_path_factory.mktemp("grades"), np.random.default_rng(0)
    rows = np.arange(ROWS)
    centres = 3 * random.normal(size=(6, 8))[rows % 6]
    x, other = centres + random.normal(size=(2, ROWS, 8))
    y = x @ random.normal(size=(8, 7)) + 0.1 * random.normal(size=(ROWS, 7))
    views = {"x": x, "y": y, "classes-only": other, "one-hot": np.eye(4)[rows % 4]}
    corners = np.kron(np.vstack([np.eye(ROWS // 4), -np.eye(ROWS // 4)]), np.ones(8))
    views["lattice"] = np.column_stack([np.vstack([corners, corners]), np.where(rows < ROWS // 2, 1, -1)])
    views["ids"] = np.eye(ROWS)
    for side, start in (("x", 200), ("y", 180)):
        views[f"copied-{side}"] = copied = views[side].copy()
        copied[start : start + 40] = copied[:40] + 1e-4 * random.normal(size=copied[:40].shape)
    # So many classes that most kin are of two, which a map of the classes alone tells apart.
    centres = 3 * random.normal(size=(100, 8))[np.arange(1_000) % 100]
    views["small-x"], views["small-y"] = centres + random.normal(size=(2, *centres.shape))
    views["clumps"] = random.normal(size=(30, 8))[rows % 30] + 0.002 * random.normal(size=x.shape)
    for name, view in views.items():
        np.save(folder / f"{name}.npy", view)
    lines = (f"r{row},g{row % 7},{'fit' if row < 140 else 'test'}\n" for row in rows)
    (folder / "items.csv").write_text("id,group,part\n" + "".join(lines))
    commands = []
    for name, text in STUDIES.items():
        (folder / name).mkdir()
        (folder / name / "study.toml").write_text(text)
        commands += [["lock", name], ["run", name, "--device", "cpu", "--out", f"{name}-record"]]
    run_python("-c", WRITER, json.dumps(commands), folder=folder)
    return {name: folder / f"{name}-record" for name in STUDIES}


@pytest.fixture
def forged(records, tmp_path):
    def forge(name, *edits):
        record = copy_record(records[name], tmp_path / "record")
        for edit in edits:
            edit(record)
        reseal(record)
        return record

    return forge


@pytest.mark.parametrize("name", STUDIES)
def test_an_honest_record_passes_with_small_blocks(name, records, monkeypatch):
    monkeypatch.setattr(near_copies, "BLOCK", 17)
    findings, ignores = accepted(records[name]), IGNORE in STUDIES[name]
    # A fifth is scored from the pairs that have no copy, so every other pair is fitted.
    drops = ("copied" in STUDIES[name] or name == "clumps") and not ignores and name != "split"
    assert bool(findings.cells[0]["near_copies"]) == drops
    assert ('near_copies = "ignore"' in " ".join(findings.not_proved)) == ignores
    assert "`capsule rerun`" in " ".join(findings.not_proved)


def test_another_kernel(records):
    kernel = "Nehalem" if platform.machine() == "x86_64" else "ARMV8"
    run_python("-m", "replay", "verify", *records.values(), OPENBLAS_CORETYPE=kernel)


@pytest.mark.parametrize("name", ["items", "groups"])
def test_the_grade_is_shown(name, records):
    findings = accepted(records[name])
    assert findings.summary["grade"] == name
    assert [row["grade"] for row in findings.rows] == [name, name, None, None, None, None]
    assert findings.cells[0]["same_features"] == (name == "items")


def test_a_design_shows_the_grade_beside_the_graded_score(records):
    shown = [(row["fit"], row["score"]) for row in accepted(records["design"]).rows if row["grade"]]
    assert shown == [("a__b__blind", "test"), ("a__c__blind", "test")]


def test_the_gate_is_shown_only_where_it_explains_a_failure(records):
    seen = set()
    for name in ("items", "split-ignore", "ungraded", "part"):
        findings = accepted(records[name])
        [cell] = findings.cells
        seen.add(shown := cell["decision"]["beats"]["paired"] and findings.rows[0]["outcome"] != "beats")
        assert findings.rows[0]["gate"] == (cell["gate"]["state"] if shown else None)
    assert seen == {True, False}


def test_each_view_of_a_design_leaves_out_its_own_queries(records):
    cells = accepted(records["design"]).cells
    assert {cell["y"]: cell["near_copies"] for cell in cells} == {"b": 60, "c": 40}


@pytest.mark.parametrize(
    ("name", "claims", "reason"),
    [
        ("split-ignore", [], "scored_pairs"),
        ("split-ignore", ["scored_pairs", "near_copies"], "fits.blind.rows"),
        ("design-ignore", [], "near_copies"),
        ("design-ignore", ["near_copies"], "fits.blind.scores.test"),
    ],
)
def test_a_record_that_scores_copies_cannot_claim_to_keep_them_apart(name, claims, reason, records, forged):
    honest = accepted(records[name.removesuffix("-ignore")]).cells[0]
    edits = [results("cells", 0, key, to=honest[key]) for key in claims]
    rejected(forged(name, manifest("map", "near_copies", to="apart"), *edits), reason)


@pytest.mark.parametrize(("sample", "reason"), [(1, "a query that is no"), (3, "5 groups or more that keep")])
def test_a_design_must_keep_enough_queries(sample, reason, records, monkeypatch):
    def count(view, rows, others):
        return (np.arange(len(rows)) >= sample - 1).astype(int)

    monkeypatch.setattr(NearCopies, "count", count)
    rejected(records["design"], reason)


GRADING = ("cells", 0, "fits", "blind", "grading")
GRADES = ("summary", "view_pairs", 0, "grades")


@pytest.mark.parametrize(
    ("name", "forge", "reason"),
    [
        ("design", manifest("map", "metrics", to=["recall@1"]), "foscttm among them"),
        ("split", manifest("map", "near_copies", to=DROP), "missing: near_copies"),
        ("split", manifest("map", "near_copies", to="keep"), "'apart' or 'ignore'"),
        ("part", results("cells", 0, "near_copies", to=0), "near_copies"),
        ("design", results("cells", 0, "near_copies", to=lambda count: count + 1), "near_copies"),
        ("items", results("cells", 0, "same_features", to=False), "same_features"),
        ("groups", results("cells", 0, "same_features", to=True), "same_features"),
        *(
            ("groups", results(*GRADING, key, to=lambda old, step=step: old + step), f"grading.{key}")
            for key, step in {
                **dict.fromkeys(("swapped", "standard_error", "groups_p", "unmapped_foscttm"), 1e-11),
                **dict.fromkeys(("pairs", "comparisons", "groups"), 1),
                "groups_pearson": 2e-6,
            }.items()
        ),
        *(
            ("groups", results(*GRADING, key, *trail, to=forge), f"grading.{key}")
            for key in ("closest_swapped", "closest_standard_error")
            for trail, forge in (
                ([0], lambda old: old + 1e-11),
                ([1], lambda old: old - 1e-11),
                ([], lambda old: old[::-1]),
                ([], lambda old: old[:1]),
                ([], None),
            )
        ),
        ("groups", results(*GRADING, "closest_swapped", to=DROP), "missing: closest_swapped"),
        ("design", results(*GRADING, "swapped", to=lambda old: old + 1e-9), "grading.swapped"),
        ("design", results(*GRADING, "unmapped_foscttm", to=0.5), "grading.unmapped_foscttm"),
        ("groups", results(*GRADING, "groups_pearson", to=None), "grading.groups_pearson"),
        ("groups", results(*GRADING, to=None), "grading"),
        ("ungraded", results(*GRADING, to={}), "grading: cell a__b: expected null"),
        ("groups", results("cells", 0, "fits", "paired", "grading", to={}), "paired.grading"),
        ("groups", results(*GRADES, to={}), "missing: blind"),
        ("groups", results(*GRADES, "blind", "seeds", to=["items"]), "grades.blind.seeds[0]"),
        ("groups", results(*GRADES, "blind", "seeds", to=["groups"] * 2), "1 entries"),
        ("groups", results(*GRADES, "blind", "grade", to="items"), "grades.blind.grade"),
        ("groups", results(*GRADES, "blind", "matched_by", to=None), "matched_by"),
        ("groups", results(*GRADES, "blind", "matched_by", to="sizes"), "matched_by"),
        ("items", results(*GRADES, "blind", "matched_by", to="geometry"), "matched_by"),
        ("groups", results("summary", "grade", to="items"), "grade: summary"),
        ("groups", results("summary", "grade", to=None), "grade: summary"),
    ],
)
def test_a_forged_key(name, forge, reason, forged):
    rejected(forged(name, forge), reason)


def test_items_cannot_be_claimed_if_the_closest_kin_show_only_groups(records, forged):
    findings = accepted(records["small-classes"])
    evidence = findings.cells[0]["fits"]["blind"]["grading"]
    assert evidence["swapped"] < min(0.38, 0.5 - 3.5 * evidence["standard_error"])
    assert findings.summary["grade"] == "groups"
    claim = results(*GRADES, "blind", to={"seeds": ["items"], "grade": "items", "matched_by": None})
    record = forged("small-classes", claim, results("summary", "grade", to="items"))
    rejected(record, "grades.blind.seeds[0]")


@pytest.mark.parametrize("means", ["geometry", "sizes"])
def test_too_few_pairs_do_not_tell_how_groups_were_matched(means, records, forged):
    honest = accepted(records["split"]).summary["view_pairs"][0]["grades"]["blind"]
    assert (honest["grade"], honest["matched_by"]) == ("groups", None)
    rejected(forged("split", results(*GRADES, "blind", "matched_by", to=means)), "matched_by")


def test_a_few_tight_clumps_are_graded_once_each(records):
    assert accepted(records["clumps"]).cells[0]["fits"]["blind"]["grading"]["pairs"] == 30


def literal_near_copies(stored):
    rows = stored / np.linalg.norm(stored, axis=1, keepdims=True)
    sample = shuffle(len(rows), 0, "map/copies")[:1_000]
    rows = rows - rows[sample].mean(axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    squares = np.array([np.square(rows - row).sum(axis=1) for row in rows])
    return (squares <= radius_of(squares[np.ix_(sample, sample)]) ** 2 + 1e-9) & ~np.eye(
        len(rows), dtype=bool
    )


@pytest.mark.parametrize(
    ("things", "width", "noise"),
    [(1_100, 2, 0), (900, 40, 0.02), (70, 40, 0.2), (9, 20, 5e-4), (1_100, 40, 0)],
)
def test_near_copies_are_those_of_a_whole_table(things, width, noise, monkeypatch):
    monkeypatch.setattr(near_copies, "BLOCK", 100)
    random = np.random.default_rng(0)
    stored = random.normal(size=(things, width))[random.integers(0, things, 1_100)]
    stored += noise * random.random((1_100, 1)) * random.normal(size=stored.shape)
    view, near = NearCopies("a", stored, Deadline()), literal_near_copies(stored)
    rows, others = np.split(random.permutation(1_100), [800])
    assert near.any()
    assert view.count(rows, others).tolist() == near[np.ix_(rows, others)].sum(axis=1).tolist()
    assert view.count_among(rows).tolist() == near[np.ix_(rows, rows)].sum(axis=1).tolist()
    pairs, kept = np.column_stack([rows, rows[::-1]]), []
    for place, (x, y) in enumerate(pairs):
        kept += [] if (near[x, pairs[kept, 0]] | near[y, pairs[kept, 1]]).any() else [place]
    assert np.flatnonzero(thin({"x": view, "y": view}, pairs)).tolist() == kept


@pytest.mark.parametrize(
    ("spacings", "radius"),
    [
        ([], 1e-3),
        ([1], 1e-3),
        ([1, 0.049], 0.5),
        ([1, 0.05], 1e-3),
        ([1] * 48, 1e-3),
        ([1] * 49, 0.05),
        ([1] * 48 + [0.4], 0.02),
        ([1] * 48 + [0.04], 0.5),
        ([1] * 49 + [0.4], 0.5),
        ([1] * 49 + [0.6, 0.2, 0.01], 0.3),
    ],
)
def test_the_radius(spacings, radius):
    """From the second row on, each is so far from all earlier ones."""
    places = np.arange(len(spacings) + 1)
    squares = np.square([0, *spacings])[np.maximum.outer(places, places)] * (places[:, None] != places)
    assert radius_of(squares) == pytest.approx(radius)


def test_memory_does_not_grow_with_the_number_of_near_copies():
    rows = np.arange(8_000)
    view = NearCopies("a", np.eye(2)[rows % 2], Deadline())
    assert view.radius == pytest.approx(1)
    tracemalloc.start()
    assert set(view.count_among(rows)) == {3_999}
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(rows) ** 2 / 4


@pytest.mark.parametrize(("count", "widths"), [(5, (3, 40)), (160, (6, 9)), (60, (100, 70))])
def test_kin_are_those_of_the_formula(count, widths):
    sides = [np.random.default_rng(width).normal(size=(count, width)) for width in widths]
    hats = []
    for rows in sides:
        gram = (rows - rows.mean(axis=0)) @ (rows - rows.mean(axis=0)).T
        hats.append(gram @ np.linalg.inv(gram + 3 * gram.trace() / rows.shape[1] * np.eye(count)))
    gram = sum(np.linalg.matrix_power(a @ b, 4) @ a for a, b in (hats, hats[::-1]))
    squares = np.add.outer(gram.diagonal(), gram.diagonal()) - gram - gram.T
    near = [set(np.argsort(row)[1 : 1 + max(2, count // 50)]) for row in squares]
    expected = [[i, j] for i in range(count) for j in sorted(near[i]) if i < j and i in near[j]]
    assert grading.kin(*sides).tolist() == expected


@pytest.mark.parametrize(
    ("gaps", "counts"),
    [(range(12), [4, 1]), (range(13), [5, 2]), ([1, 1, 2, 3, 3, 3, *range(4, 10)], [6, 2])],
)
def test_the_closest_comparisons_round_up_and_keep_ties(gaps, counts):
    x = np.array([0, *gaps], float)[:, None]
    comparisons = np.array([[0, row] for row in range(1, len(x))])
    assert [len(own) for own in grading.closest(x, x, comparisons)] == counts


def test_all_are_kin_if_the_sides_share_nothing():
    x, y = (np.array([signs], float).T for signs in ([1, -1] * 4, [1, 1, -1, -1] * 2))
    assert len(grading.kin(x, y)) == math.comb(8, 2)


@pytest.mark.parametrize(
    ("lead", "values"),
    [(0, {0.5}), (2 * TIE, {0}), (-2 * TIE, {1}), (TIE + BAND / 2, {0, 0.5}), (BAND / 2 - TIE, {0.5, 1})],
)
def test_only_the_edge_of_a_tie_moves_swapped(lead, values):
    shifts = (0, BAND, -BAND)
    assert {grading.swapped(np.diag([lead, 0.0]), np.array([[0, 1]]), shift) for shift in shifts} == values


NO_RULE = SimpleNamespace(blind=("f",), decision={}, graded_score="s")


def seed(foscttm=0.1, **keys):
    evidence = {
        "swapped": 0.45,
        "closest_swapped": [0.3, 0.3],
        "pairs": 100,
        "standard_error": 0.01,
        "closest_standard_error": [0.02, 0.04],
        "groups_pearson": 0.9,
        "groups_p": 0.01,
    }
    fit = {"scores": {"s": {"x_to_y": {"foscttm": foscttm}}}, "grading": evidence | keys}
    return SimpleNamespace(reported={"fits": {"f": fit}, "decision": None})


@pytest.mark.parametrize(
    ("cells", "seeds", "matched_by", "borderline"),
    [
        ([seed(0.26), seed(swapped=0.37)], ["none", "items"], None, False),
        ([seed(0.2, pairs=10)], ["none"], None, False),
        ([seed(swapped=0.37, standard_error=0.04)], ["groups"], None, False),
        ([seed(swapped=0.37, standard_error=0.04), seed()], ["groups", "groups"], "geometry", False),
        ([seed(swapped=0.3, closest_swapped=[0.43, 0.3])], ["groups"], "geometry", False),
        ([seed(swapped=0.3, closest_swapped=[0.3, 0.45])], ["groups"], "geometry", False),
        ([seed(swapped=0.3, closest_swapped=[0.41, 0.43])], ["items"], None, False),
        ([seed(swapped=0.3, closest_swapped=[0.42, 0.3])], ["items"], None, True),
        ([seed(swapped=0.3, closest_swapped=[0.3, 0.44])], ["groups"], "geometry", True),
        *(
            ([seed(swapped=0.38, standard_error=0.04)], ["groups"], means, True)
            for means in ("geometry", None)
        ),
        ([seed(), seed(groups_pearson=0.4)], ["groups", "groups"], "sizes", False),
        ([seed(), seed(swapped=0.1), seed(groups_p=0.06)], ["groups", "items", "groups"], "geometry", False),
        ([seed(groups_pearson=None, groups_p=None)], ["groups"], "sizes", False),
        *(([seed(groups_p=0.05)], ["groups"], means, True) for means in ("geometry", "sizes")),
        ([seed(swapped=0.38)], ["items"], None, True),
        ([seed(0.25)], ["none"], None, True),
    ],
)
def test_the_grade_without_a_rule(cells, seeds, matched_by, borderline):
    found = {"seeds": seeds, "grade": min(seeds, key=grade.GRADES.index), "matched_by": matched_by}
    agreement = Agreement("here")
    grade.check_grades(NO_RULE, cells, None, {"f": found}, agreement)
    assert agreement.borderline == borderline
    found["seeds"] = ["items" if seeds[0] == "none" else "none", *seeds[1:]]
    with pytest.raises(Disagreement, match="seeds"):
        grade.check_grades(NO_RULE, cells, None, {"f": found}, agreement)


def test_a_borderline_comparison_cannot_go_both_ways_at_once():
    found = {"seeds": ["groups"], "grade": "groups", "matched_by": None}
    with pytest.raises(Disagreement, match="matched_by"):
        grade.check_grades(NO_RULE, [seed(swapped=0.38)], None, {"f": found}, Agreement("here"))
