"""A deposit before other people's validators, and before a stranger with only NumPy."""

import io
import json
import re
import shutil
import subprocess
import venv
import zipfile
from importlib.resources import files
from pathlib import Path

import bagit
import numpy
import pytest
import requests
import yaml
from rocrate_validator import services
from rocrate_validator.utils.http import HttpRequester

from tests.conftest import skip_unless_in_ci
from tests.deposit.support import DIGEST, TRIAL
from tests.replay.forging import edit_json


def test_bagit_accepts_the_bag_until_a_file_changes(bag):
    opened = bagit.Bag(str(bag))
    opened.validate()
    assert opened.version_info == (1, 0) and opened.info["Record-Digest"] == DIGEST
    report = bag / "data/report.html"
    report.write_bytes(report.read_bytes().swapcase())
    with pytest.raises(bagit.BagValidationError, match=r"report\.html"):
        bagit.Bag(str(bag)).validate()


@pytest.fixture
def crate_problems(monkeypatch, tmp_path):
    """The validator, offline. Its JSON-LD context is the one that `rocrate` ships, of a later version."""

    def get(_, url, **options):
        assert url == "https://w3id.org/ro/crate/1.1/context"
        response = requests.Response()
        response.status_code, response.url = 200, url
        response.headers["Content-Type"] = "application/ld+json"
        response.raw = io.BytesIO((files("rocrate") / "data/ro-crate.jsonld").read_bytes())
        return response

    monkeypatch.setattr(HttpRequester, "get", get, raising=False)

    def problems(crate):
        settings = {
            "profile_identifier": "process-run-crate",
            "offline": True,
            "cache_path": tmp_path / "http",
        }
        result = services.validate(services.ValidationSettings(rocrate_uri=crate, **settings))
        assert not result.skipped_checks
        return [issue.message for issue in result.get_issues()]

    return problems


def test_the_crate_is_a_process_run_crate(bag, crate_problems):
    assert crate_problems(bag / "data") == []


def test_so_is_one_made_with_no_options(capsule, tmp_path, crate_problems):
    assert capsule("deposit", TRIAL, "--out", "plain.zip").returncode == 0
    zipfile.ZipFile("plain.zip").extractall("plain")
    (crate,) = tmp_path.glob("plain/*/data")
    assert crate_problems(crate) == []
    assert yaml.safe_load((crate / "CITATION.cff").read_bytes())["authors"] == [{"name": "anonymous"}]


def test_the_validator_does_reject_a_broken_crate(bag, crate_problems):
    with edit_json(bag / "data/ro-crate-metadata.json") as metadata:
        entities = {entity["@id"]: entity for entity in metadata["@graph"]}
        del entities["./"]["datePublished"], entities["#run"]["instrument"]
    (bag / "data/report.html").unlink()
    problems = json.dumps(crate_problems(bag / "data"))
    assert "datePublished" in problems and "instrument" in problems and "report.html" in problems


def test_it_replays_by_its_readme_with_only_numpy(made, tmp_path):
    if not shutil.which("unzip"):
        skip_unless_in_ci("unzip is not installed")
    subprocess.run(["unzip", "-q", made, "-d", tmp_path / "empty"], check=True)
    (bag,) = (tmp_path / "empty").iterdir()
    venv.create(tmp_path / "bare", symlinks=True)
    (packages,) = tmp_path.glob("bare/lib/*/site-packages")
    for folder in Path(numpy.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)

    def shell(commands):
        only = {"PATH": str(tmp_path / "bare/bin")}
        return subprocess.run(["/bin/sh", "-ec", commands], cwd=bag, env=only, capture_output=True, text=True)

    for absent in ("replay", "capsule", "scipy"):
        assert "ModuleNotFoundError" in shell(f"python3 -c 'import {absent}'").stderr
    commands, *_ = re.findall(r"```sh\n(.*?)```", (bag / "README.md").read_text(), re.DOTALL)
    replayed = shell(commands)
    assert replayed.returncode == 0 and DIGEST in replayed.stdout, replayed
    bagit.Bag(str(bag)).validate()  # Replay left nothing behind.

    (bag / "data/report.html").write_text("Recovered.")
    swapped = shell(commands)
    assert swapped.returncode == 1 and "report.html" in swapped.stdout
