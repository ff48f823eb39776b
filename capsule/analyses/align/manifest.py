"""`[map]`, as `docs/manifest.md` describes it, and the experiment that it expands to."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.experiment import (
    BLIND,
    PAIRS_ONLY,
    Comparison,
    Decision,
    Effect,
    Experiment,
    Fit,
    MetricName,
    Score,
)
from capsule.analyses.align.metrics import CUTOFFS, metrics
from capsule.analyses.align.rows.settings import SCORED, TRAINING, UNPAIRED, Design, HeldPart, SplitSettings
from capsule.analyses.align.solver_settings import Method, PopulationSettings, SolverSettings
from capsule.errors import listed
from capsule.names import ViewName
from capsule.strict import Model, Strict, one_of
from capsule.study.manifest import SIDES, Json, Manifest, recorded_name

# A lock pins this list, so a new metric does not join it: a study asks for it with `metrics`.
USUAL_METRICS = [
    "foscttm",
    *(f"{kind}@{k}" for kind in ("recall", "class_hit") for k in CUTOFFS),
    "foscttm_in_class",
    *(f"recall_in_class@{k}" for k in CUTOFFS),
]
WITHOUT_A_DESIGN = {"holdout", "pairs", "labels", "nulls", "margin", "baselines"}
USUAL_BASELINES = ["identity", "gromov-wasserstein", "scot", "mini-vec2vec", "paper"]
MOST_COUNTS = 20


class DesignSettings(Design):
    """`[map.design]` spells out the fits, the scores and the decision as well as the row sets."""

    fits: dict[ViewName, Fit] = Field(min_length=1, max_length=100)
    scores: dict[ViewName, Score] = Field(min_length=1, max_length=20)
    effects: dict[ViewName, Effect] = Field(default={}, max_length=100)
    decision: Comparison | None = None

    @model_validator(mode="after")
    def _names_what_exists(self) -> Self:
        for where, names, kind, allowed in self._references():
            for name in names:
                if name is not None and name not in allowed:
                    choices = f"one of {', '.join(allowed)}" if allowed else "one, once it is defined"
                    raise ValueError(f"{where}: {name!r} is not {kind}. Name {choices}")
        for name, fit in self.fits.items():
            if fit.aligner == PAIRS_ONLY or fit.known is not None:
                raise ValueError(
                    f"fits.{name}: A design has no known pairs. Use procrustes on a set of pairs"
                )
            if fit.if_same_width:
                raise ValueError(f"fits.{name}: A design makes every fit, so it has no if_same_width")
        if not self.selection and any(rows.share for rows in self.sets.values()):
            raise ValueError("sets: share needs a selection, for its salt")
        return self

    def _references(self) -> Iterator[tuple[str, Iterable[str | None], str, list[str]]]:
        sets = list(self.sets)
        for index, (name, rows) in enumerate(self.sets.items()):
            named = (rows.of, rows.without, rows.within, rows.thin_to)
            yield f"sets.{name}", named, "an earlier set", sets[:index]
        for name, fit in self.fits.items():
            yield f"fits.{name}", (fit.x, fit.y), "a set", sets
        for name, score in self.scores.items():
            yield f"scores.{name}", (score.queries, score.gallery), "a set", sets
        maps = {name: fit for name, fit in self.fits.items() if fit.part != "probe"}
        for name, effect in self.effects.items():
            yield f"effects.{name}", [effect.of], "the fit of a map", list(maps)
            alike = [other for other, fit in maps.items() if fit.seeded == maps[effect.of].seeded]
            yield f"effects.{name}", [effect.less], "a map with the same seeds", alike
        if rule := self.decision:
            weighed = [name for name, score in self.scores.items() if score.weigh_groups]
            yield "decision.score", [rule.score], "a score with weigh_groups", weighed
            blind = [name for name, fit in maps.items() if fit.part == "blind"]
            yield "decision.unpaired", [rule.unpaired], "a blind fit", blind
            replayed = [name for name in blind if _is_replayed(maps[name])]
            yield "decision.unpaired", [rule.unpaired], "a fit that replay can check", replayed
            whole = [name for name, metric in metrics().items() if not metric.within_class]
            yield "decision.measure", [rule.metric], "a metric of all the queries", whole
            paired = [name for name, fit in maps.items() if fit.part == "paired"]
            yield "decision.paired", rule.paired, "a fit to true pairs", paired
            controls = [name for name, fit in maps.items() if fit.part == "control"]
            yield "decision.controls", rule.controls, "a shuffled or random fit", controls


def _is_replayed(fit: Fit) -> bool:
    return fit.aligner == BLIND or aligners()[fit.aligner].replayed


class MapSettings(SplitSettings, SolverSettings):
    pairs: Annotated[StrictInt, Field(ge=0)] | str | list[int] = 0  # type: ignore[assignment]
    # A record that lacks the pairs-only map is read and rerun with None, which no manifest can spell.
    pairs_only: SkipJsonSchema[Literal[True] | None] = True
    method: Method | None = None
    design: DesignSettings | None = None
    nulls: Annotated[StrictInt, Field(ge=2, le=999)] = 99
    margin: float = Field(default=3.5, ge=0, le=100)
    near_copies: Literal["apart", "ignore"] = "apart"
    baselines: list[str] | Literal[True] = Field(default=[])
    metrics: list[MetricName] = Field(default=[])

    @field_validator("pairs", mode="before")
    @classmethod
    def _counts_in_order(cls, given: Any) -> Any:
        if not isinstance(given, list):
            return given
        if not (0 < len(given) <= MOST_COUNTS and all(type(count) is int and count >= 0 for count in given)):
            raise ValueError(
                f"A list has 1 to {MOST_COUNTS} counts of known pairs, each a whole number from 0"
            )
        if len(set(given)) < len(given):
            raise ValueError("A count is given twice. Give distinct counts")
        return sorted(given)

    @field_validator("baselines", mode="before")
    @classmethod
    def _are_baselines(cls, given: Any) -> Any:
        if isinstance(given, bool):
            return given or []
        if not isinstance(given, list):
            raise ValueError("Give true for the usual ones, or a list of aligners' names")
        for name in given:
            if aligners()[one_of(str(name), list(aligners()))].role != "blind":
                raise ValueError(f"{name} is not a blind aligner. Name only those")
            if name == PAIRS_ONLY:
                raise ValueError(f"{name} is fitted whenever there are known pairs. Leave it out")
        return given

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.design and (idle := self.model_fields_set & WITHOUT_A_DESIGN):
            raise ValueError(f"{', '.join(sorted(idle))}: A design says this in its own way")
        return self

    @property
    def tuned(self) -> list[str]:
        """The settings of the paper's method and of the challenger that are not at their defaults."""
        usual = SolverSettings()
        keys = [key for key in SolverSettings.model_fields if key != "population"]
        return [key for key in keys if getattr(self, key) != getattr(usual, key)]

    @property
    def aligner(self) -> Method:
        """The method. Settings that the population search would ignore ask for the one that they set."""
        implied = self.tuned and not (self.population or self.baselines)
        return self.method or ("search" if implied else "population")

    def remark(self, used: set[str]) -> str | None:
        """On settings that chose the method, or that none of these aligners reads."""
        tuned = listed(self.tuned) if self.tuned else None
        if "search" in used and not self.method and self.aligner == "search":
            return (
                f"The method is search, since the population search has no {tuned}. "
                "Leave that out to use it, and to let replay prove that the fit was blind."
            )
        if tuned and "population" in used and not used & {"paper", "search"}:
            return f"No fit uses {tuned}: only the methods paper and search do."
        return None

    @property
    def fewer_pairs(self) -> list[int]:
        """The counts of a curve, but for the largest, which is the split's."""
        return self.pairs[:-1] if isinstance(self.pairs, list) else []

    def files(self) -> dict[str, str]:
        """Where each input lies, and what the record calls it."""
        names = {
            file: recorded_name(file, f"{s}.labels") for s, file in zip(SIDES, self.labels, strict=False)
        }
        return names | (
            {self.pairs: recorded_name(self.pairs, "pairs")} if isinstance(self.pairs, str) else {}
        )

    def recorded_split(self) -> SplitSettings:
        names = self.files()
        pairs = names[self.pairs] if isinstance(self.pairs, str) else self.pairs
        pairs = pairs[-1] if isinstance(pairs, list) else pairs
        return SplitSettings(holdout=self.holdout, pairs=pairs, labels=[names[file] for file in self.labels])

    def expanded(self, *, paired: bool) -> Experiment:
        parts = self._designed(self.design) if self.design else self._preset(paired=paired)
        decided = [parts["decision"].metric] if "decision" in parts else []
        chosen = list(dict.fromkeys([*USUAL_METRICS, *self.metrics, *decided]))
        used = any(fit.aligner == "population" for fit in parts["fits"].values())
        population = (self.population or PopulationSettings()) if used else None
        solver = _narrowed(self, SolverSettings).model_copy(update={"population": population})
        return Experiment(solver=solver, near_copies=self.near_copies, metrics=chosen, **parts)

    def _preset(self, *, paired: bool) -> Json:
        """A split, the blind fit and any baselines. With a truth come the paired fits and the nulls."""
        fits = self._blind_fits()
        scores = {SCORED: Score(queries=SCORED, gallery=SCORED, both_ways=True)}
        if not paired:
            return {"split": self.recorded_split(), "fits": fits, "scores": scores if self.labels else {}}
        fits |= {
            "paired": Fit(kind="procrustes", x=TRAINING, y=TRAINING),
            "ridge": Fit(kind="ridge", x=TRAINING, y=TRAINING),
            "shuffled": Fit(kind="procrustes", x=TRAINING, y=TRAINING, shuffled=True),
            "random": Fit(kind="random", x=TRAINING, y=TRAINING),
        }
        decision = Decision(
            rule="nulls",
            score=SCORED,
            measure="foscttm",
            unpaired=BLIND,
            paired=["paired"],
            controls=["shuffled", "random"],
            margin=self.margin,
            nulls=self.nulls,
        )
        return {"split": self.recorded_split(), "fits": fits, "scores": scores, "decision": decision}

    def _blind_fits(self) -> dict[str, Fit]:
        """The method and the pairs-only map with all known pairs, both with fewer, and the baselines."""
        fit = partial(Fit, x=UNPAIRED, y=UNPAIRED)
        fits = {BLIND: fit(kind=self.aligner)}
        if self.recorded_split().pairs and self.pairs_only:
            fits[PAIRS_ONLY] = fit(kind=PAIRS_ONLY)
        for count in reversed(self.fewer_pairs):
            fits[f"{BLIND}-{count}"] = fit(kind=self.aligner, known=count)
            if count:
                fits[f"{PAIRS_ONLY}-{count}"] = fit(kind=PAIRS_ONLY, known=count)
        if self.baselines is not True:
            return fits | {name: fit(kind=name) for name in self.baselines}
        usual = {name: fit(kind=name) for name in USUAL_BASELINES if name != self.aligner}
        return fits | usual | {"identity": fit(kind="identity", if_same_width=True)}

    def _designed(self, design: DesignSettings) -> Json:
        fits = {
            name: fit.model_copy(update={"aligner": self.aligner}) if fit.aligner == BLIND else fit
            for name, fit in design.fits.items()
        }
        parts = {"design": _narrowed(design, Design), "fits": fits, "scores": design.scores}
        if given := design.decision:
            distinct = {key: [*dict.fromkeys(getattr(given, key))] for key in ("paired", "controls")}
            parts["decision"] = Decision.model_validate(dict(given) | distinct | {"rule": "bootstrap"})
        return parts | {"effects": design.effects}


