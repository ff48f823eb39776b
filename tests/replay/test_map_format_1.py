"""Frozen `map` records of format 1 are checked as strictly as those of format 2, and keep their own keys."""

import json

import pytest

from replay import format_1
from replay.verify import verify
from tests.replay.edits import manifest, results
from tests.replay.forging import copy_record, places, replaced, reseal, single_changes, write_sums
from tests.replay.mapping import ROOT
from tests.replay.outcomes import accepted, rejected, wrong_types_disagree

pytestmark = pytest.mark.usefixtures("one_thread")
RECORDS = ROOT / "tests/released/format-1/records"
NAMES = sorted(path.name for path in RECORDS.iterdir() if path.name.startswith(("map", "design")))


@pytest.fixture
def released(name, tmp_path):
    return copy_record(RECORDS / name, tmp_path / "record")


@pytest.mark.parametrize("name", NAMES)
def test_the_findings_have_the_shape_of_the_record(name):
    findings, stored = accepted(RECORDS / name), json.loads((RECORDS / name / "results.json").read_bytes())
    assert findings.summary == stored["summary"]
    assert findings.cells == [cell | {"borderline": False} for cell in stored["cells"]]


@pytest.mark.parametrize("name", ["map-part", "map-search", "map-unpaired", "map-unpaired-labels", "design"])
def test_a_value_and_an_unknown_key_of_every_kind(released):
    path = released / "results.json"
    honest = json.loads(path.read_bytes())
    forgeries = list(single_changes(honest, step=1e-6))
    forgeries += [
        ((*trail, "z"), replaced(honest, trail, old | {"z": None}))
        for trail, old in places(honest)
        if isinstance(old, dict)
    ]
    kinds = {
        (trail[0], trail[-2:] if trail[-1] == "z" else trail[-1], len(trail)): (trail, forged)
        for trail, forged in forgeries
    }
    for trail, forged in kinds.values():
        path.write_text(json.dumps(forged))
        write_sums(released)
        assert verify(released).exit_code == 1, trail


@pytest.mark.parametrize("name", ["map-paper", "map-unpaired-labels", "design-described"])
@pytest.mark.parametrize("file", ["manifest", "results"])
def test_a_wrong_type_anywhere(file, released):
    wrong_types_disagree(released, file)


@pytest.mark.parametrize(
    ("name", "rule"), [("map-paper", "cut"), ("design-described", "cut"), ("map-search", None)]
)
def test_the_papers_run_is_cut(name, rule):
    """Every frozen record has equal sides, so no replay of one would show it."""
    stored = json.loads((RECORDS / name / "manifest.json").read_bytes())
    assert format_1.settings("map", stored["map"], stored)["solver"].get("unequal_sides") == rule


def first(change):
    """Change the first entry of an object."""
    return lambda entries: entries | {key: change(entries[key]) for key in list(entries)[:1]}


def with_keys(**keys):
    return lambda entry: entry | keys


@pytest.mark.parametrize(
    ("name", "forge", "reason"),
    [
        ("map-paper", manifest("map", "metrics", to=["foscttm"]), "extra: metrics"),
        ("map-paper", manifest("map", "unequal_sides", to="cut"), "extra: unequal_sides"),
        ("map-paper", manifest("map", "method", to="identity"), "map, method"),
        ("map-paper", results("cells", 0, "objectives", "challenger", to=0.5), "objectives, challenger"),
        ("map-paper", results("cells", 0, "foscttm", to=lambda v: v + 1e-13), "foscttm: cell"),
        ("map-paper", results("cells", 0, "scores", "blind", "x_to_y", "recall@1", to=0), "extra: recall@1"),
        ("map-paper", results("cells", 0, "scores", "blind", "x_to_y", "recall", to=[]), "3 numbers"),
        ("map-paper", results("summary", "view_pairs", to=[]), "extra: view_pairs"),
        ("map-paper", results("summary", "pairings", 0, "fits", to={}), "extra: fits"),
        ("map-paper", manifest("map", "near_copies", to="apart"), "extra: near_copies"),
        ("map-paper", results("cells", 0, "near_copies", to=0), "extra: near_copies"),
        ("map-paper", results("summary", "grade", to="items"), "extra: grade"),
        ("design", results("summary", "pairings", 0, "grades", to={}), "extra: grades"),
        ("map-unpaired", manifest("map", "nulls", to=1), "from 2 to 999"),
        ("map-unpaired", manifest("map", "margin", to=-1), "from 0 to 100"),
        ("map-unpaired", results("cells", 0, "scores", to={}), "expected null"),
        ("design", manifest("map", "design", "fits", to=first(with_keys(kind="identity"))), "kind"),
        ("design", manifest("map", "design", "fits", to=first(with_keys(aligner="paper"))), "extra: aligner"),
        ("design", manifest("map", "design", "decision", "rule", to="bootstrap"), "extra: rule"),
        ("design", results("cells", 0, "rows", "known", to=0), "extra: known"),
        (
            "design",
            results("summary", "pairings", 0, "decision", "blind_outcome", to="beats"),
            "extra: blind",
        ),
    ],
)
def test_what_only_format_2_allows(released, forge, reason):
    forge(released)
    reseal(released)
    rejected(released, reason)


@pytest.mark.parametrize("name", ["design"])
def test_a_decision_may_name_a_fit_twice(released):
    manifest("map", "design", "decision", "controls", to=lambda names: names * 2)(released)
    reseal(released)
    accepted(released)
