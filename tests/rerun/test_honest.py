import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import capsule as api
from benchmarks.planted import planted
from tests.align.conftest import QUICK
from tests.conftest import ROOT, assert_replays
from tests.replay.forging import edit_json, reseal
from tests.rerun.conftest import RELEASED
from tests.stand_ins import write_study

FINISHED = sorted(path for path in (RELEASED / "records").iterdir() if path.name != "match-failed")
UNDECIDED = {"design-described", "map-unpaired", "map-unpaired-labels", "match-unpaired", "deposit.zip"}


@pytest.mark.parametrize("record", [*FINISHED, RELEASED / "deposit.zip"], ids=lambda path: path.name)
def test_each_kind_is_confirmed_and_then_repeated_exactly_from_its_inputs(record, rerun):
    first = rerun(record, "--out", "again")
    expected = ("no verdict", None) if record.name in UNDECIDED else ("confirmed", True)
    assert (first["outcome"], first["confirmed"]) == expected and first["comparison"]["figures"]
    assert not first["exact"] and "format 1" in first["notes"][0]
    assert not Path("again/chronology").exists()
    assert_replays("again")
    second = rerun("again", "--inputs", RELEASED)
    assert second["exact"] and second["results_digest"] == first["results_digest"]
    assert second["outcome"] == first["outcome"] and second["record"] is None


def test_the_results_digest_leaves_out_the_environment_and_the_chronology(capsule, rerun):
    printed = json.loads(capsule("run", RELEASED / "studies/registered", "--out", "record", "--json").stdout)
    lines = Path("record/SHA256SUMS").read_bytes().splitlines(keepends=True)
    kept = [line for line in lines if not line[66:].startswith((b"environment.json\n", b"chronology/"))]
    digest = hashlib.sha256(b"".join(kept)).hexdigest()
    assert len(kept) < len(lines) - 1 and printed["results_digest"] == digest
    assert digest in api.load("record").report("report.html").read_text()
    assert digest in capsule("run", RELEASED / "studies/registered", "--out", "another").stdout
    told = capsule("rerun", "record").stdout
    assert "Confirmed" in told and "The rerun is exact" in told and digest in told
    assert "The rerun's verdict:" in told and "The figures differ" not in told
    assert sorted(path.name for path in Path().iterdir()) == ["another", "record", "report.html"]


def test_no_verdict_is_not_called_confirmed(capsule):
    told = capsule("rerun", RELEASED / "records/design-described")
    assert told.returncode == 0 and "gives no verdict" in told.stdout and "onfirmed" not in told.stdout


def test_a_rehearsal_says_so_first(capsule, released):
    with edit_json((record := released("match-enumerated")) / "manifest.json") as manifest:
        manifest["stand_in"] = "made-up numbers"
    reseal(record)
    assert capsule("rerun", record).stdout.startswith("This is a rehearsal")
    assert "made-up numbers" in capsule("compare", RELEASED / "deposit.zip", record).stdout


def test_baselines_known_pairs_and_several_seeds_come_back():
    x, y, labels = planted(150, clusters=6)
    options = {"baselines": ["identity", "paper"], "pairs": [(0, 0), (5, 5)], "margin": 2, "nulls": 5}
    result = api.align(x, y[:, :32], labels=labels, seed=3, seeds=2, holdout=40, **QUICK, **options)
    assert api.rerun(result).exact
    assert api.rerun(result, seed=np.int64(10)).result.manifest["seeds"] == [10, 11]


def test_the_synthetic_world_needs_no_files(capsule, rerun, tmp_path):
    views = {"x": {"pixels": {"world": "pixels"}}, "y": {"captions": {"world": "captions"}}}
    manifest = {"name": "world", "analysis": "match", "items": {"world": {"scenes": 6}}} | views
    capsule("lock", write_study(tmp_path / "study", manifest))
    capsule("run", "study", "--out", "record")
    Path("empty").mkdir()
    assert rerun("record")["exact"] and rerun("record", "--inputs", "empty")["exact"]


def test_it_needs_neither_torch_nor_pictures_even_beside_a_gpu(tmp_path):
    (tmp_path / "nvidia-smi").touch(0o755)
    script = """import sys, capsule
for record in sys.argv[1:]:
    found = capsule.rerun(record)
    assert found.confirmed
assert "thumbnails/x/0.jpg" in found.result.record.hashes
assert not {"torch", "PIL", "av", "skimage"} & sys.modules.keys()"""
    command = [sys.executable, "-c", script, RELEASED / "records/map-paper", ROOT / "features/demo/reference"]
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT), "PATH": path}, check=True)
