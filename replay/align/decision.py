"""The two decision rules, and the table that they share. They judge reported numbers, which agree by now."""

import math
from collections.abc import Iterable
from typing import Any

from replay.align.agreement import Agreement, below
from replay.align.estimates import Estimator
from replay.align.rows import Matrix
from replay.shapes import conform, require_keys

SLACK = 1e-9
# By whether the blind fit beats the controls, and whether it falls short of far enough.
BLIND_OUTCOMES = {
    (True, False): "beats",
    (True, True): "partial",
    (False, False): "fails",
    (False, True): "fails",
}
# By how many of the paired fits beat the controls, and the blind outcome.
VERDICTS = {
    "all": {"beats": "both work", "partial": "only paired works", "fails": "only paired works"},
    "some": {"beats": "investigate", "partial": "investigate", "fails": "investigate"},
    "none": {"beats": "investigate", "partial": "investigate", "fails": "neither works"},
}
HOW_MANY = {frozenset({True}): "all", frozenset({True, False}): "some", frozenset({False}): "none"}


def conclude(paired_beats: Iterable[bool], blind_outcome: str) -> dict[str, Any]:
    verdict = VERDICTS[HOW_MANY[frozenset(paired_beats)]][blind_outcome]
    return {"blind_outcome": blind_outcome, "verdict": verdict}


def unanimous(values: Iterable[str], otherwise: str) -> str:
    first, *others = set(values)
    return otherwise if others else first


def by_nulls(
    rule: dict[str, Any], cell: dict[str, Any], pairs: int, overlapping: bool, agreement: Agreement
) -> dict[str, Any]:
    """A cell's `to_beat`, `beats` and `blind_outcome`.

    to_beat = min(nulls, 0.5 - margin sqrt(w (q + 1) / (12 q (q - 1)))), for q scored pairs.
    """
    found, error = (
        cell["decision"],
        math.sqrt((2 if overlapping else 1) * (pairs + 1) / (12 * pairs * (pairs - 1))),
    )
    to_beat = float(min(0.5 - rule["margin"] * error, *found["null_foscttm"]))
    agreement.value(found["to_beat"], to_beat, "decision.to_beat")
    judged = (rule["unpaired"], *rule["paired"])
    foscttm = {name: cell["fits"][name]["scores"]["scored"]["x_to_y"]["foscttm"] for name in judged}
    blind, paired = foscttm.values()
    beats = {name: below(foscttm[name], found["to_beat"]) for name in judged}
    short = below(0.5 - blind, rule["closes"] * (0.5 - paired))
    return {"to_beat": to_beat} | _check_outcomes(found, beats, short, agreement)


def across_cells(rule: dict[str, Any], decisions: list[dict[str, Any]]) -> dict[str, Any]:
    """A view pair's decision by `nulls`."""
    outcome = unanimous((decision["blind_outcome"] for decision in decisions), "partial")
    return conclude((decision["beats"][rule["paired"][0]] for decision in decisions), outcome)


def by_bootstrap(
    rule: dict[str, Any], grids: dict[str, Matrix], estimator: Estimator, found: Any, agreement: Agreement
) -> dict[str, Any]:
    """A view pair's decision, from a grid (seeds, G) for each fit, in which more is better."""
    conform(
        found,
        {"gains": dict, "beats": dict, "blind_outcome": str, "verdict": str},
        f"{agreement.where}, decision",
    )

    def gain(fit: Matrix, control: Matrix) -> dict[str, Any]:
        estimate = estimator.estimate((fit.mean(axis=0) - control.mean(axis=0))[None])
        least = float(fit.mean(axis=1).min() - control.mean(axis=1).max())
        return {"mean": estimate["mean"], "interval": estimate["interval"], "least": least}

    gains, beats = {}, {}
    for name in (rule["unpaired"], *rule["paired"]):
        gains[name] = {control: gain(grids[name], grids[control]) for control in rule["controls"]}
        lowest = min(min(own["least"], own["interval"][0]) for own in gains[name].values())
        beats[name] = below(rule["margin"] + SLACK, lowest)
    floor = max(grids[control].mean() for control in rule["controls"])
    needed = rule["closes"] * (grids[rule["paired"][0]].mean() - floor) - SLACK
    short = below(float(grids[rule["unpaired"]].mean(axis=1).min() - floor), float(needed))
    keys = _check_outcomes(found, beats, short, agreement)
    paired_beats = (keys["beats"][name] for name in rule["paired"])
    return {"gains": gains} | keys | conclude(paired_beats, keys["blind_outcome"])


def _check_outcomes(
    found: dict[str, Any], possible: dict[str, set[bool]], short: set[bool], agreement: Agreement
) -> dict[str, Any]:
    """`possible` has what each fit's entry of `beats` may be, the blind fit's first."""
    require_keys(found["beats"], possible, f"{agreement.where}, decision.beats")
    beats = {
        name: agreement.outcome(found["beats"][name], possible[name], f"decision.beats.{name}")
        for name in possible
    }
    outcomes = {BLIND_OUTCOMES[next(iter(beats.values())), is_short] for is_short in short}
    outcome = agreement.outcome(found["blind_outcome"], outcomes, "decision.blind_outcome")
    return {"beats": beats, "blind_outcome": outcome}
