import getpass
import hashlib
import json
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from capsule.parallel import allowed_threads
from capsule.record.environment import libraries
from capsule.record.reading import Record
from capsule.record.reference import against_reference
from capsule.run.placement import Placement
from capsule.study.analysis import analysis_named
from tests.conftest import ROOT, alter_analysis, assert_replays, replay
from tests.replay.forging import write_sums

TRIAL = ROOT / "manifests" / "original-trial"
REFERENCE = ROOT / "features" / "original-trial" / "reference"


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def test_the_sums_cover_every_file_and_their_hash_is_the_digest(capsule):
    digest = json.loads(capsule("run", TRIAL, "--out", "a/record", "--json").stdout)["digest"]
    files = contents("a/record")
    sums = files.pop("SHA256SUMS")
    assert digest == hashlib.sha256(sums).hexdigest()
    assert sums.decode().splitlines() == [
        f"{hashlib.sha256(files[n]).hexdigest()}  {n}" for n in sorted(files)
    ]
    assert [path.name for path in Path("a").iterdir()] == ["record"]
    assert Path("a/record").stat().st_mode == Path("a").stat().st_mode
    if shutil.which("sha256sum"):
        subprocess.run(
            ["sha256sum", "--check", "--strict", "--quiet", "SHA256SUMS"], cwd="a/record", check=True
        )


def test_a_record_names_no_user_host_or_path(capsule, tmp_path):
    private = shutil.copytree(TRIAL, tmp_path / "private-folder")
    capsule("match", private / "dino.csv", "private-folder/elmo.csv", "--distances", "--out", "record")
    text = b"".join(data for name, data in contents("record").items() if name.endswith(".json")).decode()
    assert "dino.csv" in text
    for secret in ("private-folder", str(tmp_path), getpass.getuser(), socket.gethostname()):
        assert secret not in text


def test_a_record_is_never_overwritten(capsule):
    Path("record").mkdir()
    assert capsule("run", TRIAL, "--out", "record").returncode == 0
    before = contents("record")
    assert "never overwritten" in capsule("run", TRIAL, "--out", "record").stderr
    assert contents("record") == before


@pytest.fixture
def solved(monkeypatch):
    """The names of the cells that were computed. A name in `.faults` raises instead."""

    class Log(list):
        faults = None

    log, run_cell = Log(), analysis_named("match").run_cell
    log.faults = {}

    def logged(manifest, items, cell, *arguments):
        if fault := log.faults.pop(cell.name, None):
            raise fault
        log.append(cell.name)
        return run_cell(manifest, items, cell, *arguments)

    alter_analysis(monkeypatch, "match", run_cell=logged)
    return log


def test_a_stopped_run_leaves_no_record_and_resumes(capsule, solved):
    solved.faults["moco__elmo"] = KeyboardInterrupt()
    assert capsule("run", TRIAL, "--out", "record").returncode != 0
    assert not Path("record").exists()
    assert capsule("run", TRIAL, "--out", "record").returncode == 0
    assert len(solved) == len(set(solved)) == 6
    assert [path.name for path in Path().iterdir()] == ["record"]
    assert_replays("record")


@pytest.mark.parametrize("change", ["input", "code", "libraries"])
def test_cells_of_other_inputs_or_code_are_not_reused(capsule, solved, monkeypatch, change):
    study = shutil.copytree(TRIAL, Path("study"))
    solved.faults["moco__elmo"] = KeyboardInterrupt()
    capsule("run", study, "--out", "record")
    if change == "code":
        monkeypatch.setattr("capsule.run.pipeline.code_hash", lambda: "other")
    elif change == "libraries":
        monkeypatch.setattr("capsule.record.environment.versions", lambda: {"numba": "other"})
    else:
        shutil.copy(study / "mae.csv", study / "dino.csv")
        capsule("lock", study)
    assert f"not resumed, because it differs in: {change}" in capsule("run", study, "--out", "record").stderr
    assert len(solved) == 3 + 6


def test_a_stopped_run_resumes_on_other_threads(capsule, solved, monkeypatch):
    solved.faults["moco__elmo"] = KeyboardInterrupt()
    capsule("run", TRIAL, "--out", "record")
    monkeypatch.setattr(Placement, "threads_for", lambda *_: allowed_threads() % 2 + 1)
    assert capsule("run", TRIAL, "--out", "record").returncode == 0
    assert len(solved) == 6


def test_installing_the_encoders_costs_a_stopped_run_no_cell(capsule, solved, monkeypatch):
    solved.faults["moco__elmo"] = KeyboardInterrupt()
    base = libraries("cpu", encoders=False)
    with monkeypatch.context() as patch:
        patch.setattr("capsule.record.environment.versions", lambda: base)
        capsule("run", TRIAL, "--out", "record")
    assert capsule("run", TRIAL, "--out", "record").returncode == 0
    assert len(solved) == 6


def test_a_failed_cell_is_recorded_and_withholds_the_verdict(capsule, solved):
    solved.faults["mae__glove"] = MemoryError("/home/someone")
    finished = capsule("run", TRIAL, "--out", "record")
    assert finished.returncode == 1 and "Withheld" in finished.stdout
    results = Path("record/results.json").read_text()
    assert json.loads(results)["summary"]["verdict"] == "withheld" and "someone" not in results
    assert replay("record").returncode == 2


def test_the_comparison_reports_features_and_ranks(tmp_path):
    other = Path(shutil.copytree(REFERENCE, tmp_path / "other"))

    def compared():
        write_sums(other)
        return against_reference(Record(other), REFERENCE)

    assert "difference is 0. No figure or verdict changed." in compared()
    np.save(other / "features/y/elmo.npy", np.load(other / "features/y/elmo.npy") + 0.25)
    results = other / "results.json"
    results.write_text(results.read_text().replace('"truth_rank": 94', '"truth_rank": 93'))
    assert "is 0.25. Changed: dino + glove: truth rank 94 -> 93." in compared()
    results.write_text(results.read_text().replace('"done"', '"failed"'))
    assert "verdict not recovered -> withheld" in compared()
    shutil.rmtree(other / "features")
    assert "Not compared" in compared() and "damaged" in compared()
    (other / "items.lock.json").write_text("{}")
    assert "which has other inputs" in compared()


def test_a_gpu_that_cannot_be_seen_is_an_error(capsule, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    finished = capsule("run", TRIAL, "--device", "cuda", "--out", "record")
    assert finished.returncode == 2 and "cannot see" in finished.stderr
    assert not Path("record").exists()
