"""A population of assignments, bred by crossover and improved by tabu search."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from capsule.analyses.match.maths.fields import Assignment, Matrix
from capsule.draws import shuffle, uniform
from capsule.parallel import each
from capsule.solvers import tabu

POPULATION = 16
# Two members differ in at least this share of their places, or one good state would take over.
APART = 0.1


def evolve(
    a: Matrix, b: Matrix, founders: Sequence[Assignment], *, generations: int, steps: int, seed: int
) -> list[Assignment]:
    """The last population, best first. Each member of each generation walks for `steps`."""

    def improve(run: int, starts: Sequence[Assignment]) -> tuple[float, Assignment]:
        state = tabu.search(a, b, steps=steps, seed=seed, run=run, start=starts[run % POPULATION])
        return tabu.objective(a, b, state), state

    at_random = [shuffle(seed, "match/founder", run, len(a)) for run in range(POPULATION)]
    starts = [*founders, *at_random][:POPULATION]
    members: list[tuple[float, Assignment]] = []
    for first in range(0, generations * POPULATION, POPULATION):
        runs = range(first, first + POPULATION)
        members = _survivors(members + each(partial(improve, starts=starts), runs))
        starts = [_child([state for _, state in members], seed, run) for run in runs]
    return [state for _, state in members]


def _survivors(candidates: list[tuple[float, Assignment]]) -> list[tuple[float, Assignment]]:
    kept: list[tuple[float, Assignment]] = []
    for value, state in sorted(candidates, key=lambda candidate: -candidate[0]):
        if all(np.mean(state != other) >= APART for _, other in kept):
            kept.append((value, state))
    return kept[:POPULATION]


def _child(members: list[Assignment], seed: int, run: int) -> Assignment:
    """Each place takes one parent's partner if that is still free. What remains is filled at random."""
    n = len(members[0])
    parents = np.array([members[index] for index in shuffle(seed, "match/parents", run, len(members))[:2]])
    chosen = (uniform(seed, "match/crossover", run, n) * len(parents)).astype(np.intp)
    order = shuffle(seed, "match/places", run, n)
    wanted = parents[chosen, np.arange(n)]
    child = np.full(n, -1)
    first_claims = order[np.unique(wanted[order], return_index=True)[1]]
    child[first_claims] = wanted[first_claims]
    child[order[child[order] < 0]] = np.setdiff1d(order, child)
    return child
