"""From the cells' scores to means over seeds, and intervals from resampling groups."""

from functools import lru_cache

import numpy as np

from capsule.analyses.align.experiment import Experiment
from capsule.analyses.align.metrics import metrics
from capsule.draws import words
from capsule.solvers.arrays import Matrix
from capsule.study.manifest import Json

# By score, way and metric: a row for each seed, and a column for each group that is weighed.
Grids = dict[tuple[str, str, str], Matrix]


def grids_of(experiment: Experiment, cells: list[Json], fit: str) -> Grids:
    grids, seeds = {}, [cell["fits"][fit]["scores"] for cell in cells if fit in cell["fits"]]
    for name, score in experiment.scores.items():
        for way, first in seeds[0][name].items():
            directions = [scores[name][way] for scores in seeds]
            rows = [[*found["by_group"].values()] if score.weigh_groups else [found] for found in directions]
            for metric in experiment.metrics:
                if metric in first and not metrics()[metric].within_class:
                    grids[name, way, metric] = np.array([[entry[metric] for entry in row] for row in rows])
    return grids


@lru_cache(maxsize=2)
def _weights(seed: int, draws: int, groups: int) -> Matrix:
    """How much each draw counts each group. All estimates share the draws, so differences are paired."""
    drawn = (words(seed, "design/bootstrap", 0, draws * groups) % np.uint64(groups)).astype(np.intp)
    places = np.repeat(np.arange(draws) * groups, groups) + drawn
    return np.bincount(places, minlength=draws * groups).reshape(draws, groups) / groups


def estimate(experiment: Experiment, score: str, grid: Matrix) -> Json:
    """Of a grid of shape (seeds, groups): its means, and the 95% percentile interval of the groups' mean."""
    interval = None
    if (design := experiment.design) and experiment.scores[score].weigh_groups:
        weights = _weights(design.seed, design.bootstrap, grid.shape[1])
        # Not a matrix product, whose rounding would depend on the threads: this runs outside any cell.
        drawn = np.einsum("dg,g->d", weights, grid.mean(axis=0))
        tail = design.bootstrap // 40
        interval = np.sort(drawn)[[tail, -1 - tail]].tolist()
    return {"seeds": grid.mean(axis=1).tolist(), "mean": float(grid.mean()), "interval": interval}


def estimates(experiment: Experiment, grids: Grids) -> Json:
    """Nested by score, way and metric."""
    nested: Json = {}
    for (score, way, metric), grid in grids.items():
        nested.setdefault(score, {}).setdefault(way, {})[metric] = estimate(experiment, score, grid)
    return nested


def effect(of: Grids, less: Grids) -> Grids:
    """A difference within each seed and group."""
    return {key: grid - less[key] for key, grid in of.items()}
