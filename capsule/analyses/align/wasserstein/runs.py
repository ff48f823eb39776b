"""The paper's run, a challenger, and the choice between them by the objective alone."""

from collections.abc import Iterable
from functools import partial
from typing import TypeVar

import numpy as np

from capsule.analyses.align.aligners import Alignment, Gate, Problem, Witnesses
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.analyses.align.wasserstein.refine import Chain, opening, refine
from capsule.analyses.align.wasserstein.starts import Start, cluster_start
from capsule.parallel import each
from capsule.solvers.arrays import Array, Matrix, compact, like, product
from capsule.solvers.linear import SHORTEST_IMAGE, Subspace, cross, polar, principal_axes, unit

Key = TypeVar("Key")

TRIAL_EFFORT_PER_CLUSTER = 100
# An assignment is certified to this much a row, so closer objectives cannot be told apart.
GATE_TOLERANCE = 1e-3
MOST_BYTES_SIDE_BY_SIDE = 2**27


def best_run(problem: Problem, settings: SolverSettings, *, challenger: bool) -> Alignment:
    """The refined map, of shape (a, d), whose objective is the higher."""
    witnesses: Witnesses = {}
    problem.begin("Matching clusters")
    size, cut = _batching(problem, settings, challenger=challenger)
    starts = {"paper": _paper_start(problem, settings, witnesses, size, cut=cut)}
    if challenger:
        problem.begin("Trying other starts")
        starts["challenger"] = _challenger_start(problem, settings, witnesses)

    def refined(name: str) -> Chain:
        problem.begin(f"Refining the {name}'s map")
        return refine(problem, starts[name], "step", size, settings.steps)

    # A step's bidding and its decomposition have one thread, so another chain is the best use of a second.
    side_by_side = _step_bytes(problem, size) <= MOST_BYTES_SIDE_BY_SIDE
    chains = dict(zip(starts, each(refined, starts, spread=side_by_side), strict=True))
    for name, chain in chains.items():
        witnesses |= _certificates(name, chain)
    chosen = best(chains, 1)[0]
    objectives = {name: chain.objective for name, chain in chains.items()}
    return Alignment(chains[chosen].map, witnesses, {"objectives": objectives, "chosen": chosen})


def _batching(problem: Problem, settings: SolverSettings, *, challenger: bool) -> tuple[int, bool]:
    """The most rows of a side in a batch, and whether the longer side is cut to the shorter.

    The official code does not cut. Records of format 1 did, and so does every search with a challenger.
    """
    cut = challenger or settings.unequal_sides == "cut"
    return problem.size(settings.batch) if cut else settings.batch, cut


def _step_bytes(problem: Problem, size: int) -> int:
    """Roughly, for a step of refinement: the scores, the copies of the batch, and the decomposition."""
    a, d = problem.x.shape[1], problem.y.shape[1]
    return 4 * size**2 + 16 * size * (a + d) + 64 * a * d


def best(chains: dict[Key, Chain], count: int) -> list[Key]:
    """Those with the highest objectives; on a tie, the earlier."""
    return sorted(chains, key=lambda key: -chains[key].objective)[:count]


def gate(
    problem: Problem, settings: SolverSettings, blind: Alignment, pairs: Iterable[tuple[Array, Array]]
) -> Gate:
    """Take the map of the true pairs through the steps that the blind one had."""
    witnesses: Witnesses = {}
    objectives, subspace = blind.details["objectives"], _subspace(blind.witnesses)
    blocks = [(len(x), cross(_project(x, subspace.x_basis), _project(y, subspace.y_basis))) for x, y in pairs]
    counts, covariances = zip(*blocks, strict=True)
    start = polar(np.average(covariances, axis=0, weights=counts))
    if "challenger" in objectives:
        small = _reduced(problem, subspace)
        for number in range(len(settings.search.rounds)):
            chain = _round(small, settings, number, start)
            witnesses |= _certificates(f"gate-round{number}", chain)
            start = chain.map
        start = subspace.lift(start)
    size, _ = _batching(problem, settings, challenger="challenger" in objectives)
    chain = refine(problem, start, "step", size, settings.steps)
    witnesses |= _certificates("gate", chain)
    return Gate.against(blind, chain.map, chain.objective, GATE_TOLERANCE, witnesses)


