"""A capsule with a bug still writes a well-formed, sealed record. Replay must disagree with it."""

import inspect
import json
import textwrap
from functools import cache

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from capsule import draws
from capsule.analyses import map as map_analysis
from capsule.analyses.designed import fitting
from capsule.analyses.match import cell as match_cell
from capsule.analyses.match.maths import conditions, diagnostics, exhaustive, fields, gate, search
from capsule.analyses.overlap.maths import duplicates, join
from capsule.design import controls, summary
from capsule.maps import blind, refine, retrieval, scoring, split, starts, verdict
from capsule.solvers import kmeans, linear
from replay.verify import AGREES, DISAGREES, verify
from tests.claims import studies

# By study: the bug, the function that gets it, the text that is replaced, and what replaces it.
BUGS = {
    "enumerated": [
        ("a mean over the diagonal too", fields.mean_product, "n * (n - 1)", "n * n"),
        (
            "features rounded to float32",
            fields.cosine,
            "_summable(features)",
            "_summable(np.float32(features))",
        ),
        ("a rank that is off by one", exhaustive.standing, "cheaper + 1", "cheaper + 2"),
        (
            "an enumeration that skips blocks",
            exhaustive.standing,
            "range(len(blocks))",
            "range(1, len(blocks))",
        ),
        ("the last optimum for the first", exhaustive.solve, "min(firsts)", "max(firsts)"),
        ("a solver that sees the true order", match_cell._shuffle, "return ", "return np.arange(n); "),
        ("no tolerance for ties", fields.tolerance, "TIE_TOLERANCE", "-0.0"),
    ],
    "searched": [
        ("a search that never descends", search._settled, "_distinct(settled)", "_distinct(states)"),
        ("a gate that tries no swap", gate.judge, ", best_swap(level_a, level_b, truth))", ", truth[::-1])"),
        ("a search that counts as proof", gate.judge, 'gate != "deeper", missed', "True, missed"),
        ("the trailing eigenvectors", conditions.leading_basis, ", ::-1]", ", :]"),
        ("the same noise on both sides", match_cell._field, "noise/{side}", "noise/x"),
        ("hub terms over n - 1", fields.without_hubs, "- 2", "- 1"),
        (
            "an item that is its own neighbour",
            diagnostics.neighbour_overlap,
            "np.delete(field.distances[row], row)",
            "field.distances[row]",
        ),
    ],
    "map": [
        ("a mean of one row too few", linear.mean_direction, "/ len(rows)", "/ (len(rows) - 1)"),
        ("scored rows in the solver's mean", blind.pose, "mean_direction(x[rows.x])", "mean_direction(x)"),
        ("scored rows in a control's mean", scoring.paired_controls, "x[training[:, 0]]", "x"),
        ("halves that overlap", split.paired, "fit[half : 2 * half, 1]", "fit[half - 1 : 2 * half - 1, 1]"),
        ("held-out pairs that are fitted too", split.paired, "pairs[~held]", "pairs[~np.roll(held, 1)]"),
        ("a solver that sees stored order", split._solver_rows, "sides.append(", "sides.append(rows) or ("),
        ("a midrank that is off by one", retrieval.foscttm, "ranks.level - 1", "ranks.level"),
        ("ties that go to the partner", retrieval.ranking, "(ranks.level - ranks.ahead)", "1"),
        ("k-means that stops at once", kmeans.cluster, "<= SETTLED", "<= np.inf"),
        (
            "clusters that are never matched",
            starts.cluster_start,
            "    matrix = ",
            "    partner = np.sort(partner); matrix = ",
        ),
        ("an assignment of the wrong sign", refine.assign, "left[rows] @", "-left[rows] @"),
        ("known pairs that are ignored", refine.refine, " + problem.known", ""),
        ("the worse of two fits", blind.fit, "max(chains", "min(chains"),
        ("the worst trials kept", blind._challenger_start, "-chains[trial]", "chains[trial]"),
        ("ridge with another alpha", linear.ridge, "np.eye", "1.5 * np.eye"),
        ("a null that keeps its partners", scoring.null_controls, "np.roll(order, -1)", "order"),
        ("the worst null as the bar", verdict.threshold, "min(", "max("),
        (
            "a gate upside down",
            map_analysis.run_cell,
            "chain.objective, fit.objectives[fit.chosen]",
            "fit.objectives[fit.chosen], chain.objective",
        ),
    ],
    "map of all rows": [
        ("controls scored on their own pairs", scoring.paired_controls, "split.scored[asked, 0]", "[]"),
    ],
    "designed": [
        ("a shuffle that leaves its groups", controls.wrong_partners, "groups[order]", "0 * order"),
        ("a bootstrap that is off by one", summary.estimate, "-1 - tail", "-2 - tail"),
        ("groups weighed by their size", summary._grids, " if score.weigh_groups", " if False"),
        ("an effect of the wrong sign", summary.summarise_pairing, "grid - grids", "-grid + grids"),
        (
            "test rows in a fit's mean",
            fitting.run_cell,
            "mean_direction(features)",
            "mean_direction(x if side == 'x' else y)",
        ),
        ("a probe that is not centred", controls.probe, "np.outer(", "0 * np.outer("),
        ("draws that ignore the seed", draws.words, "{seed}", "0"),
    ],
    "overlap": [
        ("a direct join", join.Join.__init__, "[source] if mapping is None", "[source] if True"),
        (
            "only a source's first link",
            join.Join.__init__,
            "mapping.get(source, ())",
            "mapping.get(source, ())[:1]",
        ),
        ("sources counted as rows", join._tally, "sum(counts)", "len(counts)"),
        ("a search that skips a row", duplicates._Nearest.confirmed, "self.nearest >= 0", "self.nearest > 0"),
        ("copies found by name", duplicates.copies, "if content in first", "if theirs.get(path) == content"),
    ],
}


