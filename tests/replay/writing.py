"""A naive writer of honest `match` records, in plain Python, straight from docs/match-format.md.

It enumerates, and can round a cut-off either way. Only the diagnostics are the replayer's own: those are
held to closed forms, and to the capsule's records.
"""

import json
import math
from hashlib import shake_256
from itertools import combinations, permutations, product
from pathlib import Path
from statistics import correlation, fmean, pstdev

import numpy as np

from replay.match.diagnostics import take_readings
from replay.match.fields import make_field
from tests.replay.forging import edit_json, pin, reseal

CONSTANT = 1e-10  # The spread of a constant field, over its size.
TRUTH_KEYS = ["truth_cost", "truth_pearson", "truth_rank", "truth_rank_high", "gate"]
TRUTH_KEYS += ["correct", "correct_min", "correct_mean", "correct_max"]
TRUTH_KEYS += ["rival_cost", "proved", "search_missed", "cheapest_correct", "grade", "by_hubness"]


def shuffle(n, seed, purpose):
    stream = shake_256(f"rosetta-capsule|{seed}|{purpose}|0".encode()).digest(8 * n)
    return sorted(range(n), key=lambda i: int.from_bytes(stream[8 * i : 8 * i + 8], "little"))


def field(array, rows, kind, zscore):
    """The entries by pair, in both orders, and whether they are constant."""
    values, entries = array.tolist(), {}
    for (i, r), (j, s) in combinations(enumerate(rows), 2):
        if kind == "cosine":
            dot = math.fsum(u * v for u, v in zip(values[r], values[s], strict=True))
            entries[i, j] = min(2, max(0, 1 - dot / math.hypot(*values[r]) / math.hypot(*values[s])))
        elif kind == "euclidean":
            entries[i, j] = math.dist(values[r], values[s])
        else:
            entries[i, j] = (values[r][s] + values[s][r]) / 2
    mean, spread = fmean(entries.values()), pstdev(entries.values())
    constant = spread <= CONSTANT * (1 if kind == "cosine" else math.hypot(mean, spread))
    if zscore:
        entries = {pair: 0 if constant else (entry - mean) / spread for pair, entry in entries.items()}
    return entries | {(j, i): entry for (i, j), entry in entries.items()}, constant


def solve(x_field, y_field, n, truth, seed, absolute, stretch):
    """A cell's keys and its costs. `stretch` scales the tolerance, as another machine's rounding might."""
    (a, a_constant), (b, b_constant) = x_field, y_field
    pairs = list(combinations(range(n), 2))
    costs = {p: fmean([(a[i, j] - b[p[i], p[j]]) ** 2 for i, j in pairs]) for p in permutations(range(n))}
    tolerance = stretch * 1e-12 * (1 if absolute else fmean(a[pair] ** 2 + b[pair] ** 2 for pair in pairs))
    best = min(costs.values())
    optima = [p for p, cost in costs.items() if cost <= best + tolerance]
    others = [cost for cost in costs.values() if cost > best + tolerance]
    f, g = shuffle(n, seed, "match/x"), shuffle(n, seed, "match/y")
    answer = min(optima, key=lambda p: [g.index(p[row]) for row in f])

    def pearson(p):
        if a_constant or b_constant:
            return None
        sides = [a[pair] for pair in pairs], [b[p[i], p[j]] for i, j in pairs]
        return correlation(*(np.ldexp(side, -math.frexp(max(side))[1]).tolist() for side in sides))

    keys = {"n": n, "exhaustive": True, "assignments": len(costs), "assignment": answer, "best_cost": best}
    keys |= {"optima": len(optima), "gap": min(others) - best if others else None, "pearson": pearson(answer)}
    keys |= {"condition": None, "best_costs": sorted(costs.values())[:10]} | dict.fromkeys(TRUTH_KEYS)
    if truth:
        correct = {p: sum(p[i] == truth[i] for i in range(n)) for p in optima}
        rank = 1 + sum(cost < costs[truth] - tolerance for cost in costs.values())
        high = sum(cost <= costs[truth] + tolerance for cost in costs.values())
        keys |= {"truth_cost": costs[truth], "truth_pearson": pearson(truth), "correct": correct[answer]}
        keys |= {"truth_rank": rank, "truth_rank_high": high, "correct_mean": fmean(correct.values())}
        keys |= {"correct_min": min(correct.values()), "correct_max": max(correct.values())}
        keys["gate"] = "shallower" if rank > 1 else "tied" if high > 1 else "deeper"
        keys["rival_cost"] = min(cost for p, cost in costs.items() if p != truth)
        keys |= {"proved": True, "search_missed": False, "cheapest_correct": correct[answer]}
    return keys, costs


