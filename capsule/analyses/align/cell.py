"""One cell of an experiment: fix its stored fits, and only then look at the truth."""

from functools import cached_property

import numpy as np

from capsule.analyses.align import decision, probes
from capsule.analyses.align.aligners import Alignment, Witnesses, aligners
from capsule.analyses.align.checks import check_fits
from capsule.analyses.align.experiment import PROBE, Decision, Fit, Score
from capsule.analyses.align.fitted import FittedMap
from capsule.analyses.align.fitting import Features, Fitter, centred
from capsule.analyses.align.grading.evidence import Grader
from capsule.analyses.align.manifest import MapManifest
from capsule.analyses.align.rows.copies import PairCopies
from capsule.analyses.align.rows.sets import SplitSets, row_sets
from capsule.analyses.align.rows.settings import SCORED, TRAINING
from capsule.analyses.align.scoring import Scorer, Values, foscttm, pooled
from capsule.analyses.align.stored import witness_prefix
from capsule.device import Device
from capsule.parallel import each
from capsule.solvers.arrays import numbered
from capsule.study.analysis import CellResult
from capsule.study.items import Array, Items
from capsule.study.manifest import SIDES, Cell, Json
from capsule.terminal import stages

FOLDS = 5
NULL_SCORED_PAIRS = 1_000


def run_cell(
    manifest: MapManifest, items: Items, cell: Cell, x: Array, y: Array, device: Device
) -> CellResult:
    run = CellRun(manifest, items, cell, x, y, device)
    check_fits(run.experiment, run.sets, (x.shape[1], y.shape[1]))
    fixed = run.fix()
    return fixed if manifest.scores_late else run.score(fixed)


def score_cell(
    manifest: MapManifest, items: Items, cell: Cell, x: Array, y: Array, device: Device, fixed: CellResult
) -> Json:
    return CellRun(manifest, items, cell, x, y, device).score(fixed).values


