"""Cells and shards on local processes and on a real Slurm, against a plain run."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from capsule.errors import InputError, SetupError
from capsule.run import placement
from capsule.run.placement import Placement
from capsule.run.workers import Workers
from tests.design.test_planted import alike, kitchens
from tests.run.support import SEEDS, essence, lose_all_room, start, until


def workers(tmp_path, on="local:2", *slurm):
    return Workers(Placement.parse(on, 1, slurm), 1, "cpu", tmp_path)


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
        workers(tmp_path).insist(os._exit, {"shard": 1})


def test_a_cell_that_kills_every_worker_is_reported(run, deaths):
    deaths(3)
    finished = run("--on", "local:1", "--json")
    cells = json.loads(finished.stdout)["cells"]
    assert finished.returncode == 1
    assert [cell.get("error") for cell in cells] == [None, "WorkerDied", *[None] * (SEEDS - 2)]


def test_workers_die_with_a_killed_run(plain, tmp_path):
    process = start("run", plain.study, "--on", "local:2", cwd=tmp_path)
    until(lambda: any(tmp_path.glob("features/long/.unfinished-*/.partial-*/.partial-*/*.begun")))
    process.kill()
    process.communicate(timeout=60)  # The workers hold its pipe for as long as they live.
    assert not list(tmp_path.glob("features/long/.unfinished-*/.partial-*/.partial-*/results/*"))


def test_a_worker_with_no_room_for_its_answer_stops_the_run(tmp_path, capfd):
    with pytest.raises(SetupError, match="disk or your quota full"):
        workers(tmp_path).insist(lose_all_room, {"task": 1})
    assert "died" not in capfd.readouterr().err


def test_a_workers_plain_error_stops_the_run(tmp_path):
    with pytest.raises(InputError, match="sbatch's long options"):
        workers(tmp_path).insist(placement._sbatch_option, {"task": "?"})


def test_a_worker_with_other_code_or_libraries_is_refused(tmp_path, monkeypatch):
    from capsule.run.rounds import versions

    monkeypatch.setattr("capsule.run.rounds.code_hash", lambda: "other")
    monkeypatch.setattr("capsule.run.rounds.versions", lambda: versions() | {"numpy": "1"})
    with pytest.raises(SetupError, match="in: numpy, the capsule's code"):
        workers(tmp_path).insist(abs, {"task": 1})


def test_workers_that_never_start_are_not_tried_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr("capsule.run.local.python_for_workers", lambda: ["false"])
    with pytest.raises(SetupError, match="no worker began a task"):
        workers(tmp_path).insist(abs, {"task": 1})


@pytest.mark.parametrize(("cells", "threads"), [(1, 64), (15, 8)])
def test_the_default_threads_do_not_depend_on_where_a_run_goes(monkeypatch, cells, threads):
    monkeypatch.setattr(placement, "allowed_threads", lambda: 64)
    for on in ("here", "local", "local:16", "slurm"):
        assert Placement.parse(on, None, []).threads_for(cells) == threads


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
    assert [*map(workers(tmp_path, "slurm", *options).insist(os.getenv, asked).get, asked)] == ["123", "1"]
    with pytest.raises(SetupError, match=r"(?s)Slurm refused.*partition"):
        workers(tmp_path, "slurm", "partition=absent").insist(abs, {"task": 1})


def test_a_killed_run_leaves_no_job_in_the_queue(slurm, plain, tmp_path):
    process = start("run", plain.study, "--on", "slurm", "--slurm", "hold", cwd=tmp_path)
    name = next(line for line in process.stdout if "Slurm has" in line).split()[-1]
    named = ["squeue", "--noheader", f"--name={name}"]
    assert subprocess.check_output(named)
    process.kill()
    process.communicate()
    until(lambda: not subprocess.check_output(named), seconds=30)
