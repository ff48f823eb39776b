"""Honest designed records pass. Forged ones whose hashes all fit are rejected for their own reasons."""

import platform
import shutil
from contextlib import suppress

import numpy as np
import pytest

from replay.align import certificates, design_population
from replay.align.agreement import Agreement
from replay.align.decision import by_bootstrap
from replay.align.estimates import Estimator
from replay.deadline import Deadline
from replay.draws import stream
from replay.errors import Disagreement
from tests.replay.designing import STUDIES, write_records
from tests.replay.edits import DROP, array, manifest, results, setting
from tests.replay.forging import copy_record, edit_array, edit_json, reseal, write_sums
from tests.replay.mapping import run_python
from tests.replay.outcomes import (
    accepted,
    every_kind_of_value_is_checked,
    refused,
    rejected,
    wrong_types_disagree,
)
from tests.replay.test_forgeries import failing

pytestmark = pytest.mark.usefixtures("one_thread")
NAMES = r"[gcv]\d+|.*@\d+|[xy](_to_.)?|blind|paired|shuffled|random|probe"


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    return write_records(tmp_path_factory.mktemp("designs"))


@pytest.fixture
def selected(records, tmp_path):
    return copy_record(records["selected"], tmp_path / "record")


@pytest.mark.parametrize("name", STUDIES)
def test_an_honest_record_passes_with_small_tiles(name, records, monkeypatch):
    monkeypatch.setattr(certificates, "TILE", (5, 7))
    assert not any(cell["borderline"] for cell in accepted(records[name]).cells)


def test_another_kernel(records):
    kernel = "Nehalem" if platform.machine() == "x86_64" else "ARMV8"
    printed = run_python("-m", "replay", "verify", *records.values(), OPENBLAS_CORETYPE=kernel)
    assert f"Records that agree: {len(records)} of {len(records)}." in printed


def test_what_a_reviewer_is_told(records):
    findings = accepted(records["selected"])
    effect = findings.summary["view_pairs"][0]["effects"]["lead"]["test"]["x_to_y"]["foscttm"]
    row, claims = findings.rows[-1], " ".join(findings.not_proved)
    assert (row["fit"], row["foscttm"]) == ("a__b__lead (effect)", effect["mean"])
    assert row["95% foscttm"] == "{:.3f} to {:.3f}".format(*effect["interval"])
    assert findings.rows[0]["outcome"] == findings.summary["view_pairs"][0]["decision"]["blind_outcome"]
    assert "margin = 0.01, closes = 0.5" in claims and "share" not in claims
    claims = " ".join(accepted(records["thinned"]).not_proved)
    assert "share with a fit: exposed" in claims and "their sides share: blind" in claims


def experiment(*trail, to):
    return manifest("map", *trail, to=to)


def design(*trail, to):
    return manifest("map", "design", *trail, to=to)


def column(*trail, to):
    return setting("items.json", "tables", "population", *trail, to=to)


def both(*forgeries):
    return lambda record: [forge(record) for forge in forgeries]


def by_group(change):
    return results("cells", 0, "fits", "blind", "scores", "test", "x_to_y", "by_group", to=change)


def copied_map(source, target):
    return lambda record: shutil.copy(
        *(record / f"witnesses/a__b__{cell}/map.npy" for cell in (source, target))
    )


def merged(groups):
    return ["g" for _ in groups]


