"""Records of format 1, translated into format 2. Written from docs/format-1.md.

A translation loses nothing. It holds each object that it rebuilds to exactly the keys of format 1, and each
value either moves to a place that the analysis checks, or is checked here.
"""

from itertools import product
from typing import Any

from replay.errors import Disagreement
from replay.shapes import agree, conform, require, require_keys

Entry = dict[str, Any]

UNREPORTED = object()  # In place of what format 2 reports and format 1 does not. No JSON value is this.
MATCH_LACKS = ("grade", "by_hubness", "same_features", "hub_pearson", "residual_pearson")
WHERE = "manifest.json, map"
CUTOFFS = (1, 5, 10)
MEASURES = ("foscttm", *(f"{name}@{k}" for name in ("recall", "class_hit") for k in CUTOFFS))
METRICS = (*MEASURES, "foscttm_in_class", *(f"recall_in_class@{k}" for k in CUTOFFS))
SOLVER = ("clusters", "restarts", "batch", "steps", "effort", "search")
SPLIT = ("holdout", "pairs", "labels")
TRUTH = (
    "foscttm",
    "paired_foscttm",
    "oracle",
    "gate",
    "null_foscttm",
    "threshold",
    "paired_beats",
    "standing",
)
CONTROLS = {"paired": "procrustes", "ridge": "ridge", "shuffled": "procrustes", "random": "random"}


def settings(analysis_name: str, stored: Entry, manifest: Entry) -> Entry:
    if analysis_name != "map":
        return stored
    others = ["design"] if "design" in stored else [*SPLIT, "nulls", "margin"]
    require_keys(stored, ["method", *SOLVER, *others], WHERE)
    conform(stored["method"], ("paper", "search"), f"{WHERE}, method")
    experiment = _designed(stored) if "design" in stored else _plain(stored, manifest)
    solver = {key: stored[key] for key in SOLVER}
    if stored["method"] == "paper":
        solver["unequal_sides"] = "cut"
    return {"solver": solver, "near_copies": "ignore", "metrics": list(METRICS)} | experiment


def match_cell(reported: dict[str, Any]) -> dict[str, Any]:
    """The cell with its diagnostic `threshold` called `critical_correlation`."""
    diagnostics = reported.get("diagnostics")
    if not isinstance(diagnostics, dict):
        return reported
    renamed = _renamed(diagnostics, "threshold", "critical_correlation", "results.json, diagnostics")
    return reported | {"diagnostics": renamed}


def match_verdict(grades: list[str]) -> str:
    """From the grades that the cells would have in format 2."""
    recovered = grades.count("recovered")
    return "recovered" if recovered == len(grades) else "mixed" if recovered else "not recovered"


def map_cell(reported: Entry, settings: Entry, where: str) -> Entry:
    """`settings` are those of format 2, and well formed."""
    cell = (_designed_cell if "design" in settings else _plain_cell)(reported, settings, where)
    for fit in cell["fits"].values():
        fit["grading"] = UNREPORTED
    return cell | dict.fromkeys(("near_copies", "same_features"), UNREPORTED)


def _designed_cell(reported: Entry, settings: Entry, where: str) -> Entry:
    shape = {"fit": tuple(settings["fits"]), "rows": {"x": int, "y": int}}
    conform(
        reported,
        shape | dict.fromkeys(("sources", "exposed", "objectives", "chosen", "scores"), object),
        where,
    )
    fit = {key: reported[key] for key in ("sources", "exposed", "scores")}
    fit["rows"] = reported["rows"] | {"known": 0}
    fit["details"] = _details(reported, settings["fits"][reported["fit"]]["aligner"], where)
    if fit["scores"] is not None:
        fit["scores"] = _scores(fit["scores"], ("by_group", "by_class"), f"{where}, scores")
    return {"fits": {reported["fit"]: fit}} | dict.fromkeys(("scored_pairs", "oracle", "gate", "decision"))


