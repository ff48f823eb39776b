import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from capsule.study.lock import pin_protocol, write_lock
from capsule.study.manifest import read_manifest
from dev.slurm import SETTINGS
from tests.conftest import assert_replays, skip_unless_in_ci
from tests.run.support import Mortal, essence, finish, start, write_study


class Plain(NamedTuple):
    study: Path
    essence: list[str]
    threads: int


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """The study, run once with no option and no interruption."""
    folder = tmp_path_factory.mktemp("plain")
    study = write_study(folder / "study")
    write_lock(study, pin_protocol(read_manifest(study), study))
    finish(start("run", study, "--out", "record", cwd=folder))
    assert_replays(folder / "record")
    threads = json.loads((folder / "record/environment.json").read_text())["threads"]
    return Plain(study, essence(folder / "record"), threads)


@pytest.fixture
def run(capsule, plain, tmp_path, monkeypatch):
    """The same run in this process, where the test can reach into it."""
    monkeypatch.setenv("CAPSULE_CACHE", str(tmp_path / "cache"))
    return lambda *options: capsule("run", plain.study, "--threads", plain.threads, *options)


@pytest.fixture
def deaths(monkeypatch, tmp_path):
    def arrange(count):
        (tmp_path / "deaths").mkdir()
        for number in range(count):
            (tmp_path / "deaths" / str(number)).touch()
        monkeypatch.setattr("capsule.run.cells.Solver", Mortal)

    return arrange


@pytest.fixture
def slurm(monkeypatch):
    """Only the one that `make slurm` starts: never a cluster that this machine may belong to."""
    monkeypatch.setenv("SLURM_CONF", str(SETTINGS))
    monkeypatch.setattr("capsule.run.slurm.SECONDS_FOR_LATE_RESULTS", 1)  # Its disk is local.
    if not (SETTINGS.exists() and shutil.which("sinfo")) or subprocess.run(["sinfo"]).returncode:
        skip_unless_in_ci("`make slurm` has not started a Slurm")
