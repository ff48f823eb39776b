"""Forged `map` records whose hashes and pins all fit. Each is rejected for its own reason."""

import json

import numpy as np
import pytest

from replay.verify import verify
from tests.replay import forging
from tests.replay.edits import DROP, array, manifest, results, setting
from tests.replay.forging import copy_record, edit_array, edit_json, reseal, write_sums
from tests.replay.outcomes import accepted, refused, rejected
from tests.replay.test_forgeries import failing

pytestmark = pytest.mark.usefixtures("one_thread")
CELL = "witnesses/a__b"
TRAINED = {"aligner": "ridge", "x": "training", "y": "training"}


def witness(name, change):
    return array(f"{CELL}/{name}.npy", change)


def solver(*trail, to):
    return manifest("map", "solver", *trail, to=to)


def fit(*trail, to):
    return manifest("map", "fits", *trail, to=to)


def rule(key, to):
    return manifest("map", "decision", key, to=to)


def reversed_keys(entries):
    return dict(reversed(entries.items()))


def swap_first(name):
    """Exchange the numbers 0 and 1, which leaves labels and columns well formed."""
    return witness(name, lambda a: np.where(a < 2, 1 - a.astype(int), a))


def paired_map(record):
    x, y = (np.load(record / f"features/{name}.npy").astype(float) for name in ("x/a", "y/b"))
    left, _, right = np.linalg.svd((x - x.mean(0)).T @ (y - y.mean(0)), full_matrices=False)
    np.save(record / CELL / "map.npy", left @ right)


def gate_as_blind(record):
    for part in ("columns", "prices"):
        np.save(record / CELL / f"paper-{part}.npy", np.load(record / CELL / f"gate-{part}.npy"))


def other_choice(name):
    return "paper" if name == "challenger" else "challenger"


