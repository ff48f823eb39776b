"""Tiny studies of every kind. Each writes its files in a folder, and returns its manifest."""

from functools import partial

import numpy as np

from capsule.run.pipeline import run
from capsule.study.lock import pin_study
from capsule.study.manifest import parse_manifest
from tests.claims.inputs import pick, stored, two_views

# Long sums round differently in each BLAS kernel. Only a map is slow at this width.
WIDE = 8_000


def make(folder, manifest):
    """Run the study, and return its record."""
    study = pin_study(parse_manifest({"name": "claim", **manifest}, "The study"), folder)
    run(study, record := folder / "record", "cpu")
    return record


def views(folder, x, y, kind="features"):
    for side, array in (("x", x), ("y", y)):
        np.save(folder / f"{side}.npy", array)
    return {side: {side: {kind: f"{side}.npy"}} for side in "xy"}


def lines(path, texts):
    path.write_text("".join(f"{text}\n" for text in texts))
    return path.name


def _seeds(rng):
    first = int(rng.integers(2**62))
    return pick(rng, [first], [first], [first], [first, first + 1])


def _matching(rng, **settings):
    usual = {
        "distance": pick(rng, "cosine", "euclidean"),
        "zscore": pick(rng, False, False, True),
        "exhaustive_up_to": 8,
        "search": pick(rng, "strong", "spectral"),
        "effort": pick(rng, 0.001, 0.01, 0.1),
    }
    return {"analysis": "match", "seeds": _seeds(rng), "match": usual | settings}


def match(folder, rng, shape, fewest, most):
    x, y = two_views(rng, rng.integers(fewest, most + 1), shape, WIDE)
    return _matching(rng) | views(folder, x, y) | {"paired": pick(rng, True, True, True, False)}


def match_distances(folder, rng, shape):
    fields = []
    for rows in two_views(rng, rng.integers(3, 20), shape):
        differences = rows.astype(np.float64)[:, None] - rows
        fields.append(stored(rng, np.linalg.norm(differences, pick(rng, 1, 2, np.inf), axis=2)))
    return _matching(rng, distance=pick(rng, "other", "euclidean")) | views(folder, *fields, "distances")


def match_conditions(folder, rng, shape):
    count = int(rng.integers(4, 24))
    x, y = two_views(rng, count, shape, WIDE)
    steps = {
        "items": int(rng.integers(3, count + 1)),
        "rank": pick(rng, 1, 2, 3, 8, 30),
        "noise": pick(rng, 1e-9, 0.3, 10.0),
        "remove_hubs": True,
    } | ({"omit": ["first"]} if y.shape[1] > 1 else {})
    conditions = {name: {key: steps[key] for key in steps if rng.random() < 0.45} for name in "abc"}
    return _matching(rng, factors={"first": [0, 1]}, conditions=conditions) | views(folder, x, y)


def _fitting(rng, method=None):
    rounds = [{"batch": 6, "steps": 1, "keep": 2}, {"batch": 64, "steps": pick(rng, 0, 4), "keep": 1}]
    search = {"components": pick(rng, 1, 3, 64), "trials": 3, "clusters": [2, 5, 30], "restarts": 2}
    settings = {
        "method": method or pick(rng, "paper", "search", "population", "population"),
        "clusters": pick(rng, 2, 3, 5),
        "restarts": pick(rng, 1, 3),
        "batch": pick(rng, 5, 12, 10_000),
        "steps": pick(rng, 0, 3, 8),
        "effort": 50,
        "search": search | {"rounds": rounds},
        "population": {"size": pick(rng, 1, 5), "generations": pick(rng, 1, 3)},
    }
    return {"analysis": "map", "seeds": _seeds(rng), "map": settings}


