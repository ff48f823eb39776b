"""A capsule with a bug still writes a well-formed, sealed record. Replay must disagree with it."""

import json
from functools import cache

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from replay.verify import AGREES, DISAGREES, verify
from tests.claims import studies
from tests.claims.bugs import BUGS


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
    """Rows of y repeat."""
    x, y = related(120, 6, 0.3)
    trials = {"trials": 3, "clusters": [3, 5], "rounds": [{"batch": 30, "steps": 1, "keep": 1}]}
    settings = {"clusters": 5, "restarts": 2, "steps": 2, "effort": 50, "nulls": 4, "search": trials}
    settings |= {"holdout": holdout, "pairs": 2}
    return {"analysis": "map", "map": settings} | studies.views(folder, x, np.sign(y))


def map_with_a_baseline(folder):
    """The repeated rows are scored, so similarities tie."""
    manifest = plain_map(folder)
    classes = studies.lines(folder / "classes.txt", (f"kind {row % 3}" for row in range(120)))
    manifest["map"] |= {"method": "paper", "baselines": ["identity"], "labels": [classes]}
    manifest["map"]["near_copies"] = "ignore"
    return manifest


def designed(folder):
    manifest = studies.designed(folder, np.random.default_rng(0), "random")
    manifest["map"]["design"]["fits"]["probe"]["priors"] = True
    manifest["map"]["design"]["sets"]["test"]["sample"] = 17  # Groups of unequal size.
    manifest["map"]["design"]["decision"]["measure"] = "foscttm"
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
    "map with a baseline": map_with_a_baseline,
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


@pytest.mark.parametrize("study", STUDIES)
def test_without_a_bug_a_study_replays_and_repeats_to_the_byte(study, sound, tmp_path):
    assert verify(sound(study)).exit_code == AGREES
    assert findings(record_of(study, tmp_path)) == findings(sound(study))


@pytest.mark.parametrize(
    ("study", "bug"),
    [pytest.param(study, bug, id=name) for study in BUGS for name, bug in BUGS[study].items()],
)
def test_replay_catches(study, bug, sound, tmp_path):
    expected = findings(sound(study))  # This also loads every module that the bug must reach.
    with bug():
        record = record_of(study, tmp_path)
    assert findings(record) != expected, "the bug had no effect"
    assert not json.loads((record / "results.json").read_bytes())["summary"]["failed"], "the bug is a crash"
    outcome = verify(record)
    assert outcome.exit_code == DISAGREES
    assert outcome.error.check != "form", "the bug only breaks the record's form"
