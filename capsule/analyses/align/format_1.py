"""Format 1 had two layouts for one experiment: with a design, and without. See `docs/format-1.md`."""

from statistics import fmean

from capsule.analyses.align.experiment import Experiment
from capsule.analyses.align.manifest import MapManifest, MapSettings
from capsule.analyses.align.metrics import CUTOFFS
from capsule.analyses.align.rows.settings import SCORED
from capsule.analyses.align.summary import of_view_pair
from capsule.study.manifest import Json, by_view_pair
from capsule.terminal import say

SOLVER_KEYS = ("method", "clusters", "restarts", "batch", "steps", "effort", "search")
SPLIT_KEYS = ("holdout", "pairs", "labels", "nulls", "margin")
DESIGN_KEYS = ("seed", "selection", "sets", "fits", "scores", "effects", "bootstrap", "decision")


def pinned_settings(study: MapManifest) -> Json:
    """`[map]` as it was written, with every default filled in."""
    if not study.map.method and any(fit.aligner == "population" for fit in study.experiment.fits.values()):
        say('This study was locked when the default method was search. Set method = "search" to keep it.')
    given = study.map.model_dump(mode="json", exclude_none=True, by_alias=True)
    given = {"method": "search"} | given | study.map.recorded_split().model_dump(mode="json")
    pinned = {key: given[key] for key in SOLVER_KEYS + (() if study.map.design else SPLIT_KEYS)}
    if design := given.get("design"):
        pinned["design"] = {key: design[key] for key in DESIGN_KEYS if key in design}
    # Format 1 had none of these, so a study that now sets one is not the one that was locked.
    pinned |= {"pairs": study.map.pairs} if study.map.fewer_pairs else {}
    return pinned | study.map.model_dump(
        include={"baselines", "metrics", "near_copies", "unequal_sides", "population"}, exclude_defaults=True
    )


def manifest(stored: Json) -> Json:
    cut = "cut" if stored["map"]["method"] == "paper" else None
    rules = {"near_copies": "ignore", "unequal_sides": cut, "pairs_only": None}
    experiment = MapSettings.model_validate(stored["map"] | rules).expanded(paired=stored["paired"])
    return stored | {"map": experiment.model_dump(mode="json", exclude_none=True)}


def results(manifest: Json, stored: Json) -> Json:
    experiment, summary = Experiment.model_validate(manifest["map"]), stored["summary"]
    cells = [_cell(cell) if cell["status"] == "done" else cell for cell in stored["cells"]]
    pairings = summary.pop("pairings")
    if experiment.design:
        view_pairs = [pair | {"decision": _renamed(pair["decision"])} for pair in pairings]
    else:  # It had no estimates, and they follow from the cells.
        groups = [] if summary["failed"] else by_view_pair(cells).values()
        view_pairs = [of_view_pair(experiment, group) for group in groups]
    return stored | {
        "cells": cells,
        "summary": summary | {"view_pairs": [pair | {"grades": {}} for pair in view_pairs], "grade": None},
    }


def _renamed(decision: Json | None) -> Json | None:
    return decision and {"blind_outcome" if key == "standing" else key: decision[key] for key in decision}


def _cell(old: Json) -> Json:
    heading = {key: old[key] for key in ("name", "x", "y", "seed", "status")}
    objectives = {name: value for name, value in (old["objectives"] or {}).items() if value is not None}
    first = {
        "rows": {"x": old["rows"]["x"], "y": old["rows"]["y"], "known": old["rows"].get("known", 0)},
        "sources": old.get("sources"),
        "exposed": old.get("exposed"),
        "details": {"objectives": objectives, "chosen": old["chosen"]} if objectives else {},
        "grading": None,
    }
    scores = old["scores"] and {name: _ways(ways) for name, ways in old["scores"].items()}
    rest = dict.fromkeys(("scored_pairs", "near_copies", "same_features", "oracle", "gate", "decision"))
    if "fit" in old:
        return heading | {"fits": {old["fit"]: first | {"scores": scores}}} | rest
    unstored: Json = {"rows": None, "sources": None, "exposed": None, "details": {}, "grading": None}
    fits = {name: unstored | {"scores": {SCORED: ways}} for name, ways in (scores or {}).items()}
    fits["blind"] = fits.get("blind", {"scores": {}}) | first
    rest |= {"scored_pairs": old["rows"]["scored"], "oracle": old["oracle"] and _ways(old["oracle"])}
    if old["standing"]:
        rest["gate"] = old["gate"]
        rest["decision"] = {
            "null_foscttm": old["null_foscttm"],
            "to_beat": old["threshold"],
            "beats": {"blind": old["standing"] != "fails", "paired": old["paired_beats"]},
            "blind_outcome": old["standing"],
        }
    return heading | {"fits": fits} | rest


