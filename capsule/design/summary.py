"""From the cells' scores to means, intervals, effects and the decision."""

from functools import lru_cache
from typing import Any

import numpy as np

from capsule.design.settings import Decision, Design
from capsule.draws import words
from capsule.maps.retrieval import CUTOFFS
from capsule.maps.verdict import decide
from capsule.solvers.arrays import Matrix

Json = dict[str, Any]
# By score, way and measure: a row for each seed, and a column for each group that is weighed.
Grids = dict[tuple[str, str, str], Matrix]

# Equal hit rates may differ in their last bits, and that is no gain.
ROUNDING = 1e-9


def measures(direction: Json) -> dict[str, float]:
    found = {} if direction["foscttm"] is None else {"foscttm": direction["foscttm"]}
    for kind in ("recall", "class_hit"):
        found |= {f"{kind}@{k}": value for k, value in zip(CUTOFFS, direction[kind] or (), strict=False)}
    return found


def _grids(design: Design, cells: list[Json]) -> Grids:
    grids = {}
    for name, score in design.scores.items():
        for way in cells[0]["scores"][name]:
            directions = [cell["scores"][name][way] for cell in cells]
            rows = [
                [*map(measures, found["by_group"].values() if score.weigh_groups else [found])]
                for found in directions
            ]
            for measure in rows[0][0]:
                grids[name, way, measure] = np.array([[entry[measure] for entry in row] for row in rows])
    return grids


@lru_cache(maxsize=2)
def _weights(seed: int, draws: int, groups: int) -> Matrix:
    """How much each draw counts each group. All estimates share the draws, so differences are paired."""
    drawn = (words(seed, "design/bootstrap", 0, draws * groups) % np.uint64(groups)).astype(np.intp)
    places = np.repeat(np.arange(draws) * groups, groups) + drawn
    return np.bincount(places, minlength=draws * groups).reshape(draws, groups) / groups


def estimate(design: Design, score: str, grid: Matrix) -> Json:
    interval = None
    if design.scores[score].weigh_groups:
        # Not a matrix product, whose rounding would depend on the number of threads.
        drawn = np.einsum(
            "dg,g->d", _weights(design.seed, design.bootstrap, grid.shape[1]), grid.mean(axis=0)
        )
        tail = design.bootstrap // 40
        interval = np.sort(drawn)[[tail, -1 - tail]].tolist()
    return {"seeds": grid.mean(axis=1).tolist(), "mean": float(grid.mean()), "interval": interval}


def _nested(design: Design, grids: Grids) -> Json:
    nested: Json = {}
    for (score, way, measure), grid in grids.items():
        nested.setdefault(score, {}).setdefault(way, {})[measure] = estimate(design, score, grid)
    return nested


def summarise_pairing(design: Design, cells: list[Json]) -> Json:
    grids = {name: _grids(design, [cell for cell in cells if cell["fit"] == name]) for name in design.fits}
    effects = {
        name: {key: grid - grids[effect.less][key] for key, grid in grids[effect.of].items()}
        for name, effect in design.effects.items()
    }
    return {
        "fits": {name: _nested(design, found) for name, found in grids.items()},
        "effects": {name: _nested(design, found) for name, found in effects.items()},
        "decision": design.decision and _decision(design, design.decision, grids),
    }


def _decision(design: Design, rule: Decision, grids: dict[str, Grids]) -> Json:
    sign, judged = -1 if rule.measure == "foscttm" else 1, [rule.unpaired, *rule.paired]
    grid = {name: sign * grids[name][rule.score, "x_to_y", rule.measure] for name in judged + rule.controls}

    def gain(fit: Matrix, control: Matrix) -> Json:
        found = estimate(design, rule.score, (fit.mean(axis=0) - control.mean(axis=0))[None])
        least = float(fit.mean(axis=1).min() - control.mean(axis=1).max())
        return {"mean": found["mean"], "interval": found["interval"], "least": least}

    gains = {name: {control: gain(grid[name], grid[control]) for control in rule.controls} for name in judged}
    beats = {
        name: all(
            min(found["least"], found["interval"][0]) > rule.margin + ROUNDING for found in each.values()
        )
        for name, each in gains.items()
    }
    luck = max(grid[control].mean() for control in rule.controls)
    closed, reach = grid[rule.unpaired].mean(axis=1).min() - luck, grid[rule.paired[0]].mean() - luck
    standing = "beats" if closed >= rule.closes * reach - ROUNDING else "partial"
    standing = standing if beats[rule.unpaired] else "fails"
    verdict = decide([beats[name] for name in rule.paired], standing)
    return {"gains": gains, "beats": beats, "standing": standing, "verdict": verdict}
