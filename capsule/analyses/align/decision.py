"""The decision rules. Each says whether a fit beats the controls, and one table then gives the verdict."""

import math
from collections.abc import Callable, Sequence

from capsule.analyses.align.estimates import Grids, estimate
from capsule.analyses.align.experiment import Decision, Experiment
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.metrics.foscttm import CHANCE
from capsule.solvers.arrays import Matrix
from capsule.study.manifest import Json

# Equal hit rates may differ in their last bits, and that is no gain.
ROUNDING = 1e-9


def blind_outcome(beats: bool, closed: float, needed: float) -> str:
    """The blind fit `closed` so much of the way from the rule's floor to the paired fit."""
    return "fails" if not beats else "beats" if closed >= needed else "partial"


def verdict(paired_beat: Sequence[bool], outcome: str) -> Json:
    if all(paired_beat):
        found = "both work" if outcome == "beats" else "only paired works"
    else:
        found = "neither works" if not any(paired_beat) and outcome == "fails" else "investigate"
    return {"blind_outcome": outcome, "verdict": found}


def common(outcomes: Sequence[str], otherwise: str) -> str:
    return outcomes[0] if len(set(outcomes)) == 1 else otherwise


def to_beat(null_foscttm: Sequence[float], scored: int, margin: float, *, cross_fitted: bool) -> float:
    """min(the nulls, 0.5 - margin sqrt(v)), where v = (q + 1) / (12 q (q - 1)) for q scored pairs of noise.

    Noise beats 99 nulls once in a hundred tries, hence the margin as well. Cross-fitting doubles v: two
    pairs in different folds each take part in scoring the other.
    """
    variance = (2 if cross_fitted else 1) * (scored + 1) / (12 * scored * (scored - 1))
    return min(*null_foscttm, CHANCE - margin * math.sqrt(variance))


def of_cell(rule: Decision, cell: Json, null_foscttm: list[float], cross_fitted: bool) -> Json:
    """Under the rule `nulls`, each seed is judged by itself."""
    bar = to_beat(null_foscttm, cell["scored_pairs"], rule.margin, cross_fitted=cross_fitted)
    found = {
        name: cell["fits"][name]["scores"][rule.score]["x_to_y"][rule.metric]
        for name in (rule.unpaired, *rule.paired)
    }
    beats = {name: value < bar for name, value in found.items()}
    closed, reach = CHANCE - found[rule.unpaired], CHANCE - found[rule.paired[0]]
    outcome = blind_outcome(beats[rule.unpaired], closed, rule.closes * reach)
    return {"null_foscttm": null_foscttm, "to_beat": bar, "beats": beats, "blind_outcome": outcome}


def _nulls(experiment: Experiment, rule: Decision, cells: list[Json], grids: dict[str, Grids]) -> Json:
    seeds = [cell["decision"] for cell in cells]
    outcome = common([seed["blind_outcome"] for seed in seeds], otherwise="partial")
    return verdict([seed["beats"][name] for seed in seeds for name in rule.paired], outcome)


def _bootstrap(experiment: Experiment, rule: Decision, cells: list[Json], grids: dict[str, Grids]) -> Json:
    """A fit beats a control if each of its seeds does, and the interval of its gain over groups clears it."""
    sign, judged = -1 if metrics()[rule.metric].less_is_better else 1, [rule.unpaired, *rule.paired]
    grid = {name: sign * grids[name][rule.score, "x_to_y", rule.metric] for name in judged + rule.controls}

    def gain(fit: Matrix, control: Matrix) -> Json:
        found = estimate(experiment, rule.score, (fit.mean(axis=0) - control.mean(axis=0))[None])
        least = float(fit.mean(axis=1).min() - control.mean(axis=1).max())
        return {"mean": found["mean"], "interval": found["interval"], "least": least}

    gains = {name: {control: gain(grid[name], grid[control]) for control in rule.controls} for name in judged}
    beats = {
        name: all(min(one["least"], one["interval"][0]) > rule.margin + ROUNDING for one in each.values())
        for name, each in gains.items()
    }
    floor = max(grid[control].mean() for control in rule.controls)
    closed, reach = grid[rule.unpaired].mean(axis=1).min() - floor, grid[rule.paired[0]].mean() - floor
    outcome = blind_outcome(beats[rule.unpaired], closed, rule.closes * reach - ROUNDING)
    return {"gains": gains, "beats": beats} | verdict([beats[name] for name in rule.paired], outcome)


# Each decides for one view pair, from its cells and each fit's grids.
RULES: dict[str, Callable[[Experiment, Decision, list[Json], dict[str, Grids]], Json]] = {
    "nulls": _nulls,
    "bootstrap": _bootstrap,
}