SELECTED = {
    "another salt": (design("selection", "salt", to="other"), "sides: items.json, x, id"),
    "a row fewer selected": (design("selection", "parts", "test", "rows", to=5), "found extra: row"),
    "the parts exchanged": (
        design("selection", "parts", to=lambda parts: dict(reversed(parts.items()))),
        "sides: items.json, x, id",
    ),
    "too few groups": (design("selection", "parts", "fit", "groups", to=2**62), "groups, found 9"),
    "a hand-picked part": (column("part", to=["fit"] * 180), "no part column"),
    "rows moved between groups": (column("group", to=lambda a: a[1:] + a[:1]), "sides: items.json"),
    "a side reordered": (setting("items.json", "y", "id", to=lambda a: a[::-1]), "found another order"),
    "a side with classes": (
        setting("items.json", "y", to=lambda y: y | {"class": y["id"]}),
        "the settings call for",
    ),
    "a population cut short": (column("classes", "verb", to=lambda a: a[1:]), "180 entries, found 179"),
    "an id twice": (column("id", 0, to="row1"), "180 distinct ids"),
    "no population": (setting("items.json", "tables", to=DROP), "missing: tables"),
    "classes edited": (column("classes", "class", to=lambda a: a[::-1]), "scores.test.x_to_y.class_hit"),
    "a wrong size": (design("sets", "fit", "size", to=53), "set: fit, size: expected 53, found 54"),
    "wrong sources": (design("sets", "fit", "sources", to=1), "set: fit, sources: expected 1"),
    "an empty set": (design("sets", "test", "part", to="none"), "set: test: expected one or more rows"),
    "a set of itself": (design("sets", "left", "of", to="left"), "sets, left, of"),
    "sides that share a source": (design("sets", "right", "share", to="x"), "apart: fit blind"),
    "the shares exchanged": (
        both(design("sets", "left", "share", to="y"), design("sets", "right", "share", to="x")),
        "cell a__b__blind__seed0",
    ),
    "a fit on scored rows": (experiment("fits", "random", "x", to="test"), "no row that a fit gets"),
    "a query outside the gallery": (experiment("scores", "test", "queries", to="fit"), "no query outside it"),
    "a paired fit of two sets": (experiment("fits", "paired", "y", to="right"), "fits, paired, y"),
    "a shuffle disowned": (experiment("fits", "shuffled", "shuffled", to=False), "decision, controls[0]"),
    "priors dropped": (experiment("fits", "probe", "priors", to=False), "witness: cell a__b__probe, map["),
    "unknown classes": (experiment("fits", "probe", "classes", to="noun"), "fits, probe, classes"),
    "an effect of a probe": (experiment("effects", "lead", "less", to="probe"), "effects, lead, less"),
    "an effect across seeds": (experiment("effects", "lead", "less", to="paired"), "both seeded, or neither"),
    "an effect hidden": (results("summary", "view_pairs", 0, "effects", to={}), "missing: lead"),
    "another bootstrap": (design("seed", to=lambda seed: seed + 1), ".interval["),
    "a higher margin": (experiment("decision", "margin", to=1), "decision.beats."),
    "a negative margin": (experiment("decision", "margin", to=-1), "a number from 0 to 1"),
    "no controls": (experiment("decision", "controls", to=[]), "one or more distinct fits"),
    "a control twice": (experiment("decision", "controls", to=["random"] * 2), "distinct fits"),
    "the other rule": (experiment("decision", "rule", to="nulls"), "decision, rule: expected 'bootstrap'"),
    "a within-class metric": (experiment("decision", "metric", to="foscttm_in_class"), "decision, metric"),
    "another metric": (experiment("decision", "metric", to="recall@1"), "decision."),
    "no scores": (experiment("scores", to={}), "the number of scores"),
    "a control left out": (experiment("decision", "controls", to=["random"]), "extra: shuffled"),
    "the decision dropped": (
        experiment("decision", to=DROP),
        "decision: summary, view pair a__b: expected null",
    ),
    "the truth disowned": (manifest("paired", to=False), "manifest.json, paired"),
    "a key of plain maps": (manifest("map", "nulls", to=9), "extra: nulls"),
    "a seed dropped": (results("cells", to=lambda cells: cells[1:]), "missing: a__b__blind__seed0"),
    "scores kept back": (
        results("cells", 0, "fits", "blind", "scores", to=None),
        "cell a__b__blind__seed0, fits.blind.scores",
    ),
    "a group left out": (by_group(lambda groups: dict(list(groups.items())[1:])), "by_group: missing: g"),
    "groups reordered": (by_group(lambda groups: dict(reversed(groups.items()))), "its order"),
    "the paired map as the blind": (copied_map("paired", "blind__seed1"), "cell a__b__blind__seed1, map["),
    "one seed's map for another": (copied_map("random__seed0", "random__seed1"), "random__seed1, map["),
    "a zero row": (array("features/y/b.npy", np.zeros_like), "no rows of zeros"),
}
THINNED = {
    "splits that share a group": (
        experiment("scores", "exposed", "apart", to="group"),
        "no group in the gallery",
    ),
    "splits that share a source": (
        experiment("scores", "exposed", "apart", to="source"),
        "apart: score exposed",
    ),
    "sides that share a source": (experiment("fits", "blind", "apart", to=True), "apart: fit blind"),
    "sources hidden": (column("source", to=DROP), "set: exposed: expected one or more rows"),
    "other draws": (design("seed", to=lambda seed: seed + 1), "sides: items.json"),
    "a larger sample": (design("sets", "exposed", "sample", to=8), "sides: items.json, x, id"),
    "thinning that adds": (design("sets", "clean", "thin_to", to="fit"), "144 rows after thinning"),
    "a share with no selection": (design("sets", "thin", "share", to="x"), "extra: share"),
    "a group of one": (column("group", 1, to="alone"), "no group of one row, found ['alone']"),
    "too few groups to weigh": (
        both(
            column("group", to=merged),
            experiment("scores", "exposed", to=lambda score: score | {"by": ["group"], "weigh_groups": True}),
        ),
        "5 groups or more, found 1",
    ),
    "by a missing column": (
        both(column("group", to=DROP), experiment("scores", "exposed", "by", to=["group"])),
        "by: score exposed",
    ),
}
HELD = {
    "another part": (manifest("map", "split", "holdout", "part", to="fit"), "scored_pairs: cell a__b"),
    "a part of no rows": (manifest("map", "split", "holdout", "part", to="none"), "at least 5 scored pairs"),
    "a count for the part": (manifest("map", "split", "holdout", to=36), "the settings call for"),
    "a pair across parts": (setting("items.json", "y", "part", 0, to="fit"), "the part of row0"),
    "categories claimed": (manifest("items", "coco", to={"categories": True}), "the settings call for"),
    "a population": (setting("items.json", "tables", to={"population": {"id": []}}), "extra: tables"),
    "a file not pinned": (manifest("items", "files", to=["more.json"]), "missing: more.json"),
}
FORGERIES = {
    f"{study}, {name}": (study, *forgery)
    for study, table in (("selected", SELECTED), ("thinned", THINNED), ("held", HELD))
    for name, forgery in table.items()
}