def _narrowed(settings: Strict, base: type[Model]) -> Model:
    return base(**{key: getattr(settings, key) for key in base.model_fields})


class MapManifest(Manifest):
    map: MapSettings = MapSettings()

    @model_validator(mode="after")
    def _suits_its_items(self) -> Self:
        if self.tagged and not (self.paired and (self.items.table or self.items.coco)):
            raise ValueError("map: A design, or a part held out, needs paired = true and a table of items")
        if self.map.design and any(view.sets for *_, view in self.views()):
            raise ValueError("A view's sets are fitted on the scored items too, so a design has none")
        if any(view.distances for *_, view in self.views()):
            raise ValueError("A map is fitted to features, so no view can be distances")
        revealed = self.map.pairs not in (0, [0], *self.map.files())
        if not self.paired and (self.map.holdout != "fifth" or revealed):
            raise ValueError(
                "map: With no truth, no pairs can be held out or revealed. List known pairs in a file"
            )
        return self

    @cached_property
    def experiment(self) -> Experiment:
        return self.map.expanded(paired=self.paired)

    def further_inputs(self) -> list[str]:
        return list(self.map.files())

    @property
    def tagged(self) -> bool:
        return bool(self.map.design) or isinstance(self.map.holdout, HeldPart)

    @property
    def scores_late(self) -> bool:
        return bool(self.map.design)

    def most_witnesses(self) -> int:
        experiment, known = self.experiment, aligners()
        counts = [
            3 + (known[fit.aligner].most_witnesses(experiment.solver) if fit.aligner in known else 0)
            for fit in filter(experiment.stores, experiment.fits.values())
        ]
        return max(counts) if experiment.design else sum(counts)

    def variants(self) -> dict[str | None, list[int]]:
        """A design has a cell for each fit. A split's cell holds them all."""
        if not self.map.design:
            return super().variants()
        return {
            name: self.seeds if fit.seeded else self.seeds[:1] for name, fit in self.map.design.fits.items()
        }

    def recorded_settings(self) -> Json:
        return self.experiment.model_dump(mode="json", exclude_none=True)

    @classmethod
    def unrecorded_settings(cls, recorded: Json) -> Json:
        fits, rule = recorded["fits"], recorded.get("decision", {})
        further = [name for name in recorded["metrics"] if name not in USUAL_METRICS]
        settings = recorded["solver"] | {"metrics": further, "near_copies": recorded["near_copies"]}
        if "design" in recorded:
            design = recorded["design"] | {key: recorded[key] for key in ("fits", "scores", "effects")}
            comparison = {key: value for key, value in rule.items() if key in Comparison.model_fields}
            return settings | {"design": design | {"decision": comparison or None}}
        whole = [name for name, fit in fits.items() if fit["x"] == UNPAIRED and "known" not in fit]
        usual = any("if_same_width" in fit for fit in fits.values())
        settings |= recorded["split"] | {
            "method": fits[BLIND]["aligner"],
            "baselines": usual or [name for name in whole if name not in (BLIND, PAIRS_ONLY)],
            "pairs_only": PAIRS_ONLY in fits or None,
        }
        if fewer := {fit["known"] for fit in fits.values() if "known" in fit}:
            settings["pairs"] = [*fewer, settings["pairs"]]
        return settings | {key: rule[key] for key in ("nulls", "margin") if rule}


MANIFEST = MapManifest
