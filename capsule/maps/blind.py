"""The blind fit: the paper's run, a challenger, and the choice between them by the objective alone."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.errors import InputError
from capsule.maps.refine import Chain, Problem, opening, refine
from capsule.maps.settings import FitSettings, Round
from capsule.maps.split import Split
from capsule.maps.starts import Start, cluster_start
from capsule.parallel import each
from capsule.solvers.arrays import Array, Matrix, beside, compact, place
from capsule.solvers.linear import (
    SHORTEST_IMAGE,
    check_spread,
    cross,
    mean_direction,
    polar,
    prepare,
    principal_axes,
    unit,
)

Witnesses = dict[str, NDArray[Any]]
Report = Callable[[str], None]

TRIAL_EFFORT_PER_CLUSTER = 100


class Fit(NamedTuple):
    map: Matrix
    chosen: str
    objectives: dict[str, float]
    witnesses: Witnesses


def check_sizes(x_rows: int, y_rows: int, settings: FitSettings) -> None:
    if min(x_rows, y_rows) < settings.clusters:
        raise InputError(
            f"There are fewer rows than clusters: the fit gets {x_rows:,} rows of x and {y_rows:,} of y, "
            f"for {settings.clusters} clusters. Known, held-out and repeated pairs are not among them. "
            "Give more rows, or ask for fewer clusters."
        )
    if settings.batch < settings.clusters:
        raise InputError(
            f"A batch of {settings.batch} rows cannot form {settings.clusters} clusters. "
            "Raise the batch, or ask for fewer clusters."
        )


def pose(
    x: NDArray[Any], y: NDArray[Any], rows: Split, seed: int, device: str
) -> tuple[Problem, Matrix, Matrix]:
    """Take out and prepare the solver's rows. Returns their two means as well."""
    check_spread(x[rows.x], "The fitted rows of x")
    check_spread(y[rows.y], "The fitted rows of y")
    x_mean, y_mean = mean_direction(x[rows.x]), mean_direction(y[rows.y])
    problem = Problem(
        x=place(prepare(x[rows.x], x_mean), device),
        y=place(prepare(y[rows.y], y_mean), device),
        known_x=place(prepare(x[rows.known[:, 0]], x_mean), device),
        known_y=place(prepare(y[rows.known[:, 1]], y_mean), device),
        seed=seed,
    )
    return problem, x_mean, y_mean


def fit(problem: Problem, settings: FitSettings, report: Report = lambda stage: None) -> Fit:
    witnesses: Witnesses = {}
    report("Matching clusters")
    starts = {"paper": _paper_start(problem, settings, witnesses)}
    if settings.method == "search":
        report("Trying other starts")
        starts["challenger"] = _challenger_start(problem, settings, witnesses)
    chains = {}
    for name, start in starts.items():
        report(f"Refining the {name}'s map")
        chains[name] = refine(problem, start, "step", problem.size(settings.batch), settings.steps)
        witnesses |= _certificates(name, chains[name])
    chosen = max(chains, key=lambda name: chains[name].objective)
    return Fit(chains[chosen].map, chosen, {name: c.objective for name, c in chains.items()}, witnesses)


def refine_from_pairs(
    problem: Problem, settings: FitSettings, blind: Fit, pairs: Iterable[tuple[Array, Array]]
) -> tuple[Chain, Witnesses]:
    """The gate: take the map of the true pairs through the steps that the blind one had.

    `pairs` yields their prepared rows, a block at a time.
    """
    witnesses: Witnesses = {}
    subspace = Subspace(blind.witnesses.get("x-basis"), blind.witnesses.get("y-basis"))
    blocks = [(len(x), cross(_project(x, subspace.x_basis), _project(y, subspace.y_basis))) for x, y in pairs]
    counts, covariances = zip(*blocks, strict=True)
    start = polar(np.average(covariances, axis=0, weights=counts))
    if settings.method == "search":
        small = subspace.reduce(problem)
        for number, stage in enumerate(settings.search.rounds):
            chain = _play(small, settings, number, stage, start)
            witnesses |= _certificates(f"gate-round{number}", chain)
            start = chain.map
        start = subspace.lift(start)
    chain = refine(problem, start, "step", problem.size(settings.batch), settings.steps)
    return chain, witnesses | _certificates("gate", chain)


