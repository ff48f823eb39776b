"""Every analysis gives the same bytes on any number of threads, at sizes that BLAS would divide up."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

import capsule
from capsule.parallel import fixed_threads
from capsule.study.lock import pin_protocol, write_lock
from capsule.study.manifest import read_manifest
from tests import stand_ins
from tests.run.support import essence

ROUNDS = [{"batch": 128, "steps": 1, "keep": 1}]
BRIEF = {"clusters": 6, "restarts": 2, "steps": 1, "effort": 50, "search": {"trials": 2, "rounds": ROUNDS}}


@cache  # Making them takes BLAS too.
def sides(rows, widths):
    return stand_ins.shared_geometry(np.arange(rows) % 6, range(rows), widths)


def of_study(folder, manifest, x, y):
    views = {side: {side: {"features": f"{side}.npy"}} for side in "xy"}
    study = stand_ins.write_study(folder / "study", {"name": "threads", **views, **manifest})
    np.save(study / "x.npy", x)
    np.save(study / "y.npy", y)
    rows = (f"{row},{'test' if row % 5 == 0 else 'fit'},c{row % 6}\n" for row in range(len(x)))
    (study / "items.csv").write_text("".join(["id,part,class kind\n", *rows]))
    write_lock(study, pin_protocol(read_manifest(study), study))
    return essence(capsule.run_study(study, out=folder / "record", device="cpu").path)


def enumerated(folder):
    with patch("capsule.analyses.match.maths.enumeration.FEWEST_COSTS_FOR_A_THREAD", 1):
        return essence(capsule.match(*sides(10, (384, 768)), out=folder / "record").path)


def searched(folder):
    conditions = {"plain": {}, "harder": {"rank": 6, "noise": 0.1, "remove_hubs": True}}
    manifest = {"analysis": "match", "match": {"effort": 0.01, "conditions": conditions}}
    return of_study(folder, manifest, *sides(410, (384, 768)))


def plain_map(folder):
    found = capsule.align(*sides(1_500, (130, 768)), out=folder / "record", device="cpu", nulls=3, **BRIEF)
    return essence(found.path)


def designed_map(folder):
    fits = {kind: {"kind": kind, "x": "fit", "y": "fit"} for kind in ("blind", "ridge")}
    design = {
        "sets": {part: {"part": part} for part in ("fit", "test")},
        "fits": fits | {"probe": {"kind": "probe", "x": "fit", "classes": "kind"}},
        "scores": {"test": {"queries": "test", "gallery": "test"}},
    }
    manifest = {"analysis": "map", "items": {"table": "items.csv"}, "map": BRIEF | {"design": design}}
    return of_study(folder, manifest, *sides(1_000, (520, 100)))


def overlap(folder):
    """Each row of y has several near-duplicates in every block of x, which only rounding tells apart."""
    random = np.random.default_rng(0)
    y = random.normal(size=(700, 384))
    x = np.tile(y, (7, 1)) + 1e-5 * random.normal(size=(4_900, 384))
    return essence(capsule.overlap(features=(x, y), out=folder / "record").path)


def estimator(folder):
    x, y = sides(700, (384, 200))
    fitted = capsule.Rosetta(device="cpu", **BRIEF).fit(x, y)
    return [fitted.map_.tobytes(), fitted.objective_, fitted.transform(x).tobytes(), fitted.score(x, y)]


@pytest.mark.parametrize("analysis", [enumerated, searched, plain_map, designed_map, overlap, estimator])
def test_threads_change_no_byte(analysis, tmp_path):
    found = []
    for threads in (1, 2, 5):
        with fixed_threads(threads):
            found.append(analysis(tmp_path / str(threads)))
    assert found[0] == found[1] == found[2]
