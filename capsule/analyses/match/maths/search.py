"""Blind searches, for more items than can be enumerated.

Each sees two bare fields of shape (n, n), seeks the least `fields.cost`, and returns distinct assignments
that no swap improves, cheapest first. Effort is counted in steps and each task has one thread, so a seed
gives one answer on any number of cores.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from capsule.analyses.match.maths import memetic, starts
from capsule.analyses.match.maths.descent import descend
from capsule.analyses.match.maths.fields import Assignment, Matrix, centred, cost
from capsule.analyses.match.maths.starts import Eigenfield
from capsule.draws import normal, shuffle
from capsule.parallel import each
from capsule.solvers.auction import Scores

SPECTRAL_WIDTHS = (2, 4, 8, 16, 32)
RANDOM_RESTARTS, MOST_ITEMS_WITH_RESTARTS = 200, 96

# The sharpness at each step of an annealing: from nothing, and from a guess.
SLOW, QUICK = np.geomspace(1, 8, 50), np.geomspace(2, 8, 20)
QUICK_RANK = 32
FLIPPED_AXES = 4
ROUNDS = 3
PROJECTIONS = 6
MOST_ITEMS_WITH_TABU = 400
Candidate = tuple[float, Assignment]  # As `starts.projected` returns it.


def spectral(a: Matrix, b: Matrix, tolerance: float, *, seed: int, effort: float = 1) -> list[Assignment]:
    """The cheapest of five spectral starts, then steepest descent; for few items, random restarts too."""
    a, b, n = centred(a), centred(b), len(a)
    if not (a.any() and b.any()):
        return [np.arange(n)]
    x, y = each(Eigenfield.of, (a, b))

    def start(width: int) -> Assignment:
        return starts.rounded(starts.spectral_scores(x, y, np.diag(starts.skew_signs(x, y, width))))

    states = [min(each(start, SPECTRAL_WIDTHS), key=partial(cost, a, b))]
    if n <= MOST_ITEMS_WITH_RESTARTS:
        states += [shuffle(seed, "match/restart", run, n) for run in range(round(RANDOM_RESTARTS * effort))]
    return _descended(a, b, states, tolerance, steepest=True)


def strong(a: Matrix, b: Matrix, tolerance: float, *, seed: int, effort: float = 1) -> list[Assignment]:
    """Annealed soft matchings find the basin; a memetic tabu search then works within and between basins."""
    a, b, n = centred(a), centred(b), len(a)
    if not (a.any() and b.any()):
        return [np.arange(n)]
    x, y = each(Eigenfield.of, (a, b))
    states = _annealed_states(x, y, seed, effort)
    if n > MOST_ITEMS_WITH_TABU:
        return _descended(a, b, states[:2], tolerance)
    # A step takes n^2 operations. Few items need few steps; many are better served by annealing.
    steps = effort * min(120 * n**3, 5e9 / n**2, 5e13 / n**4)
    generations = math.ceil(min(16 * math.sqrt(effort), steps / (memetic.POPULATION * 10 * n)))
    walk = math.ceil(steps / (memetic.POPULATION * generations))
    founders = states[: memetic.POPULATION * 3 // 4]
    evolved = memetic.evolve(a, b, founders, generations=generations, steps=walk, seed=seed)
    return _descended(a, b, [*evolved, *founders], tolerance)


def _annealed_states(x: Eigenfield, y: Eigenfield, seed: int, effort: float) -> list[Assignment]:
    """Best first. An annealing that fails has mostly mirrored some direction, so retries mirror others."""
    n = len(x.field)

    def finished(scores: Scores, projections: int = PROJECTIONS) -> Candidate:
        return starts.projected(x, y, starts.rounded(scores), projections)

    def from_rotation(rotation: Scores) -> Candidate:
        return finished(starts.annealed(x, y, starts.spectral_scores(x, y, rotation), QUICK, QUICK_RANK), 2)

    def from_mirror(state: Assignment, run: int) -> Candidate:
        return from_rotation(_mirrored(x, y, state, seed, run))

    def sharpened(state: Assignment) -> Candidate:
        return finished(starts.annealed(x, y, x.field @ y.field[state], SLOW))

    signs = starts.skew_signs(x, y, QUICK_RANK)
    openings: list[Callable[[], Candidate]] = [
        lambda: finished(starts.annealed(x, y, np.zeros_like(x.field), SLOW)),
        lambda: finished(starts.annealed(x, y, starts.profile_scores(x, y), SLOW)),
        lambda: finished(starts.profile_scores(x, y)),
        lambda: from_rotation(np.diag(signs)),
    ]
    found = each(lambda opening: opening(), openings)
    if not (tries := int(effort * min(16, 4e6 / n**2))):
        return _ranked(found)
    found += each(
        lambda run: from_rotation(_guessed_rotation(signs[:FLIPPED_AXES], seed, run)),
        range(tries),
    )
    for first in range(0, ROUNDS * tries, tries):
        found += each(partial(from_mirror, _ranked(found)[0]), range(first, first + tries))
    return _ranked(found + each(sharpened, _ranked(found)[:2]))


def _guessed_rotation(signs: Scores, seed: int, run: int) -> Scores:
    """Every pattern of signs, and then rotations at random."""
    width = len(signs)
    if run < 2**width:
        return np.diag(np.where(run >> np.arange(width) & 1, -signs, signs))
    return np.linalg.qr(normal(seed, "match/turn", run, width**2).reshape(width, width))[0].astype(np.float32)


def _mirrored(x: Eigenfield, y: Eigenfield, state: Assignment, seed: int, run: int) -> Scores:
    """(I - 2 w w' / w'w) U'V[p]: the rotation that `state` implies, mirrored in an axis or a gap w.

    Mirroring in the gap between two items exchanges them, and so their kinds.
    """
    rotation = x.vectors[:, :QUICK_RANK].T @ y.vectors[state, :QUICK_RANK]
    if run % 2:
        axis = np.subtract(*x.points(QUICK_RANK)[shuffle(seed, "match/mirror", run, len(state))[:2]])
    else:
        axis = np.eye(len(rotation), dtype=np.float32)[run // 2 % min(8, len(rotation))]
    return rotation - 2 * np.outer(axis, axis @ rotation) / max(float(axis @ axis), 1e-20)


def _ranked(found: list[Candidate]) -> list[Assignment]:
    return _distinct([state for _, state in sorted(found, key=lambda candidate: -candidate[0])])


def _distinct(states: Sequence[Assignment]) -> list[Assignment]:
    return list({state.tobytes(): state for state in states}.values())


def _descended(
    a: Matrix, b: Matrix, states: Sequence[Assignment], tolerance: float, *, steepest: bool = False
) -> list[Assignment]:
    descended = each(partial(descend, a, b, tolerance=tolerance, steepest=steepest), states)
    return sorted(_distinct(descended), key=partial(cost, a, b))