@pytest.mark.parametrize(("study", "forge", "reason"), FORGERIES.values(), ids=FORGERIES)
def test_a_forgery(study, forge, reason, records, tmp_path):
    record = copy_record(records[study], tmp_path / "record")
    forge(record)
    reseal(record)
    rejected(record, reason)


def test_a_rehearsal_need_not_have_the_stated_sizes(selected):
    both(design("sets", "fit", "size", to=53), manifest("stand_in", to="Planted features"))(selected)
    reseal(selected)
    accepted(selected)


def test_every_witness(selected):
    for path in sorted(selected.glob("witnesses/*/*.npy")):
        honest = np.load(path)
        with edit_array(path) as damaged:
            if damaged.dtype == np.float64:
                damaged.flat[-1] += 1e-6
            elif "prices" in path.name:
                damaged.flat[damaged.argmin()] = 3
            else:
                damaged[:] = np.roll(damaged, 1, axis=-1)
        write_sums(selected)
        rejected(selected, f"cell {path.parent.name}, {path.stem.split('-')[0]}")
        np.save(path, honest)


def test_every_kind_of_value_and_an_unknown_key_in_every_kind_of_object(selected):
    every_kind_of_value_is_checked(selected, NAMES)


@pytest.mark.parametrize("name", ["manifest", "items", "results"])
def test_a_wrong_type_anywhere(name, selected):
    wrong_types_disagree(selected, name, NAMES)


