"""One tiny honest record of every kind. The capsule writes all but the chronology and the bag."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from replay.keys import Keys
from tests.authority import Authority, Collector
from tests.replay.bagging import write_bag
from tests.replay.dating import Study
from tests.replay.forging import copy_record
from tests.replay.mapping import ROOT, WRITER, run_python

ROWS = 40
MATCH = 'analysis = "match"\nmatch.effort = 0.05\n'
MAP = 'analysis = "map"\nmap.clusters = 3\nmap.restarts = 2\nmap.steps = 1\nmap.effort = 100\n'
PAPER = MAP + 'map.method = "paper"\n'
POPULATION = 'analysis = "map"\nmap.nulls = 2\nmap.population = { size = 4, generations = 1 }\n'
SEARCH = """map.method = "search"
map.search = { components = 3, trials = 2, clusters = [3, 2], restarts = 1, batch = 12, rounds = [
    { batch = 10, steps = 1, keep = 1 }] }
"""
CONDITIONS = """match.zscore = true
match.exhaustive_up_to = 5
match.factors.last = [3, 4]
match.conditions.few = { items = 4, omit = ["last"] }
match.conditions.all = { rank = 2, noise = 0.8, remove_hubs = true }
"""
SELECTED = """items.table = "groups.csv"
[map.design]
bootstrap = 40
selection = { salt = "s", parts = { fit = { groups = 2, rows = 5 }, test = { groups = 5, rows = 2 } } }
sets.fit = { part = "fit", size = 10 }
sets.test = { part = "test" }
sets.left = { of = "fit", share = "x" }
sets.right = { of = "fit", share = "y" }
fits.blind = { kind = "blind", x = "left", y = "right", apart = true }
fits.paired = { kind = "procrustes", x = "fit", y = "fit" }
fits.random = { kind = "random", x = "fit", y = "fit" }
effects.lead = { of = "blind", less = "random" }
scores.test = { queries = "test", gallery = "test", by = ["group"], weigh_groups = true, apart = "group" }
[map.design.decision]
score = "test"
measure = "foscttm"
unpaired = "blind"
paired = ["paired"]
controls = ["random"]
margin = 0.01
closes = 0.5
"""
PROBED = """items.table = "classes.csv"
[map.design]
sets.fit = { part = "fit" }
sets.test = { part = "test" }
sets.clean = { of = "fit", without = "test" }
sets.thin = { of = "fit", thin_to = "clean" }
sets.seen = { of = "test", within = "fit", sample = 6 }
fits.shuffled = { kind = "ridge", x = "thin", y = "thin", shuffled = true }
fits.probe = { kind = "probe", x = "clean", classes = "verb", priors = true }
scores.seen = { queries = "seen", gallery = "test", by = ["class"], both_ways = true }
"""
COPIED = """items.table = "parts.csv"
[map.design]
sets = { fit = { part = "fit" }, test = { part = "test" } }
fits.blind = { kind = "blind", x = "fit", y = "fit" }
scores.test = { queries = "test", gallery = "test" }
"""
FEW_NULLS = PAPER + "map.nulls = 2\n"
UNEQUAL = PAPER + "paired = false\nmap.batch = 16\n"  # The shorter side has 26 rows.
LABELS = 'map.labels = ["labels.txt", "labels.txt"]\n'
# How many rows each study has, and its settings.
STUDIES = {
    "match, enumerated": (5, MATCH + "seeds = [0, 1]"),
    "match, eight items": (8, MATCH),
    "match, searched": (14, MATCH),
    "match, distances": (4, MATCH + 'match.distance = "euclidean"'),
    "match, unpaired": (6, MATCH + "paired = false\nmatch.exhaustive_up_to = 5"),
    "match, conditions": (9, MATCH + CONDITIONS),
    "map, paper": (ROWS, PAPER + "map.nulls = 3\nmap.batch = 12"),
    "map, search and known pairs": (ROWS, MAP + SEARCH + "map.nulls = 2\nmap.pairs = 2"),
    "map, population": (ROWS, POPULATION),
    "map, classes and holdout 0": (20, PAPER + LABELS + "map.nulls = 2\nmap.holdout = 0"),
    "map, a part held out": (
        ROWS,
        PAPER + 'items.table = "parts.csv"\nmap.nulls = 2\nmap.holdout = { part = "test" }',
    ),
    "map, an unknown aligner": (30, PAPER + 'map.nulls = 2\nmap.baselines = ["identity"]'),
    "map, a curve": (ROWS, FEW_NULLS + "map.pairs = [0, 2, 5]"),
    "map, unpaired": (20, PAPER + LABELS + 'paired = false\nmap.pairs = "pairs.csv"'),
    "map, a longer x": (ROWS, UNEQUAL),
    "map, a longer y, cut": (ROWS, UNEQUAL + 'map.unequal_sides = "cut"'),
    "map, near-copies": (ROWS, FEW_NULLS),
    "map, near-copies and a part": (ROWS, FEW_NULLS + 'items.table = "parts.csv"\nmap.holdout.part = "test"'),
    "map, near-copies and holdout 0": (ROWS, FEW_NULLS + "map.holdout = 0"),
    "map, near-copies and known pairs": (ROWS, FEW_NULLS + 'map.holdout = 0\nmap.pairs = "pairs.csv"'),
    "map, groups alone": (60, FEW_NULLS + "map.holdout = 0\nmap.pairs = 10"),
    "design, near-copies": (ROWS, PAPER + COPIED),
    "design, selection and decision": (ROWS, PAPER + SELECTED),
    "design, probe and thinning": (ROWS, PAPER + PROBED),
}
OVERLAP_FILES = {
    "sources.txt": "1\n1\n2\n3\n4\n",
    "val.txt": "3\n10\n10\n12\n",
    "links.csv": "image_id,coco_id\n1,10\n2,\n4,11\n4,12\n",
    **{"a/copy": "one", "a/own": "two", "b/first": "one", "b/second": "one", "b/own": "three"},
}
# Frozen records of format 1: one for each path through its adapter.
RELEASED = {
    f"{kind}, format 1, {name}": ROOT / "tests/released/format-1/records" / name
    for kind, names in (
        ("match", ["match-searched"]),
        ("map", ["map-part", "map-search", "map-unpaired-labels"]),
        ("design", ["design", "design-described"]),
    )
    for name in names
}
KINDS = [*STUDIES, *RELEASED, "overlap", "chronology", "deposit"]


@dataclass
class Specimen:
    files: dict[str, bytes]
    keys: Keys = field(default_factory=Keys)


def write_texts(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_study(folder, kind):
    (rows, settings), random = STUDIES[kind], np.random.default_rng(0)
    hidden = 2 * random.normal(size=(2, 4))[np.arange(rows) % 2] + random.normal(size=(rows, 4))
    view = "distances" if "distances" in kind else "features"
    columns = {
        "id": [f"r{row}" for row in range(rows)],
        "group": [f"g{row % 8}" for row in range(rows)],
        "part": ["fit" if row % 5 else "test" for row in range(rows)],
        "source": [f"s{row // 2}" for row in range(rows)],
        "class": [f"c{row % 2}" for row in range(rows)],
        "class verb": [f"v{row % 3}" for row in range(rows)],
    }

    def table(*names):
        lines = [names, *zip(*(columns[name] for name in names), strict=True)]
        return "".join(",".join(line) + "\n" for line in lines)

    texts = {
        "study.toml": f'name = "tiny"\nx.a.{view} = "x.npy"\ny.b.{view} = "y.npy"\n{settings}\n',
        "groups.csv": table("id", "group"),
        "parts.csv": table("id", "part"),
        "classes.csv": table("id", "part", "source", "class", "class verb"),
        "labels.txt": "\n".join(columns["class"]) + "\n",
        "pairs.csv": "x,y\n3,3\n1,1\n",
    }
    write_texts(folder, texts)
    for side in "xy":
        array = hidden @ np.linalg.qr(random.normal(size=(4, 4)))[0] + 0.2 * random.normal(size=hidden.shape)
        if "near-copies" in kind:  # Of a known pair, and across the parts.
            array[[5, 7] if side == "x" else [10, 8]] = array[[1, 2]] + 1e-5 * random.normal(size=(2, 4))
        if "groups alone" in kind:  # The sides share five centres, and nothing else.
            array = hidden[np.arange(rows) % 5] + 0.1 * random.normal(size=hidden.shape)
        if "longer" in kind and f"longer {side}" not in kind:
            array = array[:26]
        distances = np.linalg.norm(array[:, None] - array, axis=2)
        np.save(folder / f"{side}.npy", distances if view == "distances" else array)


def write_overlap(folder):
    write_texts(folder, OVERLAP_FILES)
    x, y = np.random.default_rng(0).normal(size=(2, 5, 30))
    y[:2] = x[[2, 4]] + 0.05 * y[:2]
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", y)
    arguments = "sources.txt val.txt --mapping links.csv --folders a b --features x.npy y.npy"
    return ["overlap", *arguments.split(), "--out", "overlap"]


def read_files(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_specimens(folder):
    commands = [write_overlap(folder)]
    for number, kind in enumerate(STUDIES):
        write_study(folder / str(number), kind)
        commands += [["lock", str(number)], ["run", str(number), "--device", "cpu", "--out", kind]]
    run_python("-c", WRITER, json.dumps(commands), folder=folder)
    for kind, record in RELEASED.items():
        copy_record(record, folder / kind)
    write_bag(folder / "match, distances", folder / "deposit")
    study, training = Study(folder / "chronology"), {"x/a": {"until": "2019", "source": "a model card"}}
    study.register().stamp(Authority(folder / "authority")).attest(Collector(folder / "collector"))
    study.claim(training=training)


def specimens_in(folder=None):
    """They are written first, unless the folder exists. With no folder, none is kept."""
    if folder is None:
        with tempfile.TemporaryDirectory() as scratch:
            return specimens_in(Path(scratch, "records"))
    if not folder.exists():
        write_specimens(folder.absolute())
    specimens = {kind: Specimen(read_files(folder / kind)) for kind in KINDS}
    trusted = (folder / name for name in ("authority/root.pem", "collector/allowed_signers"))
    specimens["chronology"].keys = Keys(*(path.read_bytes() for path in trusted))
    return specimens
