import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def skip_unless_in_ci(reason):
    """Our CI has everything, so there a missing thing is a failure."""
    (pytest.fail if os.environ.get("CAPSULE_CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        skip = pytest.skip if os.environ.get("CAPSULE_NO_SHARED_DATA") else skip_unless_in_ci
        skip("the real test data is not at ../shared/data")
    return folder


@pytest.fixture(scope="session")
def docker():
    from host.containers import why_no_docker

    if reason := why_no_docker():
        skip_unless_in_ci(reason)


@pytest.fixture
def capsule(tmp_path, monkeypatch, capsys):
    """Call the command line in this process, from an empty folder."""
    from capsule.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["capsule", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return call


def alter_analysis(monkeypatch, name, **parts):
    """Replace parts of an `Analysis`, in this process."""
    from capsule import registry

    room = registry.module(name, "analysis")
    monkeypatch.setattr(room, "ANALYSIS", replace(room.ANALYSIS, **parts))


def replay(*arguments):
    command = [sys.executable, "-m", "replay", "verify", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)


def assert_replays(*records):
    checked = replay(*records)
    assert checked.returncode == 0, checked.stdout + checked.stderr
