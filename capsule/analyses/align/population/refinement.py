"""From one candidate to the rows' cross-covariance: Wasserstein-Procrustes on the rows themselves."""

import numpy as np

from capsule import draws
from capsule.analyses.align.population import transport
from capsule.analyses.align.population.level import PAIR_WEIGHT, Level
from capsule.analyses.align.population.sides import LENGTH, MOST_AXES, Rows, WholeSide
from capsule.solvers import exact
from capsule.solvers.arrays import Array, Indices, Matrix, double, on_host, product, single

WHITENING = 4
BATCH, MOST_BATCHES = 4_096, 4
SHARPNESSES = (4, 4, 4, 6, 6, 8)  # One for each step.
SINKHORN_STEPS, POLAR_STEPS = 4, 10
SPREAD_ROWS = 256
PARTNER = 2.0**8  # A row's partners, summed under a plan, are scaled to this weight.


def lifted(level: Level, candidate: Array, x: Rows, y: Rows) -> Matrix:
    """A candidate's cross-covariance, for other descriptions of the searched rows."""
    left = exact.whole(level.x.regression(x).T @ double(on_host(candidate)))
    return left @ level.y.regression(y)


def refined(x: WholeSide, y: WholeSide, level: Level, candidate: Array) -> Matrix:
    """The cross-covariance of the rows, (a, d), under the last step's plans."""

    def components(side: WholeSide, rows: Rows) -> Rows:
        return side.components(rows, MOST_AXES, WHITENING)

    covariance = level.placed(lifted(level, candidate, components(x, x.searched), components(y, y.searched)))
    batches = min(MOST_BATCHES, -(-max(len(x.rows), len(y.rows)) // BATCH))
    weight = batches * min(len(x.rows), BATCH) * PARTNER
    for step, sharpness in enumerate(SHARPNESSES):
        last = step == len(SHARPNESSES) - 1
        factor = single((exact.polar(covariance, POLAR_STEPS) * 2.0**-7).round())
        u, v = (double(side.known if last else components(side, side.known)) for side in (x, y))
        known, covariance = level.placed(product(u.T, v) * (weight * PAIR_WEIGHT)), 0
        for x_batch, y_batch in zip(_batches(x, step, batches), _batches(y, step, batches), strict=True):
            rows = x.rows[x_batch], y.rows[y_batch]
            u, v = level.placed(components(x, rows[0])), level.placed(components(y, rows[1]))
            plan = _plan(u, v, factor, sharpness)
            u, v = map(level.placed, rows) if last else (u, v)
            partners = (product(plan, v) * (PARTNER / transport.PLAN_ROW)).round()
            covariance = covariance + product(double(u).T, double(partners))
        covariance = covariance + known
    return on_host(covariance) / (weight * LENGTH**2)


def _batches(side: WholeSide, step: int, count: int) -> list[Indices]:
    """One after another in a shuffle, which starts again where it ends."""
    rows = len(side.rows)
    order = draws.shuffle(side.seed, f"population/batches/{side.name}", step, rows)
    return list(np.resize(order, (count, min(rows, BATCH))))


def _plan(u: Array, v: Array, factor: Array, sharpness: float) -> Array:
    scores = product((product(u, factor) * 2.0**-12).round(), v.T)
    sample = double(scores[:SPREAD_ROWS] * 2.0**-8).round()
    spread = np.sqrt(max(float((sample * sample).sum()), 1) / (len(sample) * len(v))) * 2.0**8
    a, b = (double(rows[:, 0] * 0 + 1) for rows in (u, v))
    scale = float(np.float32(sharpness * transport.STEPS_IN_AN_OCTAVE / spread))
    return transport.couple(scores[None], scale, a, b, b[None], SINKHORN_STEPS).plan[0]