def map_summary(reported: Entry, settings: Entry, manifest: Entry) -> Entry:
    conform(reported, {"cells": int, "failed": int, "pairings": [dict], "verdict": str}, "summary")
    entries, where = reported["pairings"], "summary, pairings"
    unreported = {"fits": UNREPORTED, "effects": {}, "decision": None}
    view_pairs = []
    if not manifest["paired"]:
        agree(entries, [], "pairings", "summary")
        names = () if reported["failed"] else product(manifest["x"], manifest["y"])
        view_pairs = [{"x": x, "y": y} | unreported for x, y in names]
    for entry in entries:
        if "design" not in settings:
            require_keys(entry, ("x", "y", "standing", "verdict"), where)
            decision = {key: entry[key] for key in ("standing", "verdict")}
            entry = {"x": entry["x"], "y": entry["y"]} | unreported | {"decision": decision}
        if isinstance(entry.get("decision"), dict):
            entry = entry | {"decision": _renamed(entry["decision"], "standing", "blind_outcome", where)}
        view_pairs.append(entry)
    for entry in view_pairs:
        require_keys(entry, ("x", "y", *unreported), where)
    translated = {"pairings": [entry | {"grades": UNREPORTED} for entry in view_pairs], "grade": UNREPORTED}
    return _renamed(reported | translated, "pairings", "view_pairs", "summary")


def _renamed(entry: Entry, old: str, new: str, where: str) -> Entry:
    if new in entry:
        raise Disagreement("keys", where, f"extra: {new}")
    return {new if key == old else key: value for key, value in entry.items()}


def _plain(stored: Entry, manifest: Entry) -> Entry:
    def fit(aligner: str, rows: str, shuffled: bool = False) -> Entry:
        return {
            "aligner": aligner,
            "x": rows,
            "y": rows,
            "shuffled": shuffled,
            "apart": False,
            "priors": False,
        }

    conform(
        stored["nulls"], range(2, 1_000), f"{WHERE}, nulls"
    )  # With no truth, no decision holds these two.
    conform(margin := stored["margin"], float, f"{WHERE}, margin")
    require(0 <= margin <= 100, "form", f"{WHERE}, margin", "a number from 0 to 100", margin)
    fits = {"blind": fit(stored["method"], "unpaired")}
    scores: Entry = {}
    experiment = {"split": {key: stored[key] for key in SPLIT}, "fits": fits, "scores": scores, "effects": {}}
    if manifest["paired"] or stored["labels"] or manifest["items"].get("coco", {}).get("categories") is True:
        scores["scored"] = {
            "queries": "scored",
            "gallery": "scored",
            "both_ways": True,
            "by": [],
            "weigh_groups": False,
        }
    if manifest["paired"]:
        fits |= {name: fit(aligner, "training", name == "shuffled") for name, aligner in CONTROLS.items()}
        judged = {"unpaired": "blind", "paired": ["paired"], "controls": ["shuffled", "random"]}
        bars = {"margin": margin, "closes": 0.5, "nulls": stored["nulls"]}
        experiment["decision"] = {"rule": "nulls", "score": "scored", "metric": "foscttm"} | judged | bars
    return experiment


def _designed(stored: Entry) -> Entry:
    where = f"{WHERE}, design"
    shape: Entry = dict.fromkeys(("seed", "selection?", "sets", "bootstrap", "scores", "effects"), object)
    conform(stored["design"], shape | {"fits": {str: dict}, "decision?": dict}, where)
    design = dict(stored["design"])
    experiment = {key: design.pop(key) for key in ("fits", "scores", "effects", "decision") if key in design}
    fits = {}
    for name, fit in experiment["fits"].items():
        kinds = ("blind", "procrustes", "ridge", "random", "probe")
        conform(fit.get("kind"), kinds, f"{where}, fits, {name}, kind")
        fits[name] = _renamed(fit, "kind", "aligner", f"{where}, fits, {name}")
        if fit["kind"] == "blind":
            fits[name]["aligner"] = stored["method"]
    if (decision := experiment.get("decision")) is not None:
        shape = dict.fromkeys(("score", "unpaired", "margin", "closes"), object)
        conform(
            decision, shape | {"measure": MEASURES, "paired": [str], "controls": [str]}, f"{where}, decision"
        )
        lists = {key: list(dict.fromkeys(decision[key])) for key in ("paired", "controls")}
        experiment["decision"] = (
            _renamed(decision, "measure", "metric", where) | lists | {"rule": "bootstrap"}
        )
    return experiment | {"design": design, "fits": fits}


