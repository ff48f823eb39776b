"""Aligners and metrics that the replayer does not know, and those that one new file teaches it."""

import sys

import numpy as np
import pytest

from replay.align import aligners, metrics
from tests.replay.edits import array, manifest, results
from tests.replay.forging import copy_record, edit_json, places, reseal
from tests.replay.outcomes import accepted, refused, rejected

pytestmark = pytest.mark.usefixtures("one_thread")
MAP = "witnesses/a__b/identity.map.npy"
IDENTITY = """
import numpy as np

from replay.align.aligners import Aligner, Rebuilt

ALIGNERS = {"identity": Aligner("blind", lambda given: Rebuilt(np.eye(*given.widths)))}
"""
RIVALS = """
from replay.align.metrics import Metric

METRICS = {"rivals": Metric(lambda ranks: (ranks.ahead + ranks.level - 1) / 2, less_is_better=True)}
"""


@pytest.fixture
def baseline(map_records, tmp_path):
    return copy_record(map_records["baseline"], tmp_path / "record")


@pytest.fixture
def drop_in(tmp_path, monkeypatch):
    def add(package, text):
        (tmp_path / "toy.py").write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])

    yield add
    for package in (aligners, metrics):
        sys.modules.pop(f"{package.__name__}.toy", None)


def forged(record, forge):
    forge(record)
    reseal(record)
    return record


def test_an_unknown_aligner_is_scored_and_not_proved(baseline):
    findings = accepted(baseline)
    assert "identity" in [row["fit"] for row in findings.rows]
    assert any(claim.endswith("does not know their aligners: identity") for claim in findings.not_proved)


@pytest.mark.parametrize(
    ("forge", "reason"),
    [
        (array(MAP, lambda w: w[::-1].copy()), "fits.identity.scores.scored"),
        (array(MAP, lambda w: w * 2e6), "no entry above 1e+06"),
        (array(MAP, lambda w: w[1:]), "float64 of shape (5, 5)"),
        (array("witnesses/a__b/identity.x-mean.npy", np.zeros_like), "identity.x-mean["),
        (results("cells", 0, "fits", "identity", "details", to={"cost": 1}), "extra: cost"),
    ],
)
def test_an_unknown_aligner_is_held_to_its_stored_map(forge, reason, baseline):
    rejected(forged(baseline, forge), reason)


def test_a_decision_on_an_unknown_aligner_cannot_be_checked(baseline):
    refused(forged(baseline, manifest("map", "decision", "unpaired", to="identity")), "aligner 'identity'")


def test_one_file_adds_an_aligner(baseline, drop_in):
    drop_in(aligners, IDENTITY)
    assert not any("identity" in claim for claim in accepted(baseline).not_proved)
    rejected(forged(baseline, array(MAP, lambda w: 2 * w)), "witness: cell a__b, identity.map[")


def test_one_file_adds_a_metric(baseline, drop_in):
    """`rivals` is FOSCTTM times the 19 other rows of the gallery."""
    with edit_json(baseline / "results.json") as value:
        for trail, direction in list(places(value)):
            if trail[-1] in ("x_to_y", "y_to_x"):
                old = direction["foscttm"]
                direction["rivals"] = (
                    old | {"seeds": [19 * old["mean"]], "mean": 19 * old["mean"]}
                    if isinstance(old, dict)
                    else 19 * old
                )
    forged(baseline, manifest("map", "metrics", to=lambda names: [*names, "rivals"]))
    refused(baseline, "does not know rivals")
    drop_in(metrics, RIVALS)
    accepted(baseline)
    forge = results(
        "cells", 0, "fits", "ridge", "scores", "scored", "y_to_x", "rivals", to=lambda v: v + 1e-6
    )
    rejected(forged(baseline, forge), "y_to_x.rivals")