def _classes(folder, rng, side, count):
    classes = rng.integers(pick(rng, 2, 4, count // 2), size=count)
    return lines(folder / f"{side}-classes.txt", (f"kind {number}" for number in classes))


def plain_map(folder, rng, shape, method=None, known=False, classes=False, holdout=None):
    count = int(rng.integers(32, 90))
    manifest = _fitting(rng, method) | views(folder, *two_views(rng, count, shape))
    manifest["map"] |= {
        "nulls": pick(rng, 2, 9),
        "holdout": pick(rng, "fifth", 5, 12) if holdout is None else holdout,
        "pairs": pick(rng, 1, 2, 8) if known else 0,
        "labels": [_classes(folder, rng, side, count) for side in pick(rng, "x", "xy") if classes],
    }
    if known and rng.random() < 0.5:
        rows = rng.permutation(count)[: manifest["map"]["pairs"]]
        manifest["map"]["pairs"] = lines(folder / "pairs.csv", (f"{row},{row}" for row in rows))
    if holdout is None and rng.random() < 0.2:
        parts = (f"{row},{'fit' if row % 4 else 'test'}" for row in range(count))
        manifest["items"] = {"table": lines(folder / "items.csv", ["id,part", *parts])}
        manifest["map"]["holdout"] = {"part": "test"}
    return manifest


def map_of_all_rows(folder, rng, shape):
    return plain_map(folder, rng, shape, known=rng.random() < 0.3, classes=rng.random() < 0.3, holdout=0)


def unpaired_map(folder, rng, shape):
    x, y = two_views(rng, rng.integers(12, 70), shape)
    y = y[: pick(rng, 7, len(y) - 1, len(y))]
    manifest = _fitting(rng) | views(folder, x, y) | {"paired": False}
    if rng.random() < 0.5:
        manifest["map"]["labels"] = [_classes(folder, rng, "x", len(x)), _classes(folder, rng, "y", len(y))]
    return manifest


def designed(folder, rng, shape):
    size, fitted, groups = pick(rng, 4, 6), 3, pick(rng, 8, 10)
    rows = [
        f"item-{row},{'fit' if row // size < fitted else 'test'},group {row // size},source {row // 2},"
        f"kind {rng.integers(4)}"
        for row in range(groups * size)
    ]
    table = lines(folder / "items.csv", ["id,part,group,source,class kind", *rows])
    both = {"x": "fit", "y": "fit"}
    fits = {kind: {"kind": kind, **both} for kind in ("blind", "procrustes", "ridge", "random")} | {
        "thinned": {"kind": "blind", "x": "fit", "y": "few"},
        "shuffled": {"kind": pick(rng, "ridge", "procrustes"), "shuffled": True, **both},
        "probe": {"kind": "probe", pick(rng, *"xy"): "fit", "classes": "kind", "priors": rng.random() < 0.5},
    }
    score = {"queries": "test", "gallery": "test", "both_ways": True, "by": ["group", "class"]}
    design = {
        "seed": int(rng.integers(1000)),
        "sets": {"fit": {"part": "fit"}, "test": {"part": "test"}, "few": {"of": "fit", "sample": 8}},
        "fits": fits,
        "scores": {"test": score | {"weigh_groups": True, "apart": "group"}},
        "effects": {"thinning": {"of": "thinned", "less": "blind"}},
        "bootstrap": pick(rng, 40, 200),
        "decision": {
            "score": "test",
            "measure": pick(rng, "foscttm", "recall@1", "recall@5", "class_hit@1", "class_hit@10"),
            "unpaired": "blind",
            "paired": ["ridge", "procrustes"],
            "controls": ["shuffled", "random"],
        },
    }
    manifest = _fitting(rng) | views(folder, *two_views(rng, len(rows), shape))
    manifest["map"]["design"] = design
    return manifest | {"items": {"table": table}}


def overlap(folder, rng, shape):
    """Some rows of y lie at the threshold's own angle from a row of x, give or take very little."""
    x, _ = two_views(rng, rng.integers(2, 40), shape, WIDE)
    threshold = pick(rng, 0.0, 0.5, 0.95, 0.9999)
    near = x[rng.integers(len(x), size=rng.integers(1, 30))].astype(np.float64)
    aside = rng.normal(size=near.shape)
    if x.shape[1] > 1 and near.any(axis=1).all():
        near /= np.linalg.norm(near, axis=1, keepdims=True)
        aside -= near * (aside * near).sum(axis=1, keepdims=True)
        aside /= np.linalg.norm(aside, axis=1, keepdims=True)
    miss = rng.normal(size=(len(near), 1)) * 10 ** rng.uniform(-17, 0, (len(near), 1))
    angle = np.arccos(threshold) * (rng.random(miss.shape) < 0.8) + miss
    settings = {"threshold": threshold, "exact": True}
    if rng.random() < 0.7:
        settings["sources"] = lines(folder / "sources.txt", rng.integers(12, size=20))
        settings["splits"] = {
            n: lines(folder / f"{n}.txt", rng.integers(20, size=6)) for n in ("val", "test")
        }
        if rng.random() < 0.6:
            links = (f"{source},{rng.integers(20)}" for source in rng.integers(12, size=14))
            file = lines(folder / "links.csv", ["from_id,to_id", *links])
            settings["mapping"] = {"file": file, "columns": ["from_id", "to_id"]}
    if rng.random() < 0.3:
        settings["folders"] = ["ours", "theirs"]
        for name in settings["folders"]:
            (folder / name).mkdir()
            for number in range(4):
                lines(folder / name / f"{number}.txt", [rng.integers(6)])
    y = stored(rng, np.cos(angle) * near + np.sin(angle) * aside)
    return {"analysis": "overlap", "paired": False, "overlap": settings} | views(folder, x, y)


KINDS = {
    "match-enumerated": partial(match, fewest=3, most=8),
    "match-searched": partial(match, fewest=9, most=40),
    "match-distances": match_distances,
    "match-conditions": match_conditions,
    "map-paper": partial(plain_map, method="paper"),
    "map-search": partial(plain_map, method="search"),
    "map-population": partial(plain_map, method="population"),
    "map-known-pairs": partial(plain_map, known=True),
    "map-classes": partial(plain_map, classes=True),
    "map-holdout-0": map_of_all_rows,
    "map-unpaired": unpaired_map,
    "designed": designed,
    "overlap": overlap,
}