class CellRun:
    def __init__(self, manifest: MapManifest, items: Items, cell: Cell, x: Array, y: Array, device: Device):
        self.items, self.seed, self.begin = items, cell.seed, stages(cell.name)
        self.experiment = experiment = manifest.experiment
        fits = experiment.fits_for((x.shape[1], y.shape[1]))
        self.fits = {name: fit for name, fit in fits.items() if cell.variant in (None, name)}
        self.copies: PairCopies = items.derived.setdefault(("copies", cell.x, cell.y), PairCopies(x, y))
        self.sets = row_sets(experiment, items, manifest.paired, cell.seed, self.copies)
        self.scores = {name: self.sets.asked(score) for name, score in experiment.scores.items()}
        self.features: Features = {"x": x, "y": y}
        self.fitter = Fitter(experiment.solver, self.sets, self.features, cell.seed, device, self.begin)
        self.scorer = Scorer(experiment.metrics, self.sets, self.features, device)

    def fix(self) -> CellResult:
        """The stored fits' maps and witnesses. No scored row is read."""
        reports, witnesses = Json(), Witnesses()
        for name, fit in self.fits.items():
            reports[name] = {
                "rows": None,
                "sources": None,
                "exposed": None,
                "details": {},
                "scores": None,
                "grading": None,
            }
            if self.experiment.stores(fit):
                alignment, means = self._probe(fit) if fit.aligner == PROBE else self._align(fit)
                own, prefix = {**alignment.witnesses, "map": alignment.map, **means}, self._prefix(name)
                witnesses |= {prefix + key: array for key, array in own.items()}
                reports[name] |= self._given(fit) | {"details": alignment.details}
        scored = len(self.sets.split.scored) if isinstance(self.sets, SplitSets) else None
        values = {
            "fits": reports,
            "scored_pairs": scored,
            "near_copies": self.sets.left_out,
            "same_features": bool(np.array_equal(self.features["x"], self.features["y"])),
            **dict.fromkeys(("oracle", "gate", "decision")),
        }
        return CellResult(values, witnesses)

    def _prefix(self, name: str) -> str:
        return witness_prefix([*self.fits], name)

    def _align(self, fit: Fit) -> tuple[Alignment, Witnesses]:
        problem, x_mean, y_mean = self.fitter.prepared(fit)
        return self.fitter.align(fit, problem), {"x-mean": x_mean, "y-mean": y_mean}

    def _probe(self, fit: Fit) -> tuple[Alignment, Witnesses]:
        [(side, name)] = fit.sets.items()
        rows, mean = centred(self.features[side][self.sets.rows(side, name)], side)
        classes, _ = numbered(self.sets.column(f"class {fit.classes}", side, name) or ())
        matrix = probes.probe(rows, classes, probes.intercept(classes, priors=fit.priors))
        return Alignment(matrix), {f"{side}-mean": mean}

    def _given(self, fit: Fit) -> Json:
        rows = {side: len(self.sets.rows(side, fit.sets[side])) if side in fit.sets else 0 for side in SIDES}
        given: Json = {"rows": rows | {"known": len(self.sets.known[: fit.known])}}
        if self.experiment.design:
            x, y = ({*self._sources(fit.sets[side])} if side in fit.sets else set() for side in SIDES)
            given["sources"] = {"x": len(x), "y": len(y), "shared": len(x & y)}
            given["exposed"] = {
                name: sum(source in x or source in y for source in self._sources(score.queries))
                for name, score in self.experiment.scores.items()
            }
        return given

    def _sources(self, name: str) -> list[str]:
        return self.sets.column("source", "x", name) or []

    def score(self, fixed: CellResult) -> CellResult:
        """Everything that needs the truth: the gate, the fits that are not stored, and every score."""
        values, witnesses = dict(fixed.values), dict(fixed.witnesses)
        if self.experiment.split and self.sets.paired:
            values["gate"] = self._gate(values["fits"], witnesses)
            values["oracle"] = self.scorer.oracle(self.experiment.scores[SCORED])
        self.begin("Scoring")
        values["fits"] = {
            name: report
            | {"scores": self._scores(name, witnesses), "grading": self._grading(name, witnesses)}
            for name, report in values["fits"].items()
        }
        if (rule := self.experiment.decision) and rule.nulls:
            self.begin("Fitting the nulls")
            values["decision"] = decision.of_cell(rule, values, self._nulls(rule), self.sets.overlapping)
        return CellResult(values, witnesses)

    def _gate(self, reports: Json, witnesses: Witnesses) -> Json | None:
        """Of the first fit. It adds its own witnesses."""
        name, fit = next(iter(self.fits.items()))
        aligner = aligners()[fit.aligner]
        if not aligner.gate:
            return None
        self.begin("Refining from the paired map, for the gate")
        prepared, blind = (
            self.fitter.prepared(fit),
            Alignment(witnesses["map"], witnesses, reports[name]["details"]),
        )
        pairs = self.fitter.pairs(TRAINING, prepared, aligner)
        found = aligner.gate(prepared.problem, self.experiment.solver, blind, pairs)
        witnesses |= found.witnesses
        x, y = (
            self.scorer.prepared("x", SCORED, prepared.x_mean),
            self.scorer.prepared("y", SCORED, prepared.y_mean),
        )
        return {"objective": found.objective, "foscttm": foscttm(x, y, found.map), "state": found.state}

    def _scores(self, name: str, witnesses: Witnesses) -> Json:
        fit = self.fits[name]
        return {
            title: {
                way: self.scorer.direction(fit, score, values)
                for way, values in self._values(name, score, witnesses).items()
            }
            for title, score in self.scores.items()
        }

    def _grading(self, name: str, witnesses: Witnesses) -> Json | None:
        if not (self.sets.paired and self.fits[name].part == "blind"):
            return None
        return self._grader.evidence(FittedMap(*self._stored(name, witnesses)))

    @cached_property
    def _grader(self) -> Grader:
        """A design grades all of its cells on the same pairs."""
        design, key = self.experiment.design, ("grader", self.copies)
        derived = self.items.derived if design else {}
        if key not in derived:
            pairs = self.sets.in_random_order(self.scores[self.experiment.graded_score].queries)
            derived[key] = Grader(pairs, self.copies, design.seed if design else self.seed)
        return derived[key]

    def _stored(self, name: str, witnesses: Witnesses) -> list[Array]:
        """A stored fit's map, and then its means."""
        parts = ("map", *(f"{side}-mean" for side in self.fits[name].sets))
        return [witnesses[self._prefix(name) + part] for part in parts]

    def _values(self, name: str, score: Score, witnesses: Witnesses) -> dict[str, Values]:
        fit = self.fits[name]
        if self.experiment.stores(fit):
            stored = self._stored(name, witnesses)
            if fit.aligner == PROBE:
                return self.scorer.probed(fit, stored[0], stored[1], score)
            return self.scorer.retrieved(FittedMap(*stored), score)
        if not (self.sets.overlapping and fit.part == "paired"):
            return self.scorer.retrieved(self._unstored(name), score)
        # No query is scored by a map that was trained on its pair.
        folds = [slice(fold, None, FOLDS) for fold in range(FOLDS)]
        found = [self.scorer.retrieved(self._unstored(name, asked), score, asked) for asked in folds]
        return {way: pooled([fold[way] for fold in found]) for way in found[0]}

    def _unstored(self, name: str, fold: slice | None = None) -> FittedMap:
        fit = self.fits[name]
        prepared = self.fitter.prepared(fit, self.sets.rows("x", SCORED)[fold] if fold else None)
        return prepared.fitted(self.fitter.align(fit, prepared.problem, self.experiment.draw_of(name)).map)

    def _nulls(self, rule: Decision) -> list[float]:
        """The FOSCTTM of each control in turn, drawn again and again."""
        controls = [self.fits[name] for name in rule.controls]
        problem, x_mean, y_mean = self.fitter.prepared(controls[0])
        x = self.scorer.prepared("x", SCORED, x_mean)[:NULL_SCORED_PAIRS]
        y = self.scorer.prepared("y", SCORED, y_mean)[:NULL_SCORED_PAIRS]

        def null(draw: int) -> float:
            return foscttm(x, y, self.fitter.align(controls[draw % len(controls)], problem, draw).map)

        return each(null, range(rule.nulls or 0))
