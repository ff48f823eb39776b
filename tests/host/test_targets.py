"""What `make` would run, with the programs that it calls replaced by stand-ins."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dev import base_image, wheels
from host import __main__ as targets
from host import containers, images, venv


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with only the given programs. Returns the commands and installs that a target asks for."""

    def make(target, programs, **options):
        for name, script in programs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        defaults = {
            "STUDY": "demo",
            "RECORD": "",
            "EXPECT": "",
            "HOURS": "",
            "DEVICE": "auto",
            "DOCKER": "auto",
            "CAPSULE_DATA": "",
            "PATH": str(tmp_path),
        }
        for name, value in (defaults | options).items():
            monkeypatch.setenv(name, value)
        plan = {"study": "/s", "inputs": ["/s"], "needs_encoders_extra": True}
        plan |= {"cache": str(tmp_path / "cache"), "record": str(tmp_path / "records/new")}
        commands, installs = [], []
        monkeypatch.setattr(targets, "run", lambda *command: commands.append([*map(str, command)]))
        monkeypatch.setattr(targets, "output", lambda *command: json.dumps(plan))
        monkeypatch.setattr(venv, "install", installs.append)
        monkeypatch.setattr(images, "build", lambda lock: installs.append(f"{lock} image") or lock)
        targets.TARGETS[target]()
        return commands, installs

    return make


DOCKER = {"docker": "echo 20.10"}
GPU = {"nvidia-smi": "echo 'GPU 0: NVIDIA H100'"}


@pytest.mark.parametrize(
    ("programs", "request_", "device"),
    [
        (GPU, "auto", "cuda"),
        ({}, "auto", "cpu"),
        ({"nvidia-smi": "echo 'NVIDIA-SMI has failed'; exit 9"}, "auto", "cpu"),
        ({"nvidia-smi": "echo 'No devices found.'"}, "auto", "cpu"),
        (GPU, "cpu", "cpu"),
        ({}, "cuda", "cuda"),
    ],
)
def test_gpus_are_passed_and_then_demanded_when_the_host_has_one(machine, programs, request_, device):
    (producer, checker, _), _ = machine("capsule", DOCKER | programs, DEVICE=request_)
    assert ("--gpus" in producer) == (device == "cuda")
    assert producer[-2:] == ["--device", device]
    assert "--gpus" not in checker


def test_both_containers_are_sealed_and_run_as_the_caller(machine):
    (producer, checker, _), installs = machine("capsule", DOCKER)
    for command in (producer, checker):
        assert {"--network=none", "--read-only", f"--user={os.getuid()}:{os.getgid()}"} <= set(command)
    assert "type=bind,source=/s,target=/s,readonly" in producer
    assert installs == ["base", "replay image", "capsule image"]


@pytest.mark.parametrize("programs", [{}, {"docker": '[ "$1" = --version ] && echo 28'}])
def test_without_docker_it_runs_in_the_venv_and_says_so(machine, capsys, programs):
    commands, installs = machine("capsule", programs)
    assert [command[:3] for command in commands] == [
        [str(venv.PYTHON), "-m", m] for m in ("capsule", "replay", "capsule")
    ]
    assert installs == ["base", "capsule"]
    assert "runs in .venv/" in capsys.readouterr().err


@pytest.mark.parametrize(("programs", "expected"), [({}, ["replay"]), (DOCKER, ["replay image"])])
def test_the_reviewer_installs_only_the_replayer(machine, programs, expected):
    assert machine("replay", programs)[1] == expected


def test_the_data_folder_and_the_workers_reach_the_container(machine, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (producer, _, report), _ = machine("capsule", DOCKER, DATA="mine", ON="local:4", THREADS="2")
    assert {"--env=CAPSULE_DATA", "--on=local:4", "--threads=2"} <= set(producer)
    assert os.environ["CAPSULE_DATA"] == str(tmp_path / "mine")
    assert report[-2:] == ["report", str(tmp_path / "records/new")]


def test_a_run_on_slurm_starts_outside_docker_and_leaves_the_device_to_the_jobs(machine):
    (producer, _, _), _ = machine("capsule", DOCKER | GPU, ON="slurm", SLURM="time=60 comment='a b'")
    assert producer[0] == str(venv.PYTHON)
    assert producer[-5:] == ["--on=slurm", "--slurm=time=60", "--slurm=comment=a b", "--device", "auto"]


def test_the_container_is_killed_when_make_ends(machine, tmp_path):
    log = tmp_path / "asked"
    (producer, _, _), _ = machine("capsule", {"docker": f'echo "$@" >> {log}; echo 20.10'})
    (name,) = [word.removeprefix("--name=") for word in producer if word.startswith("--name=")]
    assert f"kill {name}" in log.read_text()


def target_that_runs(script):
    code = f"from host.__main__ import *; main({{'t': lambda: run('sh', '-c', {script!r})}})"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, "t"], cwd=targets.ROOT, **pipes)


