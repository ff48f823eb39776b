import json
from pathlib import Path

import numpy as np
import pytest
import tomli_w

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


@pytest.fixture
def study(capsule):
    """Run a small `map` study of two arrays, and return what `--json` prints."""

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
        for arguments in (["lock", folder], ["run", folder, "--json", "--out", folder / "record"]):
            finished = capsule(*arguments)
            assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)

    return run
