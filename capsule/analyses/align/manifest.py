"""`[map]`, as `docs/manifest.md` describes it, and the experiment that it expands to."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.experiment import (
    BLIND,
    AlignerName,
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
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.names import ViewName
from capsule.strict import Model, Strict
from capsule.study.manifest import SIDES, Json, Manifest, recorded_name

# A lock pins this list, so a new metric does not join it: a study asks for it with `metrics`.
USUAL_METRICS = [
    "foscttm",
    *(f"{kind}@{k}" for kind in ("recall", "class_hit") for k in CUTOFFS),
    "foscttm_in_class",
    *(f"recall_in_class@{k}" for k in CUTOFFS),
]
WITHOUT_A_DESIGN = {"holdout", "pairs", "labels", "nulls", "margin", "baselines"}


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
    method: Literal["search", "paper"] = "search"
    design: DesignSettings | None = None
    nulls: Annotated[StrictInt, Field(ge=2, le=999)] = 99
    margin: float = Field(default=3.5, ge=0, le=100)
    near_copies: Literal["apart", "ignore"] = "apart"
    baselines: list[AlignerName] = Field(default=[])
    metrics: list[MetricName] = Field(default=[])

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.design and (idle := self.model_fields_set & WITHOUT_A_DESIGN):
            raise ValueError(f"{', '.join(sorted(idle))}: A design says this in its own way")
        for name in self.baselines:
            if aligners()[name].role != "blind":
                raise ValueError(f"baselines: {name} is not a blind aligner. Name only those")
        return self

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
        return SplitSettings(holdout=self.holdout, pairs=pairs, labels=[names[file] for file in self.labels])

    def expanded(self, *, paired: bool) -> Experiment:
        parts = self._designed(self.design) if self.design else self._preset(paired=paired)
        decided = [parts["decision"].metric] if "decision" in parts else []
        chosen = list(dict.fromkeys([*USUAL_METRICS, *self.metrics, *decided]))
        return Experiment(
            solver=_narrowed(self, SolverSettings), near_copies=self.near_copies, metrics=chosen, **parts
        )

    def _preset(self, *, paired: bool) -> Json:
        """A split, the blind fit and any baselines. With a truth come the paired fits and the nulls."""
        blind = {BLIND: self.method} | {name: name for name in self.baselines}
        fits = {name: Fit(kind=aligner, x=UNPAIRED, y=UNPAIRED) for name, aligner in blind.items()}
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

    def _designed(self, design: DesignSettings) -> Json:
        fits = {
            name: fit.model_copy(update={"aligner": self.method}) if fit.aligner == BLIND else fit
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
        if not self.paired and (self.map.holdout != "fifth" or self.map.pairs not in (0, *self.map.files())):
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
        baselines = [name for name, fit in fits.items() if fit["x"] == UNPAIRED and name != BLIND]
        settings |= {"method": fits[BLIND]["aligner"], "baselines": baselines}
        return settings | recorded["split"] | {key: rule[key] for key in ("nulls", "margin") if rule}


MANIFEST = MapManifest
