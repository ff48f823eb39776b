from functools import partial

import pytest

import capsule
from benchmarks.planted import planted

X, Y, CLASSES = planted(120, clusters=4, distortion=0.1)
SOLVER = {"method": "paper", "clusters": 4, "restarts": 2, "steps": 2, "effort": 100}
align = partial(capsule.align, **SOLVER, nulls=4)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty working folder, and a home folder beside it."""
    for name in ("work", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CAPSULE_HOME", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def aligned():
    return align(X, Y, labels=CLASSES)