def diagnose(x, y, rows, truth, how, distance, seed):
    y_rows = [rows["y"][place] for place in truth] if truth else rows["y"]
    fields = make_field(x, rows["x"], how, "x"), make_field(y, y_rows, how, "y")
    readings, _ = take_readings(*fields, bool(truth), distance == "euclidean", seed)
    critical = math.sqrt(4 * math.log(len(y_rows)) / len(y_rows))
    return {"critical_correlation": critical} | {key: values[0] for key, values in readings.items()}


def graded(cell):
    n, diagnostics = cell["n"], cell["diagnostics"]
    most = {count for count in range(n + 1) if count == n or count >= max(5, 0.75 * n)}
    if cell["gate"] == "deeper" and cell["correct"] == n:
        grade = "recovered"
    elif cell["gate"] == "tied" and not cell["search_missed"]:
        few = (cell["optima"] or 1) ** 2 <= math.factorial(n)
        grade = "recovered up to ties" if few and cell["truth_pearson"] is not None else "not recovered"
    elif cell["cheapest_correct"] in most:
        grade = "mostly recovered" if cell["correct"] in most else "the search fell short"
    else:
        grade = "not recovered"
    hubs = n >= 5 and cell["correct"] > n / 2 and (diagnostics["hub_pearson"] or 0) >= 0.9
    hubs = hubs and (diagnostics["residual_pearson"] or 0) < min(0.5, 3 / math.sqrt(n * (n - 3) / 2))
    return {"grade": grade, "by_hubness": hubs}


def summarise(cells, paired):
    gates = [cell.get("gate", "failed") for cell in cells]
    counts = {gate: gates.count(gate) for gate in ("failed", "deeper", "tied", "shallower")}
    grades = {cell.get("grade") for cell in cells}
    low = ["not recovered", "the search fell short"]
    high = ["mostly recovered", "recovered up to ties", "recovered"]
    verdicts = {"withheld": counts["failed"], "unscored": not paired}
    verdicts |= {"mixed": grades & {*low} and grades & {*high}} | {
        word: word in grades for word in low + high
    }
    return {"cells": len(cells), **counts, "verdict": next(word for word in verdicts if verdicts[word])}