def _paper_start(
    problem: Problem, settings: SolverSettings, witnesses: Witnesses, size: int, *, cut: bool
) -> Matrix:
    """The opening, from the mean of the restarts' cluster starts."""
    starts = each(
        lambda index: cluster_start(problem, "restart", index, size, settings.clusters, settings.effort),
        range(settings.restarts),
    )
    matrix, assignment = opening(problem, _mean_matrix(starts), size, cut=cut)
    witnesses |= {
        "restart-x-labels": np.stack([start.x_labels for start in starts]),
        "restart-y-labels": np.stack([start.y_labels for start in starts]),
        "opening-columns": compact(assignment.columns),
        "opening-prices": assignment.prices,
    }
    return matrix


def _subspace(witnesses: Witnesses) -> Subspace:
    """Each side's leading principal axes, unless the side is narrow already."""
    return Subspace(witnesses.get("x-basis"), witnesses.get("y-basis"))


def _reduced(problem: Problem, subspace: Subspace) -> Problem:
    x, known_x = (_project(rows, subspace.x_basis) for rows in (problem.x, problem.known_x))
    y, known_y = (_project(rows, subspace.y_basis) for rows in (problem.y, problem.known_y))
    return Problem(x, y, known_x, known_y, problem.seed)


def _project(rows: Array, basis: Matrix | None) -> Array:
    return rows if basis is None else unit(product(rows, like(basis, rows)), SHORTEST_IMAGE)


def _challenger_start(problem: Problem, settings: SolverSettings, witnesses: Witnesses) -> Matrix:
    """Many cheap starts at several numbers of clusters, thinned out over rounds of growing batches."""
    search = settings.search
    for name, rows in (("x-basis", problem.x), ("y-basis", problem.y)):
        if rows.shape[1] > search.components:
            witnesses[name] = principal_axes(rows, search.components)
    subspace = _subspace(witnesses)
    small, size = _reduced(problem, subspace), problem.size(settings.batch, search.batch)

    def starts_of(trial: int) -> list[Start]:
        clusters = min(size, search.clusters[trial % len(search.clusters)])
        effort = TRIAL_EFFORT_PER_CLUSTER * clusters
        indices = range(trial * search.restarts, (trial + 1) * search.restarts)
        return [cluster_start(small, "trial", i, size, clusters, effort, weighted=True) for i in indices]

    trials = each(starts_of, range(search.trials))
    witnesses["trial-x-labels"] = np.array([[start.x_labels for start in starts] for starts in trials])
    witnesses["trial-y-labels"] = np.array([[start.y_labels for start in starts] for starts in trials])
    maps = {trial: polar(_mean_matrix(starts) + small.known) for trial, starts in enumerate(trials)}
    for number, plan in enumerate(search.rounds):
        refined = each(partial(_round, small, settings, number), maps.values())
        chains = dict(zip(maps, refined, strict=True))
        kept = sorted(best(chains, plan.keep))
        witnesses |= {
            f"round{number}-columns": np.stack([chain.columns for chain in refined]),
            f"round{number}-prices": np.stack([chain.prices for chain in refined]),
            f"round{number}-kept": np.array(kept, np.uint16),
        }
        maps = {trial: chains[trial].map for trial in kept}
    return subspace.lift(*maps.values())


def _round(problem: Problem, settings: SolverSettings, number: int, matrix: Matrix) -> Chain:
    """One trial's round. A chain that settled early is filled up, so that a round's chains stack."""
    plan = settings.search.rounds[number]
    chain = refine(problem, matrix, f"round{number}", problem.size(settings.batch, plan.batch), plan.steps)
    rows = np.minimum(np.arange(plan.steps + 1), len(chain.columns) - 1)
    return chain._replace(columns=chain.columns[rows], prices=chain.prices[rows])


def _mean_matrix(starts: list[Start]) -> Matrix:
    return np.mean([start.matrix for start in starts], axis=0)


def _certificates(name: str, chain: Chain) -> Witnesses:
    return {f"{name}-columns": chain.columns, f"{name}-prices": chain.prices}