def test_a_run_outside_docker_ends_when_make_is_terminated():
    process = target_that_runs("sleep 0.2; echo begun; exec sleep 60")
    process.stdout.readline()
    process.terminate()
    process.communicate(timeout=30)  # The run holds the pipe for as long as it lives.


@pytest.mark.parametrize("script", ["kill -9 $$", "exit 137"])
def test_a_run_that_is_killed_does_not_end_in_silence(script):
    process = target_that_runs(script)
    assert "lack of memory" in process.communicate()[0] and process.returncode == 137


def test_the_reviewers_keys_are_mounted(machine, tmp_path):
    (tmp_path / "keys").touch()
    (checker,), _ = machine("replay", DOCKER, SIGNERS=str(tmp_path / "keys"))
    assert f"type=bind,source={tmp_path}/keys,target=/keys/signers,readonly" in checker
    assert checker[-1] == "--signers=/keys/signers"
    with pytest.raises(SystemExit, match="2"):
        machine("replay", DOCKER, AUTHORITY=str(tmp_path / "absent"))


def test_a_deposit_takes_the_images_only_if_asked(machine, monkeypatch, tmp_path):
    monkeypatch.setattr(venv, "FOLDER", tmp_path)
    (plain,), _ = machine("deposit", DOCKER, RECORD="/r", OUT="/a.zip")
    assert plain[3:] == ["deposit", "--out=/a.zip", "--", "/r"]
    (*saves, deposit), _ = machine("deposit", DOCKER, RECORD="/r", IMAGES="yes")
    assert [f"--image={save[3]}" for save in saves] == deposit[-4:-2]


@pytest.mark.parametrize("programs", [{}, DOCKER])
@pytest.mark.parametrize(
    ("target", "word"), [("capsule", "verify"), ("replay", "verify"), ("deposit", "deposit")]
)
def test_the_deadline_reaches_the_check(machine, monkeypatch, tmp_path, programs, target, word):
    monkeypatch.setattr(venv, "FOLDER", tmp_path)
    commands, _ = machine(target, programs, RECORD=str(tmp_path), HOURS="1.5")
    assert [word in command for command in commands if "--hours=1.5" in command] == [True]
    with pytest.raises(SystemExit, match="2"):
        machine(target, programs, RECORD=str(tmp_path), HOURS="a day")


def test_a_mount_keeps_commas_and_quotes_in_its_path():
    awkward = Path('/a, "b": c')
    [fields] = csv.reader([containers.mount(awkward, "/in")[1]])
    assert fields == ["type=bind", f"source={awkward}", "target=/in", "readonly"]


def test_wheels_are_chosen_for_the_images_python():
    lock = "a==1 ; python_full_version < '3.12' \\\n  --hash=sha256:1\n"
    lock += "a==2 ; python_full_version >= '3.12' \\\n  --hash=sha256:2\nb==3 \\\n  --hash=sha256:3\n"
    assert wheels.for_image(lock).splitlines() == ["a==1 --hash=sha256:1", "b==3 --hash=sha256:3"]


@pytest.mark.parametrize("target", ["slurm", "slurm-stop", "oracle"])
def test_a_contributors_target_works_but_is_not_listed(target):
    def make(*arguments):
        return subprocess.check_output(["make", *arguments], cwd=targets.ROOT, text=True)

    assert f"-m dev {target}" in make("--dry-run", target)
    assert f"make {target}" not in make("help")


def test_a_base_that_cannot_be_pulled_is_built(machine, monkeypatch):
    machine("replay", {"docker": "exit 1"})
    built = []
    monkeypatch.setattr(base_image, "bootstrap", built.append)
    assert images.base() == base_image.NAME and built == [images.OFFICIAL_BASE]