def _ways(old: Json) -> Json:
    return {way: _direction(direction) for way, direction in old.items()}


def _direction(old: Json, suffix: str = "") -> Json:
    found = {"queries": old["queries"]} if "queries" in old else {}
    if old["foscttm"] is not None:
        found[f"foscttm{suffix}"] = old["foscttm"]
    for kind in ("recall", "class_hit"):
        found |= {
            f"{kind}{suffix}@{k}": value for k, value in zip(CUTOFFS, old.get(kind) or (), strict=False)
        }
    if old.get("within_class"):
        found |= _direction(old["within_class"], "_in_class")
    return found | {key: _ways(old[key]) for key in ("by_group", "by_class") if old.get(key)}


def with_released_keys(manifest: Json, results: Json) -> Json:
    designed, summary = "design" in manifest["map"], results["summary"]
    cells = [cell | _released_cell(cell, designed) if "fits" in cell else cell for cell in results["cells"]]
    pairings = []
    for pair in summary["view_pairs"] if manifest["paired"] else ():
        decision = pair["decision"] and pair["decision"] | {"standing": pair["decision"]["blind_outcome"]}
        pairings.append(
            pair | {"decision": decision} if designed else {"x": pair["x"], "y": pair["y"]} | decision
        )
    released = results | {
        "cells": cells,
        "summary": summary | {"pairings": pairings},
        "grade": summary["grade"],
    }
    if len(cells) > 1 and len(by_view_pair(cells)) == 1 and all("foscttm" in cell for cell in cells):
        for key in ("foscttm", "paired_foscttm"):
            released[key] = fmean(cell[key] for cell in cells) if manifest["paired"] else None
    return released


def _released_cell(cell: Json, designed: bool) -> Json:
    name, first = next(iter(cell["fits"].items()))
    details, decision = first["details"], cell["decision"] or {}
    released = {
        "objectives": {"challenger": None, "paper": None} | details["objectives"] if details else None,
        "chosen": details.get("chosen"),
    }
    if designed:
        scores = first["scores"] and {title: _released_ways(ways) for title, ways in first["scores"].items()}
        given = {key: first[key] for key in ("rows", "sources", "exposed")}
        return released | {"fit": name, **given, "scores": scores}
    scores = {
        name: _released_ways(fit["scores"][SCORED]) for name, fit in cell["fits"].items() if fit["scores"]
    }
    return released | {
        "rows": first["rows"] | {"scored": cell["scored_pairs"]},
        "scores": scores or None,
        "foscttm": scores["blind"]["x_to_y"]["foscttm"] if decision else None,
        "paired_foscttm": scores["paired"]["x_to_y"]["foscttm"] if decision else None,
        "oracle": cell["oracle"] and _released_ways(cell["oracle"]),
        "null_foscttm": decision.get("null_foscttm"),
        "threshold": decision.get("to_beat"),
        "paired_beats": decision["beats"]["paired"] if decision else None,
        "standing": decision.get("blind_outcome"),
    }


def _released_ways(ways: Json) -> Json:
    return {way: _released_direction(direction) for way, direction in ways.items()}


def _released_direction(new: Json) -> Json:
    def listed(kind: str) -> list[float] | None:
        return [new[f"{kind}@{k}"] for k in CUTOFFS] if f"{kind}@1" in new else None

    within = {"foscttm": new.get("foscttm_in_class"), "recall": listed("recall_in_class")}
    return new | {
        "foscttm": new.get("foscttm"),
        "recall": listed("recall"),
        "class_hit": listed("class_hit"),
        "within_class": within if within["recall"] else None,
        **{key: _released_ways(new[key]) if key in new else None for key in ("by_group", "by_class")},
    }
