import json
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from capsule.analyses.align.aligners import mini_vec2vec, scot
from capsule.encoders.cache import cache_folder
from tests.conftest import assert_replays

QUICK = {
    "clusters": 6,
    "restarts": 3,
    "steps": 6,
    "effort": 300,
    "search": {
        "components": 16,
        "trials": 4,
        "clusters": [4, 6],
        "restarts": 2,
        "rounds": [{"batch": 64, "steps": 3, "keep": 2}, {"batch": 512, "steps": 4, "keep": 1}],
    },
}
BRIEF = {"size": 8, "generations": 2}  # For the population search.


def results_of(record):
    return json.loads(Path(record, "results.json").read_text()) | {"record": Path(record)}


def scored(cell, fit="blind", way="x_to_y"):
    """The metrics of one fit of a split."""
    return cell["fits"][fit]["scores"]["scored"][way]


@pytest.fixture
def study(capsule):
    """Run a small `map` study of two arrays, and give its results."""

    def run(x, y, *, seeds=(0,), paired=True, **settings):
        folder = Path(f"study{len([*Path().glob('study*')])}")
        folder.mkdir()
        manifest = {
            "name": "test",
            "analysis": "map",
            "seeds": seeds,
            "paired": paired,
            "map": QUICK | settings,
        }
        for name, array in (("x", x), ("y", y)):
            np.save(folder / name, array)
            manifest[name] = {name: {"features": f"{name}.npy"}}
        if "labels" in settings:
            np.save(folder / "labels", settings["labels"])
            manifest["map"]["labels"] = ["labels.npy"]
        (folder / "study.toml").write_text(tomli_w.dumps(manifest))
        for arguments in (["lock", folder], ["run", folder, "--out", folder / "record"]):
            finished = capsule(*arguments)
            assert finished.returncode == 0, finished.stderr
        return results_of(folder / "record")

    return run


@pytest.fixture
def hurried(monkeypatch):
    """The peers' baselines, with fewer tries."""
    monkeypatch.setattr(scot, "EPSILONS", scot.EPSILONS[::5])
    monkeypatch.setattr(mini_vec2vec, "RESTARTS", 4)
    monkeypatch.setattr(mini_vec2vec, "DESCENTS", 3)


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """The folder of data sets. Features start uncached, while the models' files are the user's own."""
    (files := cache_folder() / "files").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/files").symlink_to(files)
    monkeypatch.setenv("CAPSULE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CAPSULE_DATA", str(tmp_path / "data"))
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def replayed(capsule):
    """Lock and run a study, replay its record, and give its results."""

    def run(folder):
        record = folder.with_name(f"{folder.name}-record")
        for done in (capsule("lock", folder, "--protocol-only"), capsule("run", folder, "--out", record)):
            assert done.returncode == 0, done.stderr
        assert_replays(record)
        return results_of(record) | {"printed": done.stdout}

    return run