def _plain_cell(reported: Entry, settings: Entry, where: str) -> Entry:
    require_keys(reported, ("rows", "objectives", "chosen", "scores", *TRUTH), where)
    conform(reported["rows"], dict.fromkeys(("x", "y", "known", "scored"), int), f"{where}, rows")
    fits: Entry = {
        name: {"rows": None, "sources": None, "exposed": None, "details": {}, "scores": {}}
        for name in settings["fits"]
    }
    rows = dict(reported["rows"])
    cell = {
        "fits": fits,
        "scored_pairs": rows.pop("scored"),
        "oracle": None,
        "gate": reported["gate"],
        "decision": None,
    }
    fits["blind"] |= {
        "rows": rows,
        "details": _details(reported, settings["fits"]["blind"]["aligner"], where),
    }
    if settings["scores"]:
        require_keys(reported["scores"], fits, f"{where}, scores")
        for name, ways in _scores(reported["scores"], (), f"{where}, scores").items():
            fits[name]["scores"]["scored"] = ways
    if "decision" not in settings:
        for key in TRUTH if settings["scores"] else ("scores", *TRUTH):
            agree(reported[key], None, key, where)
        return cell
    for key, name in (("foscttm", "blind"), ("paired_foscttm", "paired")):
        original = fits[name]["scores"]["scored"].get("x_to_y", {}).get("foscttm")
        conform(original, float, f"{where}, scores.{name}.x_to_y.foscttm")
        agree(reported[key], float(original), key, where)
    if reported["oracle"] is not None:
        conform(reported["oracle"], {str: {"foscttm": float, "recall": list}}, f"{where}, oracle")
        cell["oracle"] = {
            way: _metrics(own, "", f"{where}, oracle") for way, own in reported["oracle"].items()
        }
    cell["decision"] = {
        "null_foscttm": reported["null_foscttm"],
        "to_beat": reported["threshold"],
        "beats": {"blind": reported["standing"] != "fails", "paired": reported["paired_beats"]},
        "blind_outcome": reported["standing"],
    }
    return cell


def _details(reported: Entry, aligner: str, where: str) -> Entry:
    details = {key: reported[key] for key in ("objectives", "chosen")}
    if aligner == "paper":
        conform(details["objectives"], {"paper": float, "challenger": (None,)}, f"{where}, objectives")
        details["objectives"] = {"paper": details["objectives"]["paper"]}
    elif aligner != "search":
        agree(details, dict.fromkeys(details), "keys", where)
        return {}
    return details


def _scores(scores: Any, tables: tuple[str, ...], where: str) -> Entry:
    """Directions, by a name and then a way. `tables` are the keys that hold entries by group or class."""
    conform(scores, {str: dict}, where)
    return {
        name: {way: _direction(own, tables, f"{where}.{name[:255]}.{way[:255]}") for way, own in ways.items()}
        for name, ways in scores.items()
    }


def _direction(found: Any, tables: tuple[str, ...], where: str) -> Entry:
    require_keys(found, ("foscttm", "recall", "class_hit", "within_class", *tables), where)
    direction = _metrics(found, "", where)
    if found["within_class"] is not None:
        conform(found["within_class"], {"foscttm": float, "recall": list}, f"{where}.within_class")
        direction |= _metrics(found["within_class"], "_in_class", f"{where}.within_class")
    shape = {"queries": int} | dict.fromkeys(("foscttm", "recall", "class_hit"), object)
    for key in (key for key in tables if found[key] is not None):
        conform(found[key], {str: shape}, f"{where}.{key}")
        direction[key] = {
            name: {"queries": own["queries"]} | _metrics(own, "", f"{where}.{key}")
            for name, own in found[key].items()
        }
    return direction


def _metrics(found: Entry, suffix: str, where: str) -> Entry:
    """Those of `foscttm`, `recall` and `class_hit` that are not null, under the names of format 2."""
    metrics = {} if found["foscttm"] is None else {f"foscttm{suffix}": found["foscttm"]}
    for key in ("recall", "class_hit"):
        if (values := found.get(key)) is not None:
            require(type(values) is list and len(values) == 3, key, where, "a list of 3 numbers", values)
            metrics |= {f"{key}{suffix}@{k}": value for k, value in zip(CUTOFFS, values, strict=True)}
    return metrics