FORGERIES = {
    "the paired map as the blind one": (paired_map, "witness: cell a__b, map["),
    "the gate's chain as the blind one": (gate_as_blind, "assignment: cell a__b, paper[0]"),
    "an assignment not optimal": (swap_first("paper-columns"), "assignment: cell a__b, paper[0]"),
    "an opening not optimal": (swap_first("opening-columns"), "assignment: cell a__b, opening[0:24]"),
    "a column used twice": (witness("gate-columns", lambda a: a // 2), "permutation: cell a__b, gate[0]"),
    "a negative column": (witness("gate-columns", lambda a: a.astype(int) - 24), "values from 0 to 23"),
    "prices that prove nothing": (witness("paper-prices", np.zeros_like), "from optimal"),
    "prices that swamp the scores": (witness("paper-prices", lambda a: a + 1e9), "values from 0 to 3"),
    "prices in float64": (witness("paper-prices", lambda a: a.astype(float)), "expected float32"),
    "a chain cut short": (witness("paper-columns", lambda a: a[:-1]), "integers of shape (3, 24)"),
    "labels that do not fit": (
        witness("restart-x-labels", np.sort),
        "k-means: cell a__b, restart-x-labels[0]",
    ),
    "an empty cluster": (witness("trial-y-labels", lambda a: a // 2), "each label from 0 to 2"),
    "clusters mismatched": (
        witness("restart-y-labels", lambda a: (a + 1) % 4),
        "cluster matching: cell a__b",
    ),
    "a trial's clusters mismatched": (swap_first("trial-x-labels"), "cluster matching: cell a__b, trial["),
    "a basis of one's own": (witness("x-basis", lambda a: np.eye(*a.shape)), "the variance kept"),
    "a basis that overflows": (witness("y-basis", lambda a: a * 1e300), "orthonormal columns"),
    "a worse trial kept": (
        witness("round0-kept", lambda a: np.sort([3 - a.sum(), a[0]])),
        "no dropped trials",
    ),
    "a trial kept twice": (witness("round0-kept", lambda a: a[[0, 0]]), "in increasing order"),
    "the worse run chosen": (
        results("cells", 0, "fits", "blind", "details", "chosen", to=other_choice),
        "chosen: cell a__b",
    ),
    "a null dropped": (
        results("cells", 0, "decision", "null_foscttm", to=lambda a: a[:-1]),
        "3 entries, found 2",
    ),
    "the truth edited": (setting("items.json", "y", "id", to=lambda a: a[::-1]), "y-mean["),
    "classes edited": (
        setting("items.json", "y", "class", to=lambda a: a[::-1]),
        "fits.blind.scores.scored.x_to_y",
    ),
    "a column not called for": (setting("items.json", "x", "pair", to=[None] * 100), "the settings call for"),
    "a zero row": (array("features/x/a.npy", lambda a: a * np.arange(100)[:, None]), "no rows of zeros"),
    "the seed changed": (manifest("seeds", to=[1]), "seed: cell a__b"),
    "the truth disowned": (manifest("paired", to=False), "0, as no truth is known"),
    "all pairs held out": (manifest("map", "split", "holdout", to=10**30), "at least 2 fit pairs"),
    "all pairs known": (manifest("map", "split", "pairs", to=10**30), "at least 5 scored pairs"),
    "endless steps": (solver("steps", to=10**12), "an integer from 0 to 10,000"),
    "many steps": (solver("steps", to=10_000), "shape (10001, 24)"),
    "many trials": (solver("search", "trials", to=1_000), "shape (1000, 2, 20)"),
    "no rounds": (solver("search", "rounds", to=[]), "the number of rounds"),
    "no cluster counts": (solver("search", "clusters", to=[]), "the number of search clusters"),
    "more clusters than rows": (solver("clusters", to=250), "a batch of at least 250 rows"),
    "a negative margin": (rule("margin", to=-1), "a number from 0 to 100"),
    "a wider margin": (rule("margin", to=50), "decision.to_beat: cell a__b"),
    "the challenger hidden": (fit("blind", "aligner", to="paper"), "extra: challenger"),
    "a last round that keeps two": (solver("search", "rounds", 1, "keep", to=2), "the last round's keep"),
    "no row sets": (manifest("map", "split", to=DROP), "either split or design"),
    "a design as well": (
        manifest("map", "design", to={"seed": 0, "sets": {}, "bootstrap": 40}),
        "either split or design",
    ),
    "three files of labels": (manifest("map", "split", "labels", to=["x.txt"] * 3), "at most two files"),
    "a control first": (manifest("map", "fits", to=reversed_keys), "a blind fit first"),
    "no fits": (manifest("map", "fits", to={}), "the number of fits"),
    "a blind fit on pairs": (fit("blind", "x", to="training"), "fits, blind, x: expected 'unpaired'"),
    "a paired fit on scored rows": (fit("paired", "x", to="scored"), "fits, paired, x: expected 'training'"),
    "a shuffled blind fit": (fit("blind", "shuffled", to=True), "fits, blind, shuffled"),
    "a fit called apart": (fit("blind", "apart", to=True), "fits, blind, apart"),
    "a probe": (fit("ridge", "aligner", to="probe"), "no probe with a split"),
    "an aligner ill spelt": (fit("ridge", "aligner", to="Ridge"), "fits, ridge, aligner"),
    "another supervised aligner": (fit("ridge", "aligner", to="procrustes"), "fits.ridge.scores"),
    "a fit left out": (results("cells", 0, "fits", "ridge", to=DROP), "fits: missing: ridge"),
    "fits reordered": (results("cells", 0, "fits", to=reversed_keys), "their order"),
    "scores kept back": (results("cells", 0, "fits", "ridge", "scores", to=None), "fits.ridge.scores"),
    "one way only": (manifest("map", "scores", "scored", "both_ways", to=False), "scores.scored.both_ways"),
    "a metric unlisted": (manifest("map", "metrics", to=lambda a: a[:-1]), "extra: recall_in_class@10"),
    "a metric twice": (manifest("map", "metrics", to=lambda a: a + a[:1]), "distinct names"),
    "no FOSCTTM to judge": (manifest("map", "metrics", to=lambda a: a[1:]), "foscttm among them"),
    "an effect": (manifest("map", "effects", "e", to={"of": "ridge", "less": "paired"}), "number of effects"),
    "the other rule": (rule("rule", to="bootstrap"), "decision, rule: expected 'nulls'"),
    "another metric judged": (rule("metric", to="recall@1"), "decision, metric"),
    "a shorter way to come": (rule("closes", to=0.1), "decision, closes: expected 0.5"),
    "one null": (rule("nulls", to=1), "from 2 to 999"),
    "ridge as the paired fit": (rule("paired", to=["ridge"]), "expected ['procrustes']"),
    "the controls exchanged": (rule("controls", to=lambda a: a[::-1]), "expected ['procrustes', 'random']"),
    "the paired fit as the blind": (rule("unpaired", to="paired"), "decision, unpaired"),
    "the decision disowned": (manifest("map", "decision", to=DROP), "fits.random.scores"),
}


@pytest.mark.parametrize(("forge", "reason"), FORGERIES.values(), ids=FORGERIES)
def test_a_forgery(forge, reason, map_record):
    forge(map_record)
    reseal(map_record)
    rejected(map_record, reason)


def test_every_part_of_every_witness(map_record):
    """Each restart and each step is damaged in turn, so that none can go unchecked."""
    for path in sorted((map_record / CELL).iterdir()):
        honest = np.load(path)
        for place in np.ndindex(honest.shape[:-1]):
            with edit_array(path) as damaged:
                part = damaged[place]
                if "prices" in path.name:
                    part[part.argmin()] = 3
                elif "kept" in path.name:
                    part[0] = (part[0] + 1) % 3
                elif honest.dtype == np.float64:
                    part[-1] += 1e-6
                else:
                    part[:] = np.roll(part, 1)
            write_sums(map_record)
            rejected(map_record, path.stem.removesuffix("-prices").removesuffix("-columns"))
            np.save(path, honest)


def is_worth_trying(trail, name="search"):
    """The same code estimates every fit, and one record's fits are like another's. The sweep tries all."""
    fit = "identity" if name == "baseline" else "blind"
    return fit in trail or (name != "baseline" and not {"view_pairs", "scored"} <= set(trail))


@pytest.mark.parametrize("name", ["search", "unpaired", "baseline"])
def test_any_one_value_of_the_results(name, map_records, tmp_path):
    record = copy_record(map_records[name], tmp_path / "record")
    honest = json.loads((record / "results.json").read_bytes())
    for trail, forged in forging.single_changes(honest, step=1e-6):
        if not is_worth_trying(trail, name):
            continue
        (record / "results.json").write_text(json.dumps(forged))
        write_sums(record)
        rejected(record, [key for key in trail if isinstance(key, str)][-1])


def test_an_unknown_key_in_any_object(map_record):
    honest = json.loads((map_record / "results.json").read_bytes())
    for trail, old in forging.places(honest):
        if isinstance(old, dict) and is_worth_trying(trail):
            (map_record / "results.json").write_text(
                json.dumps(forging.replaced(honest, trail, old | {"z": 1}))
            )
            write_sums(map_record)
            rejected(map_record, "extra: z")


def test_any_one_setting(map_record):
    honest = json.loads((map_record / "manifest.json").read_bytes())
    for trail, forged in forging.single_changes(honest["map"], step=10):
        # The format says that effort cannot be checked, and an unknown aligner only claims less.
        if trail not in (("solver", "effort"), ("fits", "pairs-only", "aligner")):
            (map_record / "manifest.json").write_text(json.dumps(honest | {"map": forged}))
            reseal(map_record)
            is_metric = trail[0] == "metrics" and "foscttm" in forged["metrics"]
            is_unknown = is_metric or trail == ("fits", "blind", "aligner")
            assert verify(map_record).exit_code == (2 if is_unknown else 1), trail


@pytest.mark.parametrize("name", ["manifest", "results"])
def test_a_wrong_type_anywhere(name, map_record):
    path = map_record / f"{name}.json"
    honest = json.loads(path.read_bytes())
    for trail, old in forging.places(honest):
        # The controls' scores are compared by the same code as the blind map's.
        if name == "manifest" or "scored" not in trail or "blind" in trail:
            for wrong in (True, [[]]):
                if type(wrong) is not type(old):
                    path.write_text(json.dumps(forging.replaced(honest, trail, wrong)))
                    reseal(map_record)
                    assert verify(map_record).exit_code == 1, (trail, wrong)


def test_a_chain_that_stops_before_it_settles(map_records, tmp_path):
    record = copy_record(map_records["settled"], tmp_path / "record")
    with edit_array(record / "witnesses/x__y__seed1/paper-columns.npy") as columns:
        columns[-1] = np.roll(columns[-1], 1)
    write_sums(record)
    rejected(record, "chain: cell x__y__seed1, paper-columns.npy")


@pytest.mark.parametrize(("pair", "reason"), [(0, "each of 0 to 2 once"), (None, "the id of pair")])
def test_known_pairs_edited(pair, reason, map_records, tmp_path):
    record = copy_record(map_records["rank-deficient"], tmp_path / "record")
    with edit_json(record / "items.json") as items:
        items["y"]["pair"] = [pair, *items["y"]["pair"][:-1]]
    reseal(record)
    rejected(record, reason)


def test_a_record_that_keeps_a_copy_of_a_pair(map_records, tmp_path):
    """The edit is one unit in the last place, so only the split can tell."""
    record = copy_record(map_records["near-copy"], tmp_path / "record")
    [path] = (record / "features/y").iterdir()
    with edit_array(path) as y:
        y[-1] = y[0]
    write_sums(record)
    rejected(record, "scored_pairs: cell x__y: expected 19, found 20")


@pytest.mark.parametrize(
    ("forge", "reason"),
    [
        (manifest("map", "split", "holdout", to=0), "holdout: expected 'fifth'"),
        (manifest("map", "scores", to={}), "missing: scored"),
        (
            manifest("map", "fits", to=lambda fits: fits | {"r": fits["blind"] | TRAINED}),
            "blind ones only",
        ),
    ],
)
def test_what_needs_a_truth(forge, reason, map_records, tmp_path):
    record = copy_record(map_records["unpaired"], tmp_path / "record")
    forge(record)
    reseal(record)
    rejected(record, reason)


def test_a_view_that_is_too_wide(map_record):
    np.save(map_record / "features/x/a.npy", np.ones((100, 8_193), np.float32))
    write_sums(map_record)
    refused(map_record, "at most 8,192 columns")


def test_a_failed_cell_withholds_the_verdict(map_record):
    accepted(map_record)
    for path in (map_record / CELL).iterdir():
        path.unlink()
    results("cells", 0, to=failing)(map_record)
    write_sums(map_record)
    rejected(map_record, "failed: summary")
    results("summary", to={"cells": 1, "failed": 1, "view_pairs": [], "grade": None, "verdict": "withheld"})(
        map_record
    )
    write_sums(map_record)
    assert refused(map_record, "failed cells").findings.summary["verdict"] == "withheld"
