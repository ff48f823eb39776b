"""The settings of a `map` study, and every rule on them that needs no rows."""

from importlib import import_module
from itertools import cycle
from pkgutil import iter_modules
from typing import Any

from replay.align.aligners import UNKNOWN, Aligner
from replay.align.metrics import Metric
from replay.errors import CannotCheck, listing, quote
from replay.manifest import SIDES, VIEW_NAME, views
from replay.record import Record
from replay.shapes import agree, conform, require, require_keys

WHERE = "manifest.json, map"
CLUSTERS, COUNT, BATCH, STEPS = range(2, 251), range(1, 1_001), range(2, 100_001), range(10_001)
POSITIVE = range(1, 2**63)
SOLVER = {
    "clusters": CLUSTERS,
    "restarts": COUNT,
    "batch": BATCH,
    "steps": STEPS,
    "effort": range(1, 10**9 + 1),
    "unequal_sides?": ("cut",),
    "population?": {"size": COUNT, "generations": COUNT},
    "search": {
        "components": range(1, 10_001),
        "trials": COUNT,
        "clusters": [CLUSTERS],
        "restarts": COUNT,
        "batch": BATCH,
        "rounds": [{"batch": BATCH, "steps": STEPS, "keep": COUNT}],
    },
}
SETTINGS = {
    "solver": SOLVER,
    "split?": {"holdout": object, "pairs": object, "labels": [str]},
    "design?": {
        "seed": range(2**63),
        "selection?": {"salt": str, "parts": {str: {"groups": POSITIVE, "rows": POSITIVE}}},
        "sets": {VIEW_NAME: dict},
        "bootstrap": range(40, 100_001),
    },
    "near_copies": ("apart", "ignore"),
    **{key: {VIEW_NAME: dict} for key in ("fits", "scores", "effects")},
    "metrics": [str],
    "decision?": dict,
}
SPLIT_SCORE = {"queries": "scored", "gallery": "scored", "both_ways": True, "by": [], "weigh_groups": False}


def registered(package: str, table: str) -> dict[str, Any]:
    """The union of the dictionaries called `table` in a package's modules, so a new entry is one new file."""
    names = (module.name for module in iter_modules(import_module(package).__path__, f"{package}."))
    return {key: entry for name in names for key, entry in getattr(import_module(name), table).items()}


