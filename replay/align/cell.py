"""One cell: each fit's map rebuilt, then scored, and every key compared with the reported one."""

from functools import partial
from typing import Any

from replay.align import decision, scores
from replay.align.agreement import OBJECTIVE_MARGIN, Agreement, below
from replay.align.chains import Run
from replay.align.design import Design
from replay.align.fits import FOLDS, Fit, Workspace
from replay.align.grading import GradedPairs
from replay.align.rows import Matrix
from replay.align.split import Split
from replay.format_1 import UNREPORTED
from replay.manifest import SIDES
from replay.shapes import agree, conform, require, require_keys

MOST_NULL_PAIRS = 1_000
CELL_KEYS = ("fits", "scored_pairs", "near_copies", "same_features", "oracle", "gate", "decision")
FIT_KEYS = ("rows", "sources", "exposed", "details", "scores", "grading")


class CellCheck:
    def __init__(
        self, workspace: Workspace, names: list[str], graded: GradedPairs, same_features: bool
    ) -> None:
        """`names` are those of the fits that the cell holds."""
        self.workspace, self.experiment, self.sets = workspace, workspace.experiment, workspace.sets
        self.reported, self.where = workspace.cell.reported, f"cell {workspace.cell.name}"
        self.agreement, self.graded, self.same_features = Agreement(self.where), graded, same_features
        require_keys(self.reported, CELL_KEYS, self.where)
        require_keys(self.reported["fits"], names, f"{self.where}, fits")
        agree(list(self.reported["fits"]), names, "fits", f"{self.where}, their order")
        self.fits = {}
        for name, found in self.reported["fits"].items():
            require_keys(found, FIT_KEYS, f"{self.where}, fits.{name}")
            self.fits[name] = Fit(workspace, name, "" if name == names[0] else f"{name}.", found["details"])
        self.first = self.fits[names[0]]
        self.scored_pairs = self.sets.scored_pairs if isinstance(self.sets, Split) else None
        self.gate: Run | None = None

    def check(self) -> dict[str, Any]:
        """The recomputed keys, and `borderline`."""
        reported, pairs = self.reported, self.scored_pairs
        plain = {
            "scored_pairs": pairs,
            "near_copies": self.sets.near_copies,
            "same_features": self.same_features,
        }
        for key, value in plain.items():
            self.agreement.value(reported[key], value, key)
        fits = {name: self._check_fit(fit, reported["fits"][name]) for name, fit in self.fits.items()}
        keys = {
            "oracle": scores.oracle(self.workspace) if pairs and self.sets.classes else None,
            "gate": self._check_gate(self.gate) if self.gate else None,
            "decision": self._check_decision(pairs) if pairs and self.experiment.decision else None,
        }
        self.agreement.value(reported["oracle"], keys["oracle"], "oracle")
        for key in (key for key in keys if keys[key] is None):
            agree(reported[key], None, key, self.where)
        return {"fits": fits, **plain, **keys, "borderline": self.agreement.borderline}

    def _check_fit(self, fit: Fit, found: dict[str, Any]) -> dict[str, Any]:
        label, record, sets = f"fits.{fit.name}", self.workspace.record, self.sets
        keys: dict[str, Any] = dict.fromkeys(("rows", "sources", "exposed"))
        if fit.is_stored:
            sizes = {side: len(sets.rows(fit.settings[side], side)) for side in SIDES if side in fit.settings}
            keys["rows"] = {"x": 0, "y": 0} | sizes | {"known": len(fit.known["x"])}
        if isinstance(sets, Design):
            keys |= sets.count_sources(fit.settings)
        agree({key: found[key] for key in keys}, keys, label, self.where)
        folds = []
        for fold in range(FOLDS) if fit.is_cross_fitted else [None]:
            mapping, keys["details"] = self._rebuild(fit, fold, found["details"])
            folds.append((fit.sides(fold), mapping))
        keys["scores"] = None
        if found["scores"] is not None or self.experiment.split or len(record.done) == len(record.cells):
            require_keys(found["scores"], self.experiment.scores, f"{self.where}, {label}.scores")
            keys["scores"] = {
                name: self.agreement.banded(
                    found["scores"][name],
                    partial(scores.score_fit, fit, folds, score),
                    f"{label}.scores.{name}",
                )
                for name, score in self.experiment.scores.items()
            }
        keys["grading"], grading = None, found["grading"]
        is_graded = fit.name in self.experiment.blind and keys["scores"] and record.manifest["paired"]
        if is_graded and grading is not UNREPORTED:
            keys["grading"] = self.graded.check(grading, *folds[0], self.agreement, f"{label}.grading")
        else:
            self.agreement.value(grading, None, f"{label}.grading")
        return keys

    def _rebuild(self, fit: Fit, fold: int | None, details: Any) -> tuple[Matrix, dict[str, Any]]:
        """The map and the details. A blind aligner's rows are let go on return, to make room for scoring."""
        sides = fit.sides(fold)
        for side in sides if fit.is_stored else ():
            fit.witnesses.check_entries(f"{side}-mean", sides[side].mean)
        rebuilt = fit.rebuild(fit.draw, fold)
        agree(details, rebuilt.details, f"fits.{fit.name}.details", self.where, OBJECTIVE_MARGIN)
        if fit.is_stored:
            fit.witnesses.check_entries("map", rebuilt.mapping if fit.aligner else rebuilt.mapping[:-1])
        if fit is self.first and self.scored_pairs and rebuilt.gate:
            self.gate = rebuilt.gate(*(sides[side].of(self.sets.rows("training", side)) for side in SIDES))
        return rebuilt.mapping, rebuilt.details

    def _scored_rows(self, fit: Fit, most: int | None) -> list[Matrix]:
        return [own.of(self.sets.rows("scored", side))[:most] for side, own in fit.sides().items()]

    def _check_foscttm(self, found: Any, rows: list[Matrix], mapping: Matrix, name: str) -> float:
        take = partial(scores.forward_foscttm, rows[0], rows[1], mapping, self.workspace.record.deadline)
        return self.agreement.banded(found, take, name)

    def _check_gate(self, gate: Run) -> dict[str, Any]:
        found, details = self.reported["gate"], self.reported["fits"][self.first.name]["details"]
        require_keys(found, ("objective", "foscttm", "state"), f"{self.where}, gate")
        agree(found["objective"], gate.objective, "gate.objective", self.where, OBJECTIVE_MARGIN)
        rows = self._scored_rows(self.first, None)
        foscttm = self._check_foscttm(found["foscttm"], rows, gate.mapping, "gate.foscttm")
        lead = found["objective"] - details["objectives"][details["chosen"]]
        margin = self.experiment.aligners[self.first.name].gate_margin
        states = {
            "deeper" if deeper else "shallower" if shallower else "tied"
            for deeper in below(margin, lead)
            for shallower in below(lead, -margin)
        }
        state = self.agreement.outcome(found["state"], states, "gate.state")
        return {"objective": gate.objective, "foscttm": foscttm, "state": state}

    def _check_decision(self, pairs: int) -> dict[str, Any]:
        rule, found, where = self.experiment.decision, self.reported["decision"], f"{self.where}, decision"
        require_keys(found, ("null_foscttm", "to_beat", "beats", "blind_outcome"), where)
        conform(found["null_foscttm"], list, f"{where}, null_foscttm")
        count = len(found["null_foscttm"])
        require(count == rule["nulls"], "null_foscttm", where, f"{rule['nulls']} entries", count)
        controls = [self.fits[name] for name in rule["controls"]]
        rows = self._scored_rows(controls[0], MOST_NULL_PAIRS)  # One set prepares them for both controls.
        nulls = [
            self._check_foscttm(null, rows, controls[i % 2].rebuild(i).mapping, f"decision.null_foscttm[{i}]")
            for i, null in enumerate(found["null_foscttm"])
        ]
        judged = decision.by_nulls(rule, self.reported, pairs, self.sets.overlapping, self.agreement)
        return {"null_foscttm": nulls} | judged
