"""Children: parents that are mirrored, summed, crossed over a region of the centres, or turned within one."""

import numpy as np

from replay.align.population.arithmetic import FULL, LENGTH, double, normal, rounded, whole, whole_rows
from replay.align.population.centres import Centres, cluster
from replay.align.population.level import Level
from replay.align.rows import Matrix

GROUPINGS = (5, 10, 20)
REGIONS = 16
LEAST_SHARE, SHARE_RANGE = 0.1, 0.6  # Of the centres, in a region.
LARGEST_ENTRY = 2.0**24
KINDS = ("mirrored", "pair", "crowd", "crossed", "turned", "crowd", "crossed", "turned")  # By i mod 8.
CROWD = 6


def children(level: Level, parents: Matrix, count: int) -> Matrix:
    """Odd generations work on y's side, through the transposes."""
    if level.generation % 2:
        return _children(level, level.y, parents.swapaxes(1, 2), count).swapaxes(1, 2).copy()
    return _children(level, level.x, parents, count)


def _children(level: Level, centres: Centres, parents: Matrix, count: int) -> Matrix:
    mirrors, regions, withins = _operators(level, centres)
    turns, parents, broods = _turns(level, centres), double(parents), []
    choices = level.problem.draws.uniform(f"{level.stage.name}/children", level.generation, count, 2 + CROWD)
    for remainder, kind in enumerate(KINDS[:count]):
        own = choices[remainder :: len(KINDS)]
        region, turn = (own[:, :2] * REGIONS).astype(np.intp).T
        chosen = (own[:, 2:] * len(parents)).astype(np.intp).T
        first, second = parents[np.minimum(chosen[0], chosen[1])], parents[chosen[2]]
        if kind == "mirrored":
            brood = first * FULL - 2 * (mirrors[region] @ first)
        elif kind == "pair":
            brood = first + second
        elif kind == "crowd":
            brood = parents[chosen].sum(axis=0)
        elif kind == "crossed":
            brood = first * FULL + regions[region] @ (second - first)
        else:
            brood = _turned(first, withins[region], turns[turn])
        broods.append(normal(brood))
    return np.concatenate(broods)


def _turned(parents: Matrix, withins: Matrix, turns: Matrix) -> Matrix:
    """What each parent does within a region is replaced by a random turn of it, of the same norm."""
    part = rounded(withins @ parents, FULL)
    turned = whole(withins @ whole(turns @ part))
    old, new = ((stack * stack).sum(axis=(1, 2), keepdims=True) for stack in (part, turned))
    return parents - part + turned * np.sqrt(old / np.maximum(new, 1))


def _operators(level: Level, centres: Centres) -> Matrix:
    """`mirror`, `region` and `within`, as (3, regions, r, r)."""
    draws, name, generation = level.problem.draws, level.stage.name, level.generation
    order = draws.shuffle(f"{name}/groups", generation, len(centres.sizes))
    groupings = [cluster(centres.directions, order[:count])[1] for count in GROUPINGS]
    scale = max((centres.features.T @ centres.duals).max(), 1)
    operators = []
    for place, (first, second, share) in enumerate(draws.uniform(f"{name}/regions", generation, REGIONS, 3)):
        groups = groupings[place % len(groupings)]
        one = int(first * len(groups))
        other = (one + 1 + int(second * (len(groups) - 1))) % len(groups)
        near, far = double(rounded(groups[[one, other]] @ centres.directions.T, LENGTH))
        region, within = _region(centres, near, LEAST_SHARE + SHARE_RANGE * share)
        operators.append([_mirror(centres, near - far), region / scale, within / scale])
    return np.clip(np.rint(np.array(operators) * FULL), -LARGEST_ENTRY, LARGEST_ENTRY).swapaxes(0, 1)


def _mirror(centres: Centres, contrast: Matrix) -> Matrix:
    """The projection on the direction that tells two groups apart."""
    feature, dual = whole_rows(contrast @ centres.weighted), whole_rows(contrast @ centres.duals)
    return np.outer(feature, dual) / max(feature @ dual, 1)


def _region(centres: Centres, nearness: Matrix, share: float) -> tuple[Matrix, Matrix]:
    """The projection on the nearest centres, and the same without their mean."""
    inside = np.argsort(-nearness, kind="stable")[: 1 + int(share * len(nearness))]
    projection = centres.features[inside].T @ centres.duals[inside]
    mean = centres.weighted[inside].sum(axis=0) / centres.sizes[inside].sum()
    return projection, projection - np.outer(mean, centres.duals[inside].sum(axis=0))


def _turns(level: Level, centres: Centres) -> Matrix:
    spreads = np.sqrt(np.maximum((centres.weighted * centres.features).sum(axis=0), 1))
    shape = (REGIONS, len(spreads), len(spreads))
    noise = level.problem.draws.noise(f"{level.stage.name}/noise", level.generation, *shape)
    return whole(noise * spreads[:, None] / spreads)