def test_a_failed_cell_withholds_the_verdict_and_the_scores(selected):
    shutil.rmtree(selected / "witnesses/a__b__probe")
    results("cells", -1, to=failing)(selected)
    write_sums(selected)
    rejected(selected, "failed: summary: expected 1")
    results("summary", "failed", to=1)(selected)
    write_sums(selected)
    rejected(selected, "view_pairs: summary: expected 0 entries")
    with edit_json(selected / "results.json") as value:
        value["summary"] = {"cells": 8, "failed": 1, "view_pairs": [], "grade": None, "verdict": "withheld"}
        value["cells"][0]["fits"]["blind"] |= {"scores": None, "grading": None}
    write_sums(selected)
    assert refused(selected, "failed cells").findings.rows[-1] == {"cell": "a__b__probe", "status": "failed"}
    results("cells", 1, "fits", "blind", "scores", "test", "x_to_y", "foscttm", to=2)(selected)
    write_sums(selected)
    rejected(selected, "scores.test.x_to_y.foscttm: cell a__b__blind__seed1")


def test_limits(selected, monkeypatch):
    monkeypatch.setattr("replay.align.design.MOST_BOOTSTRAP_WORDS", 999)
    refused(selected, "at most 999 groups times draws, found 1,000")
    monkeypatch.setattr(design_population, "MOST_ROWS", 179)
    refused(selected, "at most 179 rows")
    manifest("seeds", to=list(range(4_000)))(selected)
    reseal(selected)
    refused(selected, "at most 10,000 cells, found 12,002")


def test_an_interval_is_that_of_the_draws_one_by_one():
    columns, draws = np.random.default_rng(0).random(7), 119
    words = stream(5, "design/bootstrap", 0, 7 * draws).tolist()
    means = sorted(np.mean([columns[word % 7] for word in words[7 * d : 7 * d + 7]]) for d in range(draws))
    interval = Estimator({"seed": 5, "bootstrap": draws}, Deadline()).estimate(columns[None])["interval"]
    assert interval == pytest.approx([means[2], means[116]], abs=1e-15)


@pytest.mark.parametrize(
    ("unpaired", "paired", "outcomes"),
    [
        ([0.7, 0.9], 0.9, {("beats", "both work")}),
        ([0.4, 0.9], 0.9, {("partial", "only paired works")}),
        ([0.5, 0.9], 0.9, {("beats", "both work")}),
        ([0.5 - 1e-9, 0.9], 0.9, {("beats", "both work"), ("partial", "only paired works")}),
        ([0.2, 0.9], 0.9, {("fails", "only paired works")}),
        ([0.2, 0.2], 0.2, {("fails", "neither works")}),
        ([0.9, 0.9], 0.2, {("beats", "investigate")}),
    ],
)
def test_the_decision(unpaired, paired, outcomes):
    """The control is at 0.1 and so is the margin. Only a comparison at equality has two outcomes."""
    rule = {"unpaired": "u", "paired": ["p"], "controls": ["c"], "margin": 0.1, "closes": 0.5}
    estimator, agreement = Estimator({"seed": 0, "bootstrap": 40}, Deadline()), Agreement("here")
    rows = {"u": unpaired, "p": [paired], "c": [0.1, 0.1]}
    grids, passed = {name: np.outer(row, np.ones(5)) for name, row in rows.items()}, set()
    for outcome in ("fails", "partial", "beats"):
        beats = {"u": outcome != "fails", "p": paired > 0.2}
        found = {"gains": {}, "beats": beats, "blind_outcome": outcome, "verdict": ""}
        with suppress(Disagreement):
            decision = by_bootstrap(rule, grids, estimator, found, agreement)
            passed.add((decision["blind_outcome"], decision["verdict"]))
    assert passed == outcomes
    assert agreement.borderline == (len(outcomes) > 1)
