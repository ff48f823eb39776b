"""Entropic transport for a batch of c candidates, between k points and m."""

from typing import NamedTuple

import numpy as np

from capsule.solvers import exact
from capsule.solvers.arrays import Array, Matrix, like, looked_up, namespace, on_host, single

STEPS_IN_AN_OCTAVE = 16
TOP = 2.0**20
PLAN_ROW = 2.0**12
_OCTAVE = np.array([TOP / exact.power(np.array(2.0), step) for step in range(STEPS_IN_AN_OCTAVE)])
# 2^(20 - t / 16), down to 1. A score that is further below its row's best counts as that far.
_WEIGHTS = np.append(np.outer(1 / (1 << np.arange(20)), _OCTAVE).round(), 1)


class Coupling(NamedTuple):
    plan: Array  # (c, k, m) in float32. Each row sums to about `PLAN_ROW`.
    scalings: Array  # Of the columns, (c, m). They start the next coupling.
    row_sums: Array
    row_bests: Array


def couple(scores: Array, sharpness: float, a: Array, b: Array, scalings: Array, steps: int) -> Coupling:
    """Sinkhorn's iteration for the kernel 2^(`sharpness` scores / 16), and the masses a and b.

    It overwrites the float32 `scores`.
    """
    xp = namespace(scores)
    bests = xp.amax(scores, -1)
    scores -= bests[..., None]
    scores *= -sharpness
    kernel = looked_up(like(_WEIGHTS, a), scores)
    for _ in range(steps):
        rows = _scalings(a, (kernel @ scalings[..., None])[..., 0])
        scalings = _scalings(b, (rows[:, None] @ kernel)[:, 0])
    sums = (kernel @ scalings[..., None])[..., 0]
    plan = single(kernel)
    plan *= single(scalings)[:, None]
    plan /= single(sums * (1 / PLAN_ROW))[..., None]
    return Coupling(xp.round(plan, out=plan), scalings, sums, bests)


def _scalings(masses: Array, sums: Array) -> Array:
    xp, ratios = namespace(sums), masses / sums
    return xp.ceil(ratios / xp.amax(ratios, -1)[..., None] * TOP)


def value(coupling: Coupling, sharpness: float, a: Matrix, b: Matrix) -> Matrix:
    """The mean score less the plan's information, in bits, from the dual: one for each candidate."""
    bests, sums, scalings = map(on_host, (coupling.row_bests, coupling.row_sums, coupling.scalings))
    rows = bests.astype(np.float64) * (sharpness / STEPS_IN_AN_OCTAVE) + exact.log2(sums * (1 / TOP))
    columns = exact.log2(scalings / (b / b.sum()))
    return ((rows * TOP).round() @ a / a.sum() - (columns * TOP).round() @ b / b.sum()) / TOP
