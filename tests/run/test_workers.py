"""Cells and shards on local processes and on a real Slurm, against a plain run."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from capsule.errors import InputError, SetupError
from capsule.run import placement
from capsule.run.placement import Placement
from capsule.run.workers import Died, Workers
from tests.align.test_planted import alike, kitchens
from tests.conftest import ROOT
from tests.run.support import (
    SEEDS,
    essence,
    lose_all_room,
    note_and_die,
    outlast_a_death,
    perform,
    refuse,
    start,
    until,
)


def workers(tmp_path, on="local:2", *slurm):
    return Workers(Placement.parse(on, 1, slurm), 1, "cpu", tmp_path)


@pytest.fixture(params=["local:2", "slurm:2"])
def on(request):
    if request.param.startswith("slurm"):
        request.getfixturevalue("slurm")
    return request.param


def test_local_workers_give_the_plain_record_though_one_is_killed(run, plain, deaths):
    deaths(1)
    finished = run("--on", "local:2", "--out", "r")
    assert "The worker of planted__words__seed1 died, so that is being run again" in finished.stderr
    assert essence(Path("r")) == plain.essence
    assert not list(Path().glob(".*"))


def test_workers_score_late_and_join_ids_as_a_plain_run_does(capsule, tmp_path):
    (overlap := tmp_path / "overlap").mkdir()
    (overlap / "a.txt").write_text("p\nq\n")
    (overlap / "b.txt").write_text("q\nr\n")
    manifest = 'name = "o"\nanalysis = "overlap"\noverlap = { sources = "a.txt", splits.val = "b.txt" }'
    (overlap / "study.toml").write_text(manifest)
    for study in (overlap, kitchens(tmp_path / "designed", alike)):
        capsule("lock", study)
        for on in ("here", "local:2"):
            finished = capsule("run", study, "--threads", 1, "--on", on, "--out", study / on)
            assert finished.returncode == 0, finished.stderr
        assert essence(study / "here") == essence(study / "local:2")


def test_one_shard_that_no_worker_finishes_stops_the_run(tmp_path):
    with pytest.raises(SetupError, match="No worker finished shard"):
        workers(tmp_path).map_or_raise(os._exit, {"shard": 1})


def test_a_cell_that_kills_every_worker_is_reported(run, deaths):
    deaths(3)
    finished = run("--on", "local:1", "--json")
    cells = json.loads(finished.stdout)["cells"]
    assert finished.returncode == 1
    assert [cell.get("error") for cell in cells] == [None, "WorkerDied", *[None] * (SEEDS - 2)]


def test_a_task_that_kills_its_workers_fails_alone(on, tmp_path, capfd):
    tasks = dict.fromkeys("abcde", (abs, -1)) | {"c": (note_and_die, tmp_path / "log")}
    results = dict(workers(tmp_path, on).map(perform, tasks))
    assert isinstance(results.pop("c"), Died) and results == dict.fromkeys("abde", 1)
    assert (tmp_path / "log").read_text() == "xxx"
    assert re.findall(r"The worker of (\w+) died", capfd.readouterr().err) == ["c"] * 3


def test_a_death_does_not_interrupt_the_other_workers(tmp_path):
    log, own_log = tmp_path / "log", tmp_path / "own log"
    tasks = {"long": (outlast_a_death, log, own_log), "fatal": (note_and_die, log)}
    assert dict(workers(tmp_path).map(perform, tasks))["long"] is None
    assert own_log.read_text() == "x"


def test_an_unexpected_error_is_shown_and_counts_as_a_death(on, tmp_path, capfd):
    results = dict(workers(tmp_path, on).map(int, {"bad": "?", "good": "1"}))
    assert isinstance(results["bad"], Died) and results["good"] == 1
    assert "ValueError: invalid literal" in capfd.readouterr().err


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_busy_workers_die_with_a_stopped_run(tmp_path, stop):
    script = f"""
import signal
from pathlib import Path
from capsule.run.placement import Placement
from capsule.run.workers import Workers
from tests.run.support import hold_the_interpreter, perform