def write_record(
    folder: Path,
    x: dict,
    y: dict,
    *,
    kind="features",
    distance="cosine",
    zscore=False,
    paired=True,
    seeds=(0,),
    x_ids=None,
    y_ids=None,
    name="study",
    failed=(),
    stretch=1.0,
) -> Path:
    """`x` and `y` map view names to arrays, which are all of one `kind`: encoder, features or distances."""
    arrays = {"x": x, "y": y}
    ids = {"x": x_ids, "y": y_ids}
    ids = {side: list(ids[side] or map(str, range(len(next(iter(arrays[side].values())))))) for side in ids}
    shared = set(ids["x"]) & set(ids["y"])
    rows = {side: [r for r, item in enumerate(ids[side]) if item in shared or not paired] for side in ids}
    truth = tuple(rows["y"].index(ids["y"].index(ids["x"][r])) for r in rows["x"]) if paired else None

    def save(path, array):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / path, np.ascontiguousarray(array))

    manifest = {"format": 2, "name": name, "title": "", "credit": "", "analysis": "match", "seeds": seeds}
    manifest |= {"paired": paired, "items": {"thumbnails": False}, "x": {}, "y": {}}
    manifest["match"] = {"distance": distance, "zscore": zscore, "exhaustive_up_to": 12}
    manifest["match"] |= {"search": "strong", "effort": 1.0, "factors": {}, "conditions": {}}
    encoders, inputs = {}, {}
    for side in arrays:
        for view, array in arrays[side].items():
            save(f"features/{side}/{view}.npy", array)
            manifest[side][view] = {kind: view if kind == "encoder" else f"{side}-{view}.npy"}
            if kind == "encoder":
                encoders[f"{side}/{view}"] = {}
            else:
                inputs[f"{side}-{view}.npy"] = pin(array.tobytes())

    cells, n, how = [], len(rows["x"]), "distances" if kind == "distances" else distance
    for x_view, y_view, seed in product(x, y, seeds):
        cell = f"{x_view}__{y_view}" + (f"__seed{seed}" if len(seeds) > 1 else "")
        keys = {"status": "failed", "error": "out of memory"}
        if cell not in failed:
            a, b = field(x[x_view], rows["x"], how, zscore), field(y[y_view], rows["y"], how, zscore)
            keys, costs = solve(a, b, n, truth, seed, distance == "cosine" or zscore, stretch)
            partners = {rows["x"][i]: rows["y"][j] for i, j in enumerate(keys["assignment"])}
            keys |= {"status": "done", "assignment": [partners.get(r) for r in range(len(ids["x"]))]}
            keys["diagnostics"] = diagnose(x[x_view], y[y_view], rows, truth, how, distance, seed)
            keys["same_features"] = x[x_view].tolist() == y[y_view].tolist()
            keys |= graded(keys) if paired else {}
            if n <= 7:
                save(f"witnesses/{cell}/costs.npy", list(costs.values()))
            else:
                save(f"witnesses/{cell}/best.npy", np.int32(sorted(costs, key=costs.get)[:10]))
        cells.append({"name": cell, "x": x_view, "y": y_view, "seed": seed} | keys)

    results = {"format": 2, "study": name, "analysis": "match", "cells": cells}
    for stem, value in {
        "manifest": manifest,
        "items": {side: {"id": ids[side]} for side in ids},
        "protocol.lock": {"format": 2, "encoders": encoders},
        "items.lock": {"format": 1, "files": inputs},
        "environment": {},
        "results": results | {"summary": summarise(cells, paired)},
    }.items():
        (folder / f"{stem}.json").write_text(json.dumps(value))
    reseal(folder)
    return folder


def to_format_1(record: Path) -> Path:
    """Rewrite a paired record with no failed cell as format 1 has it."""
    for name in ("manifest", "protocol.lock", "results"):
        with edit_json(record / f"{name}.json") as value:
            value["format"] = 1
    with edit_json(record / "results.json") as results:
        recovered = [cell.pop("grade") == "recovered" for cell in results["cells"]]
        verdict = "recovered" if all(recovered) else "mixed" if any(recovered) else "not recovered"
        results["summary"]["verdict"] = verdict
        for cell in results["cells"]:
            diagnostics = cell["diagnostics"]
            diagnostics["threshold"] = diagnostics.pop("critical_correlation")
            del cell["by_hubness"], cell["same_features"]
            del diagnostics["hub_pearson"], diagnostics["residual_pearson"]
            cell["proved"] = cell["exhaustive"] or cell["gate"] != "deeper"
    reseal(record)
    return record


def write_plain(folder: Path, **options) -> Path:
    """Six cells of five items. Only `a__same` is recovered."""
    random = np.random.default_rng(0)
    x = {view: random.normal(size=(5, 8)).astype(np.float32) for view in "abc"}
    y = {"same": x["a"] + 0.05 * random.normal(size=(5, 8)), "other": random.normal(size=(5, 3))}
    return write_record(folder, x, y, **options)


def write_tied(folder: Path, **options) -> Path:
    """A regular pentagon on both sides. Its ten symmetries tie, and the truth is one of them."""
    angles = np.arange(5) * 2 * np.pi / 5
    corners = np.column_stack([np.cos(angles), np.sin(angles)])
    return write_record(folder, {"a": corners}, {"b": corners}, **options)
