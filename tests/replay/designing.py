"""Small designed studies, and one with a held-out part, which the capsule runs in a subprocess."""

import json

import numpy as np

from tests.replay.mapping import WRITER, run_python

GROUPS, ROWS = 9, 180
HEAD = """
name = "small"
analysis = "map"
items.table = "items.csv"
x.a.features = "x.npy"
y.b.features = "y.npy"
map.clusters = 3
map.restarts = 1
map.steps = 1
map.effort = 100
"""
SELECTED = """
seeds = [0, 1]
map.method = "paper"

[map.design]
bootstrap = 200
selection.salt = "sél"
selection.parts = { fit = { groups = 3, rows = 18 }, test = { groups = 5, rows = 6 } }
sets.fit = { part = "fit", size = 54 }
sets.test = { part = "test" }
sets.left = { of = "fit", share = "x" }
sets.right = { of = "fit", share = "y" }
fits.blind = { kind = "blind", x = "left", y = "right", apart = true }
fits.paired = { kind = "procrustes", x = "fit", y = "fit" }
fits.shuffled = { kind = "ridge", x = "fit", y = "fit", shuffled = true }
fits.random = { kind = "random", x = "fit", y = "fit" }
fits.probe = { kind = "probe", y = "fit", classes = "verb", priors = true }
effects.lead = { of = "blind", less = "random" }

[map.design.scores.test]
queries = "test"
gallery = "test"
both_ways = true
by = ["group", "class"]
weigh_groups = true
apart = "group"

[map.design.decision]
score = "test"
measure = "foscttm"
unpaired = "blind"
paired = ["paired"]
controls = ["shuffled", "random"]
margin = 0.01
closes = 0.5
"""
THINNED = """
x.wide.features = "wide.npy"
map.method = "search"

[map.search]
components = 3
trials = 2
clusters = [3]
restarts = 1
rounds = [{ batch = 16, steps = 1, keep = 1 }]

[map.design]
sets.fit = { part = "fit" }
sets.test = { part = "test" }
sets.clean = { of = "fit", without = "test" }
sets.thin = { of = "fit", thin_to = "clean" }
sets.exposed = { of = "test", within = "fit", sample = 7 }
fits.blind = { kind = "blind", x = "clean", y = "thin" }
fits.ridge = { kind = "ridge", x = "thin", y = "thin" }
fits.shuffled = { kind = "procrustes", x = "fit", y = "fit", shuffled = true }
fits.probe = { kind = "probe", x = "clean", classes = "verb" }
scores.exposed = { queries = "exposed", gallery = "test", by = ["class"] }
"""
HELD = """
map.method = "paper"
map.nulls = 2
map.holdout = { part = "test" }
"""
STUDIES = {
    "selected": SELECTED,
    "thinned": THINNED,
    "tied": 'map.near_copies = "ignore"' + THINNED,
    "held": HELD,
}


def write_inputs(folder, name):
    """Each group has sources of 1 to 3 rows. With a part column, some sources lie in both parts."""
    random = np.random.default_rng(0)
    classes = random.integers(0, 4, ROWS)
    hidden = 2 * random.normal(size=(4, 4))[classes] + random.normal(size=(ROWS, 4))
    for view, width in (("x", 6), ("y", 5), ("wide", 70)):
        rows = hidden @ random.normal(size=(4, width)) + 0.3 * random.normal(size=(ROWS, width))
        np.save(folder / f"{view}.npy", rows[np.arange(ROWS) % (11 if name == "tied" else ROWS)].astype("f4"))
    columns = {
        "id": [f"row{row}" for row in range(ROWS)],
        "group": [f"g{row % GROUPS}" for row in range(ROWS)],
        "source": [f"s{row % GROUPS}-{int((row // GROUPS) ** 0.85)}" for row in range(ROWS)],
        "class": [f"c{number}" for number in classes],
        "class verb": [f"v{row}" if row % 4 == 0 else f"v{classes[row] // 2}" for row in range(ROWS)],
    }
    if name != "selected":
        columns["part"] = ["test" if row % 5 == 0 else "fit" for row in range(ROWS)]
    lines = [columns, *zip(*columns.values(), strict=True)]
    (folder / "items.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    (folder / "study.toml").write_text(HEAD + STUDIES[name], encoding="utf-8")


def write_records(folder):
    commands = []
    for name in STUDIES:
        (folder / name).mkdir()
        write_inputs(folder / name, name)
        commands += [["lock", name], ["run", name, "--device", "cpu", "--out", f"{name}-record"]]
    run_python("-c", WRITER, json.dumps(commands), folder=folder)
    return {name: folder / f"{name}-record" for name in STUDIES}
