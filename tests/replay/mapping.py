"""Small `map` records, which the capsule writes in a subprocess."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
ROWS = 100
SMALL = ("--clusters", "4", "--restarts", "2", "--steps", "3")
SEARCH = """
name = "small"
analysis = "map"
x.a.features = "x.npy"
y.b.features = "y.npy"

[map]
method = "search"
labels = ["x.txt", "y.txt"]
pairs = 2
clusters = 4
restarts = 2
batch = 24
steps = 2
nulls = 3

[map.search]
components = 4
trials = 3
clusters = [3, 4]
restarts = 2
batch = 20
rounds = [{ batch = 16, steps = 1, keep = 2 }, { batch = 22, steps = 1, keep = 1 }]
"""
BRIEF = """
name = "small"
analysis = "map"
x.a.features = "../y.npy"
map = {{ method = "paper", clusters = 4, restarts = 1, steps = 1, nulls = 2{} }}
y.b.features = "../near-copy-y.npy"
"""
UNEQUAL = """
name = "small"
analysis = "map"
paired = false
x.a.features = "../{}.npy"
y.b.features = "../{}.npy"
map = {{ method = "paper", clusters = 4, restarts = 1, steps = 20, effort = 100, {} }}
"""
STUDIES = {
    "baseline-study": BRIEF.format(', baselines = ["identity"]'),  # An aligner that replay does not know.
    "mixed-study": BRIEF.format("") + 'y.noise.features = "../noise.npy"',
    "curve-study": BRIEF.format(", pairs = [0, 3, 8]"),
    # Sides of 100 and 70 rows. With a batch of 40, the opening's last blocks have 40 and 30.
    "longer-x-study": UNEQUAL.format("x", "fewer", "batch = 40"),
    "longer-y-study": UNEQUAL.format("fewer", "x", "batch = 90"),
    "whole-sides-study": UNEQUAL.format("fewer", "x", "batch = 100"),
    "cut-study": UNEQUAL.format("x", "fewer", 'batch = 40, unequal_sides = "cut"'),
}


def run_python(*arguments, folder=ROOT, **environment):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"} | environment
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_inputs(folder):
    """Two noisy views of five clusters, of widths 7 and 5, and degenerate forms of them."""
    random = np.random.default_rng(0)
    classes = np.arange(ROWS) % 5
    hidden = 2 * random.normal(size=(5, 5))[classes] + random.normal(size=(ROWS, 5))
    x, y = (
        hidden @ random.normal(size=(5, width)) + 0.3 * random.normal(size=(ROWS, width)) for width in (7, 5)
    )
    arrays = {
        "x": x.astype(np.float32),
        "y": y,
        "repeated-x": x[np.arange(ROWS) % 12],
        "repeated-y": y[np.arange(ROWS) % 9],  # Both sides have exact ties, and 36 pairs are distinct.
        "near-copy-x": np.vstack([x[:-1], x[0]]),
        "near-copy-y": np.vstack([y[:-1], np.nextafter(y[0], np.inf)]),
        "flat": 1e200 * x[:, :2] @ random.normal(size=(2, 70)),
        "fewer": y[:70],
        "noise": random.normal(size=y.shape),
    }
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    # The sides disagree on some classes, and each has one that the other lacks.
    labels = {
        "x": [f"c{k}" for k in classes],
        "y": [f"c{k}" for k in np.where(hidden[:, 0] > 1.5, 9, classes)],
    }
    labels["x"][::7] = ["only-x"] * len(labels["x"][::7])
    labels["fewer"] = labels["y"][:70]
    for name, entries in labels.items():
        (folder / f"{name}.txt").write_text("\n".join(entries) + "\n")
    (folder / "pairs.csv").write_text("x,y\n3,3\n1,1\n8,8\n")
    (folder / "study.toml").write_text(SEARCH)
    for name, text in STUDIES.items():
        (folder / name).mkdir()
        (folder / name / "study.toml").write_text(text)


PAPER = ("--method", "paper", *SMALL)
CHALLENGED = ("--method", "search", *SMALL)
COPIES = ("--near-copies", "ignore", *PAPER)
COMMANDS = {
    "search": ("run", "."),
    **{name.removesuffix("-study"): ("run", name) for name in STUDIES},
    "repeated": ("align", "repeated-x.npy", "repeated-y.npy", "--holdout", "0", "--labels", "x.txt", *COPIES),
    "near-copy": ("align", "near-copy-x.npy", "near-copy-y.npy", *COPIES),
    "rank-deficient": ("align", "flat.npy", "y.npy", "--pairs", "pairs.csv", *CHALLENGED),
    "settled": ("align", "y.npy", "x.npy", "--seeds", "2", *PAPER[:-1], "50"),
    "unequal-search": ("align", "fewer.npy", "x.npy", "--unpaired", *CHALLENGED),
    "unpaired": (
        *("align", "x.npy", "fewer.npy", "--unpaired", "--pairs", "pairs.csv", *PAPER),
        *("--labels", "x.txt", "--labels", "fewer.txt"),
    ),
}
# One process for all, since the capsule takes longer to start than to write these.
WRITER = """
import json, runpy, sys
for arguments in json.loads(sys.argv[1]):
    sys.argv = ["capsule", *arguments]
    try:
        runpy.run_module("capsule", run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
"""


def write_records(folder):
    write_inputs(folder)
    commands = [
        ["lock", "."],
        *(["lock", name] for name in STUDIES),
        *([*command, "--device", "cpu", "--out", name] for name, command in COMMANDS.items()),
    ]
    run_python("-c", WRITER, json.dumps(commands), folder=folder)
    return {name: folder / name for name in COMMANDS}
