"""What `make` would run, with the programs that it calls replaced by stand-ins."""

import csv
import json
import os
from pathlib import Path

import pytest

from host import __main__ as targets
from host import containers, images, venv, wheels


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
            "DEVICE": "auto",
            "DOCKER": "auto",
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
    (producer, checker), _ = machine("capsule", DOCKER | programs, DEVICE=request_)
    assert ("--gpus" in producer) == (device == "cuda")
    assert producer[-2:] == ["--device", device]
    assert "--gpus" not in checker


def test_both_containers_are_sealed_and_run_as_the_caller(machine):
    (producer, checker), installs = machine("capsule", DOCKER)
    for command in (producer, checker):
        assert {"--network=none", "--read-only", f"--user={os.getuid()}:{os.getgid()}"} <= set(command)
    assert "type=bind,source=/s,target=/s,readonly" in producer
    assert installs == ["base", "replay image", "capsule image"]


@pytest.mark.parametrize("programs", [{}, {"docker": '[ "$1" = --version ] && echo 28'}])
def test_without_docker_it_runs_in_the_venv_and_says_so(machine, capsys, programs):
    commands, installs = machine("capsule", programs)
    assert [command[:3] for command in commands] == [
        [str(venv.PYTHON), "-m", m] for m in ("capsule", "replay")
    ]
    assert installs == ["base", "capsule"]
    assert "runs in .venv/" in capsys.readouterr().err


@pytest.mark.parametrize(("programs", "expected"), [({}, ["replay"]), (DOCKER, ["replay image"])])
def test_the_reviewer_installs_only_the_replayer(machine, programs, expected):
    assert machine("replay", programs)[1] == expected


def test_a_mount_keeps_commas_and_quotes_in_its_path():
    awkward = Path('/a, "b": c')
    [fields] = csv.reader([containers.mount(awkward, "/in")[1]])
    assert fields == ["type=bind", f"source={awkward}", "target=/in", "readonly"]


def test_wheels_are_chosen_for_the_images_python():
    lock = "a==1 ; python_full_version < '3.12' \\\n  --hash=sha256:1\n"
    lock += "a==2 ; python_full_version >= '3.12' \\\n  --hash=sha256:2\nb==3 \\\n  --hash=sha256:3\n"
    assert wheels.for_image(lock).splitlines() == ["a==1 --hash=sha256:1", "b==3 --hash=sha256:3"]