class Experiment:
    """Settings that are well formed. Of `split` and `design` one is empty, and `decision` may be."""

    def __init__(self, settings: dict[str, Any]) -> None:
        conform(settings, SETTINGS, WHERE)
        self.solver, self.fits = settings["solver"], settings["fits"]
        self.scores, self.effects = settings["scores"], settings["effects"]
        self.split, self.design = settings.get("split", {}), settings.get("design", {})
        self.keeps_copies_apart = settings["near_copies"] == "apart"
        _require(bool(self.split) != bool(self.design), "keys", "either split or design", list(settings))
        self._check_lengths(settings["metrics"])
        if self.split:
            self._check_split()
        else:
            self._check_design()
        self.metrics = _known_metrics(settings["metrics"])
        known = registered("replay.align.aligners", "ALIGNERS")
        self.aligners: dict[str, Aligner] = {}  # By the name of the fit. A probe has none.
        for name, fit in self.fits.items():
            conform(fit.get("aligner"), VIEW_NAME, f"{WHERE}, fits, {name}, aligner")
            if fit["aligner"] != "probe":
                self.aligners[name] = known.get(fit["aligner"], UNKNOWN)
            conform(fit, self._fit_shape(name, fit), f"{WHERE}, fits, {name}")
            if fit["aligner"] == "pairs-only":
                pairs = fit.get("known", self.split.get("pairs", 0))  # A file lists at least one.
                _require(pairs != 0, f"fits, {name}", "a known pair or more for pairs-only", pairs)
        is_used = any(fit["aligner"] == "population" for fit in self.fits.values())
        expected = "the key population exactly if a fit has that aligner"
        _require(is_used == ("population" in self.solver), "solver", expected, list(self.solver))
        self.blind = self._with_role("blind")
        self.controls = self._with_role("chance") + tuple(n for n in self.fits if self.fits[n]["shuffled"])
        self.seeded = {name: name in self.blind + self.controls for name in self.fits}
        first = next(iter(self.fits))
        _require(self.design or first in self.blind, "fits", "a blind fit first", first)
        self._check_leading(first, "the first fit")
        for name, effect in self.effects.items():
            conform(effect, dict.fromkeys(("of", "less"), tuple(self.aligners)), f"{WHERE}, effects, {name}")
            alike = self.seeded[effect["of"]] == self.seeded[effect["less"]]
            _require(alike, f"effects, {name}", "two fits that are both seeded, or neither", effect)
        self.decision = settings.get("decision", {})
        if "decision" in settings:
            self._check_decision()
        self.graded_score: str = self.decision.get("score", next(iter(self.scores), ""))

    def check_study(self, record: Record) -> None:
        """The rules that tie the settings to the rest of the manifest, and to the columns of the items."""
        manifest, split = record.manifest, self.split
        for side, name, view in views(manifest):
            require("distances" not in view, "form", f"manifest.json, {side}, {name}", "features", view)
        require_keys(record.items, SIDES if split else (*SIDES, "tables"), "items.json")
        called = dict.fromkeys(("class", "part", "pair"), False)
        if split:
            listed = type(split["pairs"]) is str
            classes = bool(split["labels"]) or manifest["items"].get("coco", {}).get("categories") is True
            called = {"class": classes, "part": type(split["holdout"]) is dict, "pair": listed}
            if not manifest["paired"]:
                _require(
                    listed or not split["pairs"], "split, pairs", "0, as no truth is known", split["pairs"]
                )
                conform(split["holdout"], ("fifth",), f"{WHERE}, split, holdout")
                _require(len(self.blind) == len(self.fits), "fits", "blind ones only", list(self.fits))
            scores = {"scored": SPLIT_SCORE} if manifest["paired"] or classes else {}
            agree(self.scores, scores, "scores", WHERE)
        else:
            agree(manifest["paired"], True, "form", "manifest.json, paired")
        for side in SIDES:
            present = [column for column in called if column in record.items[side]]
            where = f"items.json, {side}, the columns that the settings call for"
            agree(present, [column for column in called if called[column]], "items", where)

    def held_fits(self, record: Record) -> dict[str, list[str]]:
        """The fits that each cell holds, by its name."""
        seeds = len(record.manifest["seeds"])
        apart = [[name] for name, seeded in self.seeded.items() for _ in range(seeds if seeded else 1)]
        if self.design:
            return {cell.name: names for cell, names in zip(record.cells, cycle(apart))}
        always = [name for name, fit in self.fits.items() if "if_same_width" not in fit]
        widths = {cell.name: {shape[1] for shape in record.shapes(cell)} for cell in record.cells}
        return {name: list(self.fits) if len(own) == 1 else always for name, own in widths.items()}

    def _with_role(self, role: str) -> tuple[str, ...]:
        return tuple(name for name, aligner in self.aligners.items() if aligner.role == role)

    def _check_lengths(self, metrics: list[str]) -> None:
        search, hundred = self.solver["search"], range(1, 101)
        for key, entries, lengths in (
            ("search clusters", search["clusters"], COUNT),
            ("rounds", search["rounds"], range(1, 11)),
            ("fits", self.fits, hundred),
            ("scores", self.scores, range(1 if self.design else 0, 21)),
            ("metrics", metrics, hundred),
            ("effects", self.effects, range(101 if self.design else 1)),
        ):
            conform(len(entries), lengths, f"{WHERE}, the number of {key}")
        conform(search["rounds"][-1]["keep"], (1,), f"{WHERE}, the last round's keep")

    def _check_split(self) -> None:
        holdout, pairs, labels = (self.split[key] for key in ("holdout", "pairs", "labels"))
        if type(holdout) is dict:
            conform(holdout, {"part": str}, f"{WHERE}, split, holdout")
        elif holdout != "fifth":
            _require(_is_count(holdout), "split, holdout", "a count, 'fifth' or a part", holdout)
        _require(type(pairs) is str or _is_count(pairs), "split, pairs", "a count or a file name", pairs)
        _require(len(labels) <= 2, "split, labels", "at most two files", labels)

    def _check_design(self) -> None:
        sets = tuple(self.design["sets"])
        conform(len(sets), range(1, 101), f"{WHERE}, the number of sets")
        for place, (name, steps) in enumerate(self.design["sets"].items()):
            shape: dict[str, Any] = {"part": str} if "part" in steps or not place else {"of": sets[:place]}
            shape |= dict.fromkeys(["without?", "within?", "thin_to?"] if place else [], sets[:place])
            shape |= dict.fromkeys(["share?"] if "selection" in self.design else [], SIDES)
            shape |= dict.fromkeys(["sample?", "size?", "sources?"], POSITIVE)
            conform(steps, shape, f"{WHERE}, design, sets, {name}")
        shape = {"queries": sets, "gallery": sets, "both_ways": bool, "weigh_groups": bool}
        shape |= {"by": [("group", "class")], "apart?": ("group", "source")}
        for name, score in self.scores.items():
            conform(score, shape, f"{WHERE}, scores, {name}")
            by = score["by"]
            valid = len(set(by)) == len(by) and ("group" in by or not score["weigh_groups"])
            _require(valid, f"scores, {name}, by", "distinct entries, with 'group' if groups are weighed", by)

    def _fit_shape(self, name: str, fit: dict[str, Any]) -> dict[str, Any]:
        sets, never = tuple(self.design.get("sets", ())), (False,)
        shape: dict[str, Any] = {"aligner": str, "shuffled": never, "apart": never, "priors": never}
        if name not in self.aligners:
            _require(self.design, f"fits, {name}", "no probe with a split", fit["aligner"])
            return shape | {"x" if "x" in fit else "y": sets, "classes": str, "priors": bool}
        role = self.aligners[name].role
        if self.split:
            sets = ("unpaired" if role == "blind" else "training",)
        shape |= {"x": sets, "y": sets, "apart": bool if self.design else never}
        if role == "supervised":
            shape |= {"y": (fit["x"],) if fit.get("x") in sets else sets, "shuffled": bool}
        if role == "blind" and self.split:
            shape["if_same_width?"] = (True,)
            if type(pairs := self.split["pairs"]) is int and pairs:
                shape["known?"] = range(pairs)
        return shape

    def _check_leading(self, name: str, which: str) -> None:
        """The gate, the verdict and the grade need a search that is in every cell and has every pair."""
        fit, key = self.fits[name], f"fits, {name}"
        _require(fit["aligner"] != "pairs-only", key, f"another aligner for {which}", fit["aligner"])
        for limit in ("known", "if_same_width"):
            _require(limit not in fit, key, f"no {limit} on {which}", fit.get(limit))

    def _check_decision(self) -> None:
        decision, metrics = self.decision, self.metrics
        shape: dict[str, Any] = {
            "rule": ("bootstrap",),
            "score": tuple(name for name in self.scores if self.split or self.scores[name]["weigh_groups"]),
            "metric": tuple(name for name in metrics if not metrics[name].is_within_class),
            "unpaired": self.blind,
            "paired": [tuple(name for name in self.aligners if not self.seeded[name])],
            "controls": [self.controls],
            "margin": float,
            "closes": float,
        }
        if self.split:
            shape |= {"rule": ("nulls",), "metric": ("foscttm",), "closes": (0.5,), "nulls": range(2, 1_000)}
        conform(decision, shape, f"{WHERE}, decision")
        self._check_leading(decision["unpaired"], "the decision's fit")
        for key, most in (("margin", 100 if self.split else 1), ("closes", 1)):
            _require(
                0 <= decision[key] <= most, f"decision, {key}", f"a number from 0 to {most}", decision[key]
            )
        for key, for_nulls in (("paired", ["procrustes"]), ("controls", ["procrustes", "random"])):
            names = decision[key]
            _require(
                0 < len(names) == len(set(names)), f"decision, {key}", "one or more distinct fits", names
            )
            if self.split:
                agree([self.fits[name]["aligner"] for name in names], for_nulls, key, f"{WHERE}, decision")
        if self.aligners[decision["unpaired"]] is UNKNOWN:
            aligner = quote(self.fits[decision["unpaired"]]["aligner"])
            problem = f"it rests on the aligner {aligner}, which this replayer does not know; get a newer one"
            raise CannotCheck("aligner", f"{WHERE}, decision", problem)


def _known_metrics(names: list[str]) -> dict[str, Metric]:
    _require(len(set(names)) == len(names), "metrics", "distinct names", names)
    _require("foscttm" in names, "metrics", "foscttm among them", names)
    known = registered("replay.align.metrics", "METRICS")
    if unknown := set(names) - set(known):
        raise CannotCheck("metric", WHERE, f"this replayer does not know {listing(unknown)}; get a newer one")
    return {name: known[name] for name in names}


def _require(holds: object, key: str, expected: str, found: object) -> None:
    require(holds, "form", f"{WHERE}, {key}", expected, found)


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0