def _paper_start(problem: Problem, settings: FitSettings, witnesses: Witnesses) -> Matrix:
    size = problem.size(settings.batch)
    starts = each(
        lambda index: cluster_start(problem, "restart", index, size, settings.clusters, settings.effort),
        range(settings.restarts),
    )
    matrix, assignment = opening(problem, _mean_matrix(starts), size)
    witnesses |= {
        "restart-x-labels": np.stack([start.x_labels for start in starts]),
        "restart-y-labels": np.stack([start.y_labels for start in starts]),
        "opening-columns": compact(assignment.columns),
        "opening-prices": assignment.prices,
    }
    return matrix


class Subspace(NamedTuple):
    """Each side's leading principal axes, or None where the side is narrow already."""

    x_basis: Matrix | None
    y_basis: Matrix | None

    def reduce(self, problem: Problem) -> Problem:
        x, known_x = (_project(rows, self.x_basis) for rows in (problem.x, problem.known_x))
        y, known_y = (_project(rows, self.y_basis) for rows in (problem.y, problem.known_y))
        return Problem(x, y, known_x, known_y, problem.seed)

    def lift(self, matrix: Matrix) -> Matrix:
        matrix = matrix if self.x_basis is None else self.x_basis @ matrix
        return matrix if self.y_basis is None else matrix @ self.y_basis.T


def _project(rows: Array, basis: Matrix | None) -> Array:
    return rows if basis is None else unit(rows @ beside(basis, rows), SHORTEST_IMAGE)


def _challenger_start(problem: Problem, settings: FitSettings, witnesses: Witnesses) -> Matrix:
    """Many cheap starts at several numbers of clusters, thinned out over rounds of growing batches."""
    search = settings.search
    for name, rows in (("x-basis", problem.x), ("y-basis", problem.y)):
        if rows.shape[1] > search.components:
            witnesses[name] = principal_axes(rows, search.components)
    subspace = Subspace(witnesses.get("x-basis"), witnesses.get("y-basis"))
    small, size = subspace.reduce(problem), problem.size(settings.batch, search.batch)

    def starts_of(trial: int) -> list[Start]:
        clusters = min(size, search.clusters[trial % len(search.clusters)])
        effort = TRIAL_EFFORT_PER_CLUSTER * clusters
        indices = range(trial * search.restarts, (trial + 1) * search.restarts)
        return [cluster_start(small, "trial", i, size, clusters, effort, weighted=True) for i in indices]

    trials = each(starts_of, range(search.trials))
    witnesses["trial-x-labels"] = np.array([[start.x_labels for start in starts] for starts in trials])
    witnesses["trial-y-labels"] = np.array([[start.y_labels for start in starts] for starts in trials])
    maps = {trial: polar(_mean_matrix(starts) + small.known) for trial, starts in enumerate(trials)}
    for number, stage in enumerate(search.rounds):
        played = each(partial(_play, small, settings, number, stage), maps.values())
        chains = dict(zip(maps, played, strict=True))
        kept = sorted(sorted(chains, key=lambda trial: -chains[trial].objective)[: stage.keep])
        witnesses |= {
            f"round{number}-columns": np.stack([chain.columns for chain in played]),
            f"round{number}-prices": np.stack([chain.prices for chain in played]),
            f"round{number}-kept": np.array(kept, np.uint16),
        }
        maps = {trial: chains[trial].map for trial in kept}
    return subspace.lift(*maps.values())


def _play(problem: Problem, settings: FitSettings, number: int, stage: Round, matrix: Matrix) -> Chain:
    """One trial's round. A chain that settled early is filled up, so that a round's chains stack."""
    chain = refine(problem, matrix, f"round{number}", problem.size(settings.batch, stage.batch), stage.steps)
    rows = np.minimum(np.arange(stage.steps + 1), len(chain.columns) - 1)
    return chain._replace(columns=chain.columns[rows], prices=chain.prices[rows])


def _mean_matrix(starts: list[Start]) -> Matrix:
    return np.mean([start.matrix for start in starts], axis=0)


def _certificates(name: str, chain: Chain) -> Witnesses:
    return {f"{name}-columns": chain.columns, f"{name}-prices": chain.prices}
