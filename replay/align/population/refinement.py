"""From the consensus to the map: soft Wasserstein-Procrustes steps on batches of the rows."""

from math import sqrt

import numpy as np

from replay.align.certificates import polar
from replay.align.population.arithmetic import FULL, LENGTH, NORM, double, rounded, single
from replay.align.population.coupling import ROW_MASS, STEPS_AN_OCTAVE, Coupling
from replay.align.population.draws import Draws
from replay.align.population.factors import sign
from replay.align.population.level import KNOWN_PAIR_WEIGHT, Level
from replay.align.population.side import Side
from replay.align.rows import Indices, Matrix

FINE_COMPONENTS, FINE_WHITENING = 256, 4
BATCH, MOST_BATCHES = 4_096, 4
SHARPNESSES = (4, 4, 4, 6, 6, 8)  # One for each step.
COUPLING_STEPS = 4
SPREAD_ROWS, SPREAD_GRID = 256, 2**8
CARRIED_GRID = 16


def refine(consensus: Matrix, level: Level) -> Matrix:
    problem, x, y = level.problem, level.problem.x, level.problem.y
    x_fine, y_fine = _fine(x, x.rows), _fine(y, y.rows)
    cross = level.lift(consensus, x_fine[: len(x.searched)], y_fine[: len(y.searched)])
    count = min(MOST_BATCHES, -(-max(len(x.rows), len(y.rows)) // BATCH))
    mass = count * min(len(x.rows), BATCH) * ROW_MASS / CARRIED_GRID
    x_rows, y_rows, x_known, y_known = x_fine, y_fine, _fine(x, x.known), _fine(y, y.known)
    for step, sharpness in enumerate(SHARPNESSES):
        if step == len(SHARPNESSES) - 1:
            x_rows, y_rows, x_known, y_known = x.rows, y.rows, x.known, y.known
        rotation = single(rounded(sign(cross), FULL / NORM))
        cross = np.zeros((x_rows.shape[1], y_rows.shape[1]))
        x_batches, y_batches = (_batches(side, problem.draws, step, count) for side in (x, y))
        for x_batch, y_batch in zip(x_batches, y_batches, strict=True):
            problem.deadline.check()
            plan = _plan(rounded(x_fine[x_batch] @ rotation, NORM) @ y_fine[y_batch].T, sharpness)
            cross += double(x_rows[x_batch]).T @ double(rounded(plan @ y_rows[y_batch], CARRIED_GRID))
        cross += (double(x_known).T @ double(y_known)) * (mass * KNOWN_PAIR_WEIGHT)
    return polar(cross / (mass * LENGTH**2))


def _fine(side: Side, rows: Matrix) -> Matrix:
    return side.components(rows, FINE_COMPONENTS, FINE_WHITENING)


def _batches(side: Side, draws: Draws, step: int, count: int) -> Indices:
    """The rows of each of `count` batches. `resize` repeats the shuffle end to end."""
    order = draws.shuffle(f"batches/{side.name}", step, len(side.rows))
    return np.resize(order, (count, min(len(order), BATCH)))


def _plan(scores: Matrix, sharpness: float) -> Matrix:
    sample = double(rounded(scores[:SPREAD_ROWS], SPREAD_GRID))
    spread = sqrt(max((sample * sample).sum(), 1) / sample.size) * SPREAD_GRID
    x_ones, y_ones = map(np.ones, scores.shape)
    scaled = np.float32(sharpness * STEPS_AN_OCTAVE / spread)
    return Coupling(scores[None], scaled, (x_ones, y_ones), y_ones, COUPLING_STEPS).plan()[0]
