"""Small `match` studies that the capsule runs in a subprocess, so that nothing of it is imported here."""

import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

from tests.replay.forging import copy_record, edit_json, reseal
from tests.replay.writing import summarise

ROOT = Path(__file__).parents[2]
N = 18

LADDER = """
zscore = true
factors = {most = [0, 6], last = [6, 8]}
[match.conditions]
deeper = {}
tied = {omit = ["last"]}
shallower = {noise = 2}
rank = {rank = 3}
hubs = {remove_hubs = true}
six = {items = 6}
eight = {items = 8, rank = 4}
all = {items = 15, omit = ["last"], rank = 4, noise = 0.1, remove_hubs = true}
"""
STEPS = """
exhaustive_up_to = 8
[match.conditions]
plain = {}
rank-2 = {rank = 2}
rank-99 = {rank = 99}
both = {noise = 0.1, remove_hubs = true}
three = {items = 3, remove_hubs = true}
eight = {items = 8}
"""


def twins():
    """Pairs of items that differ only in the last two columns, and a noisy copy of them."""
    random = np.random.default_rng(0)
    y = np.hstack([np.repeat(random.normal(size=(N // 2, 6)), 2, axis=0), random.normal(size=(N, 2))])
    return {"a": y + 0.02 * random.normal(size=y.shape)}, {"b": y}


def degenerate_features(scale=1):
    random, angles = np.random.default_rng(1), np.arange(N) * 2 * np.pi / N
    x = {
        "doubled": np.repeat(random.normal(size=(N // 2, 5)), 2, axis=0),
        "line": np.outer(random.normal(size=N), random.normal(size=4)),
        "identical": np.tile(random.normal(size=7), (N, 1)),
        "equidistant": np.eye(N),
        "ring": np.column_stack([np.cos(angles), np.sin(angles)]),
        "close": 1 + 1e-3 * random.normal(size=(N, 6)),
    }
    factorial = np.array([np.concatenate(blocks) for blocks in product(np.eye(2), np.eye(3), np.eye(3))])
    return {name: scale * view for name, view in x.items()}, {"factorial": scale * factorial}


def degenerate_distances():
    random = np.random.default_rng(2)
    steps = np.abs(np.subtract.outer(np.arange(N), np.arange(N)))
    x = {
        "ring": np.minimum(steps, N - steps) / 1.0,
        "halves": steps % 2 / 1.0,
        "additive": np.add.outer(*[random.random(N)] * 2),
        "zero": np.zeros((N, N)),
        "uneven": random.random((N, N)),
    }
    for view in x.values():
        np.fill_diagonal(view, 0)
    x["uneven"] += x["uneven"].T
    return x, {"ring": x["ring"]}


# The views, their kind, the study's further keys, and the `match` settings.
STUDIES = {
    "ladder": (twins(), "features", "", LADDER),
    "unpaired": (twins(), "features", "paired = false\nseeds = [5, 2]", 'search = "spectral"'),
    "cosine": (degenerate_features(), "features", "", "zscore = true" + STEPS),
    "small": (degenerate_features(), "features", "", "exhaustive_up_to = 3\nconditions.eight.items = 8"),
    "euclidean": (degenerate_features(1e90), "features", "", 'distance = "euclidean"' + STEPS),
    "distances": (degenerate_distances(), "distances", "", 'distance = "euclidean"' + STEPS),
}


def run_study(name: str, folder: Path) -> Path:
    sides, kind, keys, settings = STUDIES[name]
    lines = [f'name = "{name}"', 'analysis = "match"', keys]
    for side, views in zip("xy", sides, strict=True):
        lines += [f"[{side}]", *(f'{view} = {{{kind} = "{side}-{view}.npy"}}' for view in views)]
        for view, array in views.items():
            np.save(folder / f"{side}-{view}.npy", array)
    (folder / "study.toml").write_text("\n".join([*lines, "[match]", "effort = 0.05", settings]))
    for arguments in (["lock", folder], ["run", folder, "--out", folder / "record"]):
        command = [sys.executable, "-m", "capsule", *arguments]
        ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr
    return folder / "record"


def one_condition(record: Path, condition: str, destination: Path) -> Path:
    """A copy of a record with only this condition's cells, which is quick to check many times."""
    copy_record(record, destination)
    with edit_json(destination / "manifest.json") as manifest:
        manifest["match"]["conditions"] = {condition: manifest["match"]["conditions"][condition]}
    with edit_json(destination / "results.json") as results:
        for cell in results["cells"]:
            if cell["condition"] != condition:
                shutil.rmtree(destination / "witnesses" / cell["name"])
        results["cells"] = [cell for cell in results["cells"] if cell["condition"] == condition]
        results["summary"] = summarise(results["cells"], paired=True)
    reseal(destination)
    return destination
