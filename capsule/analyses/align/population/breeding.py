"""New candidates from old ones, and the choice of survivors."""

import numpy as np

from capsule import draws
from capsule.analyses.align.population.centres import Centres, cluster
from capsule.analyses.align.population.level import CANDIDATE_LENGTH, Level, Rated, normalised
from capsule.solvers import exact
from capsule.solvers.arrays import Array, Matrix, double, namespace, on_host

NEAR_COPY = 0.92
GROUPS = (5, 10, 20)
REGIONS = 16
MOVES = ("mirror", "pair", "crowd", "graft", "scramble", "crowd", "graft", "scramble")
CROWD = 6


def cosines(first: Array, second: Array) -> Matrix:
    """Between candidates. They are halved, so that their products are exact in float32."""
    first, second = ((own * 0.5).round().reshape(len(own), -1) for own in (first, second))
    return double(on_host(first @ second.T)) * (4 / CANDIDATE_LENGTH**2)


def fittest(rated: Rated, count: int) -> Rated:
    """The best, best first, but for near-copies of better ones."""
    near = cosines(rated.candidates, rated.candidates) > NEAR_COPY
    kept: list[int] = []
    for place in np.argsort(-rated.objectives, kind="stable").tolist():
        if len(kept) < count and not near[place, kept].any():
            kept.append(place)
    return rated.picked(kept)


def _edits(side: Centres, seed: int, purpose: str, index: int) -> Matrix:
    """Projections on the features, (3, REGIONS, r, r): onto an axis between two groups of centres, onto
    a region, and onto the variation within that region."""
    order = draws.shuffle(seed, f"{purpose}/groups", index, len(side.sizes))
    groupings = [cluster(side.directions, order[:count])[1] for count in GROUPS]
    choices = draws.uniform(seed, f"{purpose}/regions", index, 3 * REGIONS).reshape(REGIONS, 3)
    found, scale = [], max((side.features.T @ side.duals).max(), 1)
    for number, (one, other, extent) in enumerate(choices):
        groups = groupings[number % len(GROUPS)]
        first = int(one * len(groups))
        second = (first + 1 + int(other * (len(groups) - 1))) % len(groups)
        near, far = (
            (double(side.directions @ groups[group]) * 2.0**-11).round() for group in (first, second)
        )
        axis, dual = (exact.whole_rows((near - far) @ part) for part in (side.weighted, side.duals))
        inside = np.argsort(-near, kind="stable")[: 1 + int((0.1 + 0.6 * extent) * len(near))]
        region = side.features[inside].T @ side.duals[inside]
        mean = side.weighted[inside].sum(0) / side.sizes[inside].sum()
        within = region - mean[:, None] * side.duals[inside].sum(0)
        found.append([axis[:, None] * dual / max(axis @ dual, 1), region / scale, within / scale])
    return (np.array(found).swapaxes(0, 1) * exact.FINE).round().clip(-(2.0**24), 2.0**24)


def children(level: Level, parents: Array, count: int, seed: int, purpose: str, index: int) -> Array:
    """`parents` come best first. Odd generations edit y's side of them, and even ones x's."""
    xp, side = namespace(parents), level.y if index % 2 else level.x
    parents = double(parents.swapaxes(1, 2) if index % 2 else parents)
    mirrors, regions, variations = level.placed(_edits(side, seed, purpose, index))
    noise = exact.noise(seed, f"{purpose}/noise", index, REGIONS, parents.shape[1], parents.shape[1])
    spreads = np.sqrt((side.weighted * side.features).sum(0).clip(1))
    noise = level.placed(exact.whole(noise * spreads[:, None] / spreads))
    choices = draws.uniform(seed, f"{purpose}/children", index, count * (CROWD + 2)).reshape(count, -1)
    edits, others = (choices[:, :2] * REGIONS).astype(int).T, (choices[:, 2:] * len(parents)).astype(int)
    firsts, bred = others[:, :2].min(1), []
    for number, move in enumerate(MOVES[:count]):
        own = slice(number, None, len(MOVES))
        first, second, edit = parents[firsts[own]], parents[others[own, 2]], edits[0, own]
        if move == "mirror":
            bred.append(first * exact.FINE - 2 * (mirrors[edit] @ first))
        elif move == "pair":
            bred.append(first + second)
        elif move == "crowd":
            bred.append(parents[others[own]].sum(1))
        elif move == "graft":
            bred.append(first * exact.FINE + regions[edit] @ (second - first))
        else:
            part = (variations[edit] @ first * (1 / exact.FINE)).round()
            turned = exact.whole(variations[edit] @ exact.whole(noise[edits[1, own]] @ part))
            length = xp.sqrt((part * part).sum((1, 2)) / (turned * turned).sum((1, 2)).clip(1))
            bred.append(first - part + turned * length[:, None, None])
    born = xp.concatenate(bred)
    return normalised(born.swapaxes(1, 2) if index % 2 else born)
