"""The project as it is installed: built from a checkout that its user has filled, and run far from it."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from capsule import bundled
from capsule.record.environment import code_hash
from tests.conftest import ROOT
from tests.test_repository import git

PRIVATE = (
    "private.txt",
    "docs/private.md",
    "capsule/private.jpg",
    "manifests/private/study.toml",
    "manifests/scenes-text/items.lock.json",
    "features/private/reference/SHA256SUMS",
    "features/demo/private/SHA256SUMS",
)


def python(*arguments, cwd, path=""):
    environment = os.environ | {"PYTHONPATH": str(path)}
    command = [sys.executable, *map(str, arguments)]
    ended = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in (*git("ls-files", "--cached", "--others", "--exclude-standard").splitlines(), *PRIVATE):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / ("LICENSE" if name in PRIVATE else name), folder / name)
    python("-m", "hatchling", "build", cwd=folder)
    return folder


def test_the_wheel_and_the_source_archive_hold_what_is_committed_and_nothing_private(checkout):
    (wheel,), (source,) = checkout.glob("dist/*.whl"), checkout.glob("dist/*.tar.gz")
    committed = git("ls-files", "capsule", "replay", "manifests", "features", "docs/*-format.md").split()
    with zipfile.ZipFile(wheel) as zipped, tarfile.open(source) as tarred:
        for names in (
            {name.removeprefix(f"{bundled.WHEEL_FOLDER}/") for name in zipped.namelist()},
            {name.partition("/")[2] for name in tarred.getnames()},
        ):
            assert not set(committed) - names and not names & set(PRIVATE)


def test_the_wheel_tells_type_checkers_that_it_is_typed(checkout):
    with zipfile.ZipFile(*checkout.glob("dist/*.whl")) as zipped:
        assert "capsule/py.typed" in zipped.namelist()


def test_an_installed_wheel_runs_replays_and_deposits_as_the_checkout_does(checkout, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    work.mkdir()
    zipfile.ZipFile(*checkout.glob("dist/*.whl")).extractall(site)

    def installed(*arguments):
        return python(*arguments, cwd=work, path=site)

    where = installed("-c", "import capsule.record.environment as e; print(e.__file__, e.code_hash())")
    assert where.startswith(str(site)) and where.split()[-1] == code_hash()
    ran = installed("-m", "capsule", "run", "original-trial", "--out", "record")
    assert "Against the reference record" in ran
    found = installed("-c", "from replay.cli import BUNDLED; print(*BUNDLED.glob('*/reference'))")
    assert len(re.findall(re.escape(str(site)), found)) == len(list(ROOT.glob("features/*/reference")))
    installed("-m", "capsule", "deposit", "record", "--out", "wheel.zip")
    python("-m", "capsule", "deposit", "record", "--out", "checkout.zip", cwd=work, path=checkout)
    assert (work / "wheel.zip").read_bytes() == (work / "checkout.zip").read_bytes()
