"""Judging the last survivors on several fine levels, since one level's noise is as large as their gaps."""

from functools import partial

import numpy as np

from capsule.analyses.align.population import stages, transport
from capsule.analyses.align.population.centres import Centres, sums
from capsule.analyses.align.population.level import Level, Rated, normalised
from capsule.analyses.align.population.sides import Rows, WholeSide
from capsule.parallel import each
from capsule.solvers import exact
from capsule.solvers.arrays import Array, Matrix, double, on_host, single

STEPS = 4
PLAIN_COMPONENTS = 32
LIKENESS, LEAST_MISFIT = 0.008, 0.02
TIED = 0.01


def judged(x: WholeSide, y: WholeSide, level: Level, candidates: Array) -> tuple[Level, Rated]:
    """The last of those levels, and the candidates on it with their mean objectives."""
    levels = stages.Levels(x, y, stages.FINAL, "final", level.device)
    plain = [side.components(side.searched, PLAIN_COMPONENTS, 0) for side in (x, y)]
    total = np.zeros(len(candidates))
    for generation in range(stages.FINAL.generations):
        old, level = level, levels[generation]
        candidates, objectives = level.improved(level.inherited(candidates, old), STEPS)
        means = _means(plain[0], level.x), level.placed(single(_means(plain[1], level.y)))
        misfits = np.array(each(partial(_misfit, level, *means), candidates)) + LEAST_MISFIT
        total += objectives + LIKENESS / (misfits * misfits)
    return level, Rated(candidates, total / stages.FINAL.generations)


def _means(rows: Rows, centres: Centres) -> Matrix:
    return (sums(rows, centres.labels) / centres.sizes[:, None]).round()


def _misfit(level: Level, x: Matrix, y: Array, candidate: Array) -> float:
    """1 less the kernel alignment of x's plain centres with their partners, whatever the clusters' sizes.

    Whitening makes a few clusters equidistant, which leaves their sizes to decide, and sampling can swap
    those. Where the plain geometry fits almost exactly, it is the better evidence.
    """
    partners = (double(on_host(level.free_plan(candidate) @ y)) * (1 / transport.PLAN_ROW)).round()
    both, sizes, width = np.hstack([x, partners]), level.x.sizes, x.shape[1]
    both -= (sizes @ both / sizes.sum()).round()
    moments = exact.whole(both.T * sizes @ both)
    parts = moments[:width, width:], moments[:width, :width], moments[width:, width:]
    shared, own, other = (exact.dot(part, part) for part in parts)
    return max(1 - shared / float(np.sqrt(max(own * other, 1))), 0)


def consensus(rated: Rated) -> Array:
    """A mean of the candidates that all but tie with the best. Each is wrong in its own places."""
    best = rated.objectives.max()
    weights = ((1 - (best - rated.objectives) / (TIED * max(best, 1))).clip(0) * 256).round()
    return normalised((double(on_host(rated.candidates)) * weights[:, None, None]).sum(0)[None])[0]
