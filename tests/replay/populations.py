"""Small records of the population search, which the capsule writes in a subprocess."""

import json

import numpy as np

from tests.replay.mapping import WRITER, run_python

HEAD = """
name = "small"
analysis = "map"
x.a.features = "../{}.npy"
y.b.features = "../{}.npy"
"""
SMALL = "map.population = { size = 4, generations = 1 }\n"
SPLIT = SMALL + "map.nulls = 2\n"
UNPAIRED = SMALL + "paired = false\n"
DESIGN = """items.table = "../parts.csv"
[map.design]
sets = { fit = { part = "fit" }, test = { part = "test" } }
fits.blind = { kind = "blind", x = "fit", y = "fit" }
scores.test = { queries = "test", gallery = "test" }
"""
# The two arrays, and the settings.
STUDIES = {
    "narrow": ("x", "y", SPLIT),
    "wide": ("wide-x", "wide-y", SPLIT),
    "one-column": ("column", "y", SPLIT + 'map.near_copies = "ignore"'),
    "generations": ("y", "x", "map.nulls = 2\nmap.population = { size = 7, generations = 12 }"),
    "curve": ("x", "y", SPLIT + "map.pairs = [0, 3, 8]"),
    "baselines": ("y", "y", SPLIT + 'map.baselines = ["paper", "identity"]\nmap.clusters = 3\nmap.steps = 1'),
    "longer-x": ("wide-x", "y", UNPAIRED),
    "longer-y": ("x", "wide-y", UNPAIRED + 'map.pairs = "../pairs.csv"'),
    "batches": ("long", "y", UNPAIRED),
    "design": ("x", "y", SMALL + DESIGN),
    "two-rows": ("two-x", "two-y", UNPAIRED),
    "repeated": ("repeated-x", "repeated-y", SPLIT + 'map.holdout = 0\nmap.near_copies = "ignore"'),
    "rank-deficient": ("flat", "y", SPLIT + 'map.near_copies = "ignore"'),
}


def write_inputs(folder):
    """Noisy views of five clusters, and degenerate forms of them."""
    random = np.random.default_rng(0)
    centres = 2 * random.normal(size=(5, 5))
    hidden = centres[np.arange(8_300) % 5] + random.normal(size=(8_300, 5))

    def view(rows, width):
        return hidden[:rows] @ random.normal(size=(5, width)) + 0.3 * random.normal(size=(rows, width))

    x, y = view(100, 7).astype(np.float32), view(100, 5)
    arrays = {
        "x": x,
        "y": y,
        "wide-x": view(700, 300).astype(np.float32),  # More columns and solver rows than there are axes.
        "wide-y": view(700, 140),
        "column": y[:, :1],
        "long": view(len(hidden), 6),  # More rows than are searched, and three batches a step.
        "two-x": x[:2],
        "two-y": y[:2],
        "repeated-x": x[np.arange(100) % 12],
        "repeated-y": y[np.arange(100) % 9],
        "flat": 1e200 * y[:, :2] @ random.normal(size=(2, 70)),
    }
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "pairs.csv").write_text("x,y\n3,3\n1,1\n8,8\n")
    parts = (f"r{row},{'fit' if row % 5 else 'test'}\n" for row in range(100))
    (folder / "parts.csv").write_text("id,part\n" + "".join(parts))


def write_records(folder):
    write_inputs(folder)
    commands = []
    for name, (x, y, settings) in STUDIES.items():
        (folder / name).mkdir()
        (folder / name / "study.toml").write_text(HEAD.format(x, y) + settings)
        commands += [["lock", name], ["run", name, "--device", "cpu", "--out", f"{name}-record"]]
    run_python("-c", WRITER, json.dumps(commands), folder=folder)
    return {name: folder / f"{name}-record" for name in STUDIES}