def related(count, width, noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, width)) * np.linspace(2, 1, width)
    return x, x @ np.linalg.qr(rng.normal(size=(width, width)))[0] + noise * rng.normal(size=x.shape)


def enumerated(folder):
    """Two of x's rows are all but equal, so optima tie."""
    x, y = related(6, 4, 1.5)
    x[1] = x[0] + 1e-12
    return {"analysis": "match", "seeds": [0, 1]} | studies.views(folder, x, y)


def searched(folder):
    rungs = {"full": {}, "rank": {"rank": 2}, "noise": {"noise": 1.0}, "hubless": {"remove_hubs": True}}
    settings = {"search": "spectral", "effort": 0.2, "conditions": rungs}
    return {"analysis": "match", "match": settings} | studies.views(folder, *related(14, 5, 0.1))


def plain_map(folder, holdout=20):
    """Rows of y repeat, so similarities tie."""
    x, y = related(120, 6, 0.3)
    trials = {"trials": 3, "clusters": [3, 5], "rounds": [{"batch": 30, "steps": 1, "keep": 1}]}
    settings = {"clusters": 5, "restarts": 2, "steps": 2, "effort": 50, "nulls": 4, "search": trials}
    settings |= {"holdout": holdout, "pairs": 2}
    return {"analysis": "map", "map": settings} | studies.views(folder, x, np.sign(y))


def designed(folder):
    manifest = studies.designed(folder, np.random.default_rng(0), "random")
    manifest["map"]["design"]["fits"]["probe"]["priors"] = True
    manifest["map"]["design"]["sets"]["test"]["sample"] = 17  # Groups of unequal size.
    return manifest | studies.views(folder, *related(len(np.load(folder / "x.npy")), 6, 1.0))


def overlap(folder):
    x, _ = related(8, 16, 0)
    for name, contents in (("ours", "abc"), ("theirs", "acd")):
        (folder / name).mkdir()
        for number, content in enumerate(contents):
            studies.lines(folder / name / f"{number}.txt", content)
    settings = {
        "sources": studies.lines(folder / "sources.txt", [1, 1, 2, 3]),
        "splits": {"val": studies.lines(folder / "val.txt", [3, 10, 21])},
        "mapping": studies.lines(folder / "links.csv", ["image_id,coco_id", "1,10", "2,20", "2,21"]),
        "folders": ["ours", "theirs"],
    }
    return {"analysis": "overlap", "paired": False, "overlap": settings} | studies.views(folder, x, x[:3])


STUDIES = {
    "enumerated": enumerated,
    "searched": searched,
    "map": plain_map,
    "map of all rows": lambda folder: plain_map(folder, holdout=0),
    "designed": designed,
    "overlap": overlap,
}


def record_of(study, folder):
    with threadpool_limits(1):
        return studies.make(folder, STUDIES[study](folder))


def findings(record):
    """The hash of each file but the one that holds the timings."""
    return {line for line in (record / "SHA256SUMS").read_text().splitlines() if "environment" not in line}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return cache(lambda study: record_of(study, tmp_path_factory.mktemp("sound")))


def plant(monkeypatch, function, old, new):
    """Swapping the function's code reaches every module that has imported it."""
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1, f"{function.__qualname__} has changed: plant this bug anew"
    exec(source.replace(old, new), dict(function.__globals__), defined := {})
    monkeypatch.setattr(function, "__code__", defined[function.__name__].__code__)


@pytest.mark.parametrize("study", STUDIES)
def test_without_a_bug_a_study_replays_and_repeats_to_the_byte(study, sound, tmp_path):
    assert verify(sound(study)).exit_code == AGREES
    assert findings(record_of(study, tmp_path)) == findings(sound(study))


@pytest.mark.parametrize(
    ("study", "bug"), [pytest.param(study, bug, id=name) for study in BUGS for name, *bug in BUGS[study]]
)
def test_replay_catches(study, bug, sound, monkeypatch, tmp_path):
    expected = findings(sound(study))
    plant(monkeypatch, *bug)
    record = record_of(study, tmp_path)
    assert findings(record) != expected, "the bug had no effect"
    assert not json.loads((record / "results.json").read_bytes())["summary"]["failed"], "the bug is a crash"
    assert verify(record).exit_code == DISAGREES
