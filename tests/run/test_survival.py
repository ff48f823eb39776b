"""Runs that are killed, that fill the disk or that meet each other, against a plain run."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from capsule.analyses.align.manifest import MapManifest
from capsule.run.workspace import is_running, workspace
from capsule.study.analysis import CellResult, ResultsTable, analysis_named
from tests.conftest import ROOT, alter_analysis
from tests.run.support import SEEDS, essence, forked, joined, stored_cells, until, write_study


def test_a_run_killed_at_twenty_random_moments_gives_the_plain_record(plain, tmp_path):
    chance, records = random.Random(0), tmp_path / "features" / "long"
    signals = [signal.SIGKILL] * 14 + [signal.SIGTERM, signal.SIGINT] * 3
    chance.shuffle(signals)
    with_cells_stored = 0

    def compare():
        (record,) = records.glob("[!.]*")
        assert essence(record) == plain.essence

    def begin():
        return forked("run", plain.study, cwd=tmp_path)

    def run_to_the_end():
        process, started = begin(), time.monotonic()
        joined(process, tmp_path)
        compare()
        assert len(list(records.iterdir())) == 1
        return time.monotonic() - started

    def clear():
        shutil.rmtree(records)
        shutil.rmtree(tmp_path / "cache")

    seconds = run_to_the_end()
    clear()
    while signals:
        kept = {path: path.stat().st_mtime_ns for path in stored_cells(records)}
        process = begin()
        if chance.random() < 0.5:  # Aim half of them past a new cell, so that the run gets on.
            until(lambda: not process.is_alive() or len(stored_cells(records)) > len(kept))  # noqa: B023
            process.join(chance.uniform(0, seconds / SEEDS))
        else:
            process.join(chance.uniform(0, seconds * 0.6))
        if process.is_alive():
            os.kill(process.pid, signals[-1])
        process.join()
        if process.exitcode:
            stopped = signals.pop()
            # Python exits with 1 if it is interrupted outside the command.
            expected = (-stopped, 130, 1) if stopped == signal.SIGINT else (-stopped,)
            assert process.exitcode in expected, (tmp_path / "said").read_text()
        if any(records.glob("[!.]*")):
            compare()
            clear()
        else:
            assert kept.items() <= {path: path.stat().st_mtime_ns for path in stored_cells(records)}.items()
            with_cells_stored += bool(stored_cells(records))
    run_to_the_end()
    assert with_cells_stored >= 5


def test_a_file_that_cannot_be_written_costs_no_finished_work(plain, tmp_path):
    def run(size, code):
        process = forked("run", plain.study, "--out", "r", cwd=tmp_path, largest_file=size)
        return joined(process, tmp_path, code)

    def limited(size):
        said = run(size, code=2)
        assert "Cannot write to" in said and "Traceback" not in said
        assert not [*tmp_path.rglob(".partial-*"), *tmp_path.glob("r")]
        return said

    assert "CAPSULE_CACHE" in limited(20_000)  # A batch of features is larger.
    limited(160_000)  # Only the record's x features are larger.
    assert len(stored_cells(tmp_path)) == SEEDS
    assert f"{SEEDS} of {SEEDS} cells were" in run(None, code=0)
    assert essence(tmp_path / "r") == plain.essence


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", disk]).returncode:
        pytest.skip("only a privileged user can mount a small disk")
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_disk_stops_the_run_and_it_resumes_with_room(run, plain, small_disk):
    stopped = run("--out", small_disk / "r")
    assert stopped.returncode == 2 and "No space left" in stopped.stderr
    assert 0 < len(stored_cells(small_disk)) < SEEDS
    subprocess.run(["mount", "-o", "remount,size=8m", small_disk], check=True)
    assert "by an earlier run" in run("--out", small_disk / "r").stderr
    assert essence(small_disk / "r") == plain.essence


def test_two_runs_at_once_both_give_the_plain_record(plain, tmp_path):
    slow, quick = (forked("run", plain.study, "--out", out, cwd=tmp_path) for out in ("slow", "quick"))
    until(lambda: stored_cells(tmp_path))
    os.kill(slow.pid, signal.SIGSTOP)
    try:
        joined(quick, tmp_path)
    finally:
        os.kill(slow.pid, signal.SIGCONT)
    joined(slow, tmp_path)
    assert essence(tmp_path / "slow") == essence(tmp_path / "quick") == plain.essence
    assert not list(tmp_path.glob(".*"))


def test_nothing_is_removed_while_a_run_could_need_it(tmp_path):
    with workspace(tmp_path, {"study": "a"}) as first:
        (first.folder / "cell-0").touch()
        for study in "ab":
            with workspace(tmp_path, {"study": study}) as second:
                second.finished = True
        assert first.scratch.exists() and (first.folder / "cell-0").exists() and is_running(first.folder)
    assert not is_running(first.folder)
    first.scratch.mkdir()  # As `kill -9` leaves it.
    with workspace(tmp_path, {"study": "b"}):
        assert not first.scratch.exists() and (first.folder / "cell-0").exists()


def test_a_damaged_cell_is_solved_again(run, plain, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr("capsule.run.pipeline.seal", interrupt)
        assert "same command resumes" in run("--out", "r").stderr
    cut, flipped, *_ = stored_cells(tmp_path)
    cut.write_bytes(cut.read_bytes()[:100])
    data = bytearray(flipped.read_bytes())
    data[300] ^= 1
    flipped.write_bytes(data)
    assert f"{SEEDS - 2} of {SEEDS} cells were" in run("--out", "r").stderr
    assert essence(Path("r")) == plain.essence


def interrupt(*_):
    raise KeyboardInterrupt


def test_scoring_waits_for_every_fit_and_status_follows_it(run, capsule, plain, monkeypatch):
    events, faults, run_cell = [], {("fit", 2), ("score", 4)}, analysis_named("map").run_cell
    score = analysis_named("map").score_cell

    def step(kind, cell):
        if (kind, cell.seed) in faults:
            faults.remove((kind, cell.seed))
            raise MemoryError
        events.append(kind)

    def score_cell(manifest, items, cell, x, y, device, fixed):
        step("score", cell)
        return score(manifest, items, cell, x, y, device, fixed) | {"late": [*fixed.witnesses["map"].shape]}

    def status():
        return json.loads(capsule("status", plain.study, "--json").stdout)

    # Only a design scores late, so a split's table does not expect a cell without scores.
    monkeypatch.setattr(MapManifest, "scores_late", True)
    alter_analysis(monkeypatch, "map", table=lambda cells: ResultsTable(["cell"], []))
    alter_analysis(monkeypatch, "map", run_cell=lambda *a: step("fit", a[2]) or run_cell(*a))
    alter_analysis(monkeypatch, "map", score_cell=score_cell, lists=lambda *_: {"lists/a.txt": b"a"})
    assert status()["features"]["y/words"]["done"] == 0 and not status()["unfinished"]

    assert run().returncode == 1 and events == ["fit"] * (SEEDS - 1)
    (stopped,) = status()["unfinished"]
    assert (stopped["solved"], stopped["scored"], stopped["running"]) == (SEEDS - 1, 0, False)
    assert "Failed: planted__words__seed2 (MemoryError)" in capsule("status", plain.study).stdout

    second = json.loads(run("--json").stdout)
    assert second["cells"][4].keys() == {"name", "x", "y", "seed", "status", "error"}
    assert not [*Path(second["record"]).glob("witnesses/*seed4"), *Path(second["record"]).glob("lists")]
    (stopped,) = status()["unfinished"]
    assert (stopped["scored"], stopped["failed"]) == (SEEDS - 1, {"planted__words__seed4": "MemoryError"})
    with monkeypatch.context() as patch:
        patch.setattr("capsule.run.status.code_hash", lambda: "other")
        assert "cannot be resumed, because the code changed" in capsule("status", plain.study).stdout

    with monkeypatch.context() as patch:
        patch.setattr("capsule.run.status.versions", lambda: {"numpy": "1"})
        assert "because the libraries changed" in capsule("status", plain.study).stdout

    last = json.loads(run("--json").stdout)
    assert events == ["fit"] * SEEDS + ["score"] * SEEDS
    assert [cell["late"] for cell in last["cells"]] == [[16, 12]] * SEEDS
    assert Path(last["record"], "lists/a.txt").read_bytes() == b"a"
    found = status()
    assert found["features"]["y/words"]["done"] == found["features"]["y/words"]["of"] > 2000
    assert not found["unfinished"]
    assert sorted(r["state"] for r in found["records"]) == [f"1 of {SEEDS} cells failed"] * 2 + ["complete"]


def test_status_does_not_lock_a_collection_that_may_be_incomplete(capsule, tmp_path):
    study = write_study(tmp_path / "study")
    capsule("lock", study, "--protocol-only")
    assert "not locked yet" in capsule("status", study).stdout
    assert not (study / "items.lock.json").exists()


def test_memory_does_not_grow_with_the_witnesses(capsule, monkeypatch):
    run_cell, size = analysis_named("match").run_cell, 4_000_000

    def heavy(*arguments):
        return CellResult(run_cell(*arguments).values, {"heavy": np.zeros(size, np.uint8)})

    study = Path(shutil.copytree(ROOT / "manifests/original-trial", "study"))
    (study / "study.toml").write_text("seeds = [0, 1, 2]\n" + (study / "study.toml").read_text())
    capsule("lock", study)
    capsule("run", study)  # For its imports.
    alter_analysis(monkeypatch, "match", run_cell=heavy)
    tracemalloc.start()
    finished = capsule("run", study, "--out", "r")
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert len(list(Path("r").glob("witnesses/*/heavy.npy"))) == 18, finished.stderr
    assert peak < 9 * size


def test_on_windows_a_run_says_that_it_needs_wsl(capsule, monkeypatch):
    import capsule.run.pipeline as imported

    for module in (imported.__name__, workspace.__module__):
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "fcntl", None)
    trial = ROOT / "manifests/original-trial"
    arguments = ("match", trial / "dino.csv", trial / "elmo.csv", "--distances")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        refused = capsule(*arguments)
    assert refused.returncode == 2 and "WSL" in refused.stderr


def test_a_rehearsal_says_so_first_and_in_its_verdict(capsule):
    study = Path(shutil.copytree(ROOT / "manifests/original-trial", "study"))
    (study / "study.toml").write_text('stand_in = "Made up"\n' + (study / "study.toml").read_text())
    capsule("lock", study)
    printed = capsule("run", study).stdout
    assert printed.startswith('This is a rehearsal on stand-ins, not the study\'s result: "Made up"')
    assert "Verdict of the rehearsal" in printed and "Verdict:" not in printed
    assert json.loads(capsule("run", study, "--json").stdout)["stand_in"] == "Made up"