signal.signal(signal.SIGINT, signal.default_int_handler)
workers = Workers(Placement("local", 2), 1, "cpu", Path({str(tmp_path)!r}))
workers.map_or_raise(perform, dict.fromkeys("ab", (hold_the_interpreter,)))
"""
    process = subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=PIPE, stderr=PIPE, text=True)
    assert process.stdout.read(12).count("begun") == 2
    process.send_signal(stop)
    _, said = process.communicate(timeout=30)  # The workers hold its pipes for as long as they live.
    assert "leaked" not in said


def test_a_workers_plain_error_stops_the_run_at_once(on, tmp_path):
    started = time.monotonic()
    with pytest.raises(InputError, match="cannot be used"):
        workers(tmp_path, on).map_or_raise(perform, {"long": (time.sleep, 300), "bad": (refuse,)})
    assert time.monotonic() - started < 200


def test_no_room_for_the_tasks_is_explained(tmp_path):
    with pytest.raises(SetupError, match=r"Cannot write to .* free space"):
        workers(tmp_path / "absent").map_or_raise(abs, {"task": 1})


@pytest.fixture
def other_installation(tmp_path, monkeypatch):
    """A copy of the capsule, which new processes import in place of ours."""
    workers(tmp_path).map_or_raise(abs, {"task": 1})  # So that this process has seen its own.
    shutil.copytree(ROOT / "capsule", tmp_path / "other/capsule")
    # Twice, since Slurm's jobs leave out the first entry, which is a script's own folder.
    monkeypatch.setattr(sys, "path", [str(tmp_path / "other")] * 2 + sys.path)
    return tmp_path / "other"


def test_a_worker_with_other_code_or_libraries_is_refused(on, tmp_path, other_installation):
    (other_installation / "capsule/added.py").touch()
    (other_installation / "numpy-1.dist-info").mkdir()
    (other_installation / "numpy-1.dist-info/METADATA").write_text("Name: numpy\nVersion: 1\n")
    with pytest.raises(SetupError, match="in: numpy, the capsule's code"):
        workers(tmp_path, on).map_or_raise(abs, {"task": 1})


def test_workers_that_never_start_are_not_tried_for_ever(on, tmp_path, other_installation, capfd):
    (other_installation / "capsule/__init__.py").write_text("raise ImportError('half installed')")
    with pytest.raises(SetupError, match="no worker began a task"):
        workers(tmp_path, on).map_or_raise(abs, {"task": 1})
    said = capfd.readouterr().err
    assert "half installed" in said and "died" not in said


def test_workers_import_nothing_from_the_working_folder(on, tmp_path, monkeypatch):
    (tmp_path / "signal.py").write_text("raise ImportError")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    assert workers(tmp_path, on).map_or_raise(abs, {"task": -1}) == {"task": 1}


def test_workers_start_under_a_low_limit_on_open_files(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 10, limits[1]))
    try:
        assert workers(tmp_path).map_or_raise(abs, {"a": -1, "b": -2}) == {"a": 1, "b": 2}
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize(
    ("on", "threads"), [("here", 64), ("local", 8), ("local:4", 16), ("local:32", 4), ("slurm:4", 8)]
)
def test_by_default_workers_share_the_cores_and_a_lone_cell_has_all(monkeypatch, on, threads):
    monkeypatch.setattr(placement, "allowed_threads", lambda: 64)
    assert [Placement.parse(on, None, []).threads_for(cells) for cells in (15, 1)] == [threads, 64]


@pytest.mark.parametrize(
    ("on", "threads", "slurm", "message"),
    [
        ("local:0", None, [], "--on is here"),
        ("cloud", None, [], "--on is here"),
        ("local", 100_000, [], "cores can be used"),
        ("local", None, ["time=5"], "needs `--on slurm`"),
        ("slurm", None, ["comment=a\nb"], "long options"),
        ("slurm", None, ["job-name=a"], "cannot set job-name"),
    ],
)
def test_options_that_cannot_work_are_refused(on, threads, slurm, message):
    with pytest.raises(InputError, match=message):
        Placement.parse(on, threads, slurm)


def test_slurm_gives_the_plain_record_though_a_job_is_killed(slurm, run, plain, deaths):
    deaths(1)
    finished = run("--on", "slurm:2", "--slurm", "time=10", "--out", "a folder/r")
    assert "The worker of planted__words__seed1 died, so that is being run again" in finished.stderr
    assert finished.stderr.count("Slurm has") == 3  # Shards, cells, and what the killed job left.
    assert essence(Path("a folder/r")) == plain.essence
    assert os.listdir("a folder") == ["r"]  # noqa: PTH208


def test_slurms_options_reach_the_job_and_a_refusal_is_explained(slurm, tmp_path):
    options = ("mem=123M", "partition=local")
    asked = {name: name for name in ("SLURM_MEM_PER_NODE", "SLURM_CPUS_PER_TASK")}
    assert [*map(workers(tmp_path, "slurm", *options).map_or_raise(os.getenv, asked).get, asked)] == [
        "123",
        "1",
    ]
    with pytest.raises(SetupError, match=r"(?s)Slurm refused.*partition"):
        workers(tmp_path, "slurm", "partition=absent").map_or_raise(abs, {"task": 1})


def test_a_killed_run_leaves_no_job_in_the_queue(slurm, plain, tmp_path):
    process = start("run", plain.study, "--on", "slurm", "--slurm", "hold", cwd=tmp_path)
    name = next(line for line in process.stdout if "Slurm has" in line).split()[-1]
    named = ["squeue", "--noheader", f"--name={name}"]
    assert subprocess.check_output(named)
    process.kill()
    process.communicate()
    until(lambda: not subprocess.check_output(named), seconds=30)


def test_a_job_with_no_room_for_its_result_stops_the_run(slurm, tmp_path, capfd):
    with pytest.raises(SetupError, match="disk or your quota full"):
        workers(tmp_path, "slurm").map_or_raise(perform, {"task": (lose_all_room,)})
    assert "died" not in capfd.readouterr().err


def test_a_result_that_appears_after_its_job_has_gone_is_waited_for(slurm, tmp_path, monkeypatch, capfd):
    """As on NFS. Here `squeue` is ahead of the files, since it lists no job at all."""
    monkeypatch.setattr("capsule.run.slurm.SECONDS_FOR_LATE_RESULTS", 60)
    stand_in(tmp_path, monkeypatch, "squeue", "exit 0")
    assert workers(tmp_path, "slurm").map_or_raise(time.sleep, {"task": 2}) == {"task": None}
    assert capfd.readouterr().err.count("Slurm has") == 1


def test_a_slurm_that_stops_answering_stops_the_run(slurm, tmp_path, monkeypatch):
    monkeypatch.setattr("capsule.run.slurm.UNANSWERED_QUESTIONS", 2)
    stand_in(tmp_path, monkeypatch, "squeue", "echo timed out >&2; exit 1")
    with pytest.raises(SetupError, match=r"(?s)Slurm does not answer.*timed out"):
        workers(tmp_path, "slurm", "hold").map_or_raise(abs, {"task": 1})


def stand_in(tmp_path, monkeypatch, program, script):
    (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
