"""mini-vec2vec (Dar 2025), with the settings of its author's notebook wherever the rows allow them."""

from functools import reduce

import numpy as np

from capsule.analyses.align.aligners import Aligner, Alignment, Problem
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.draws import shuffle
from capsule.parallel import blocks, each
from capsule.solvers import kmeans
from capsule.solvers.arrays import Assignment, Matrix, on_host, product, single
from capsule.solvers.linear import cross, polar, unit
from capsule.solvers.neighbours import from_gram

# Its first map compares every row with every other. They come shuffled, so the first are a random sample.
MOST_ROWS = 50_000
RESTARTS, CLUSTERS, CLUSTERED_ROWS, DESCENTS = 30, 20, 10_000, 30
STEPS, STEP_ROWS, NEIGHBOURS, FINE_CLUSTERS = 100, 1_000, 50, 500
# The notebook has tens of thousands of rows. Of a few dozen, its 50 nearest would be all, whatever the map.
ROWS_FOR_A_NEIGHBOUR, ROWS_FOR_A_FINE_CLUSTER = 20, 4
QUERIES_AT_ONCE = 250
LEAST_GAIN = 1e-12


def two_opt(x_gram: Matrix, y_gram: Matrix, start: Assignment) -> tuple[float, Assignment]:
    """Takes the first swap that raises sum_ij G[i, j] H[q_i, q_j] until none does. Returns that sum and q."""
    order, x_distances = start.copy(), from_gram(x_gram)
    while True:
        moved = y_gram[np.ix_(order, order)]
        gains = x_distances * from_gram(moved) - 2 * from_gram(x_gram @ moved)
        if not len(swaps := np.argwhere(gains > LEAST_GAIN)):
            return float((x_gram * moved).sum()), order
        order[swaps[0]] = order[swaps[0][::-1]]


def _sample(rows: Matrix, count: int, seed: int, purpose: str, index: int) -> Matrix:
    return rows[shuffle(seed, f"mini-vec2vec/{purpose}", index, len(rows))[:count]]


def _centres(rows: Matrix, count: int, seed: int, purpose: str, index: int) -> Matrix:
    return kmeans.centres(rows, kmeans.cluster(rows, count, seed, f"mini-vec2vec/{purpose}/centres", index))


def matched_centres(x: Matrix, y: Matrix, seed: int, restart: int) -> tuple[Matrix, Matrix]:
    """Each side's k-means centres, in the order that best matches their centred Gram matrices."""
    count = min(CLUSTERS, len(x), len(y))
    x_centres, y_centres = (
        _centres(_sample(rows, CLUSTERED_ROWS, seed, side, restart), count, seed, side, restart)
        for side, rows in (("x", x), ("y", y))
    )
    x_gram, y_gram = (own @ own.T for own in (x_centres - x_centres.mean(0), y_centres - y_centres.mean(0)))
    starts = (shuffle(seed, f"mini-vec2vec/descent{own}", restart, count) for own in range(DESCENTS))
    _, order = max((two_opt(x_gram, y_gram, start) for start in starts), key=lambda found: found[0])
    return x_centres, y_centres[order]


def neighbour_means(queries: Matrix, keys: Matrix, values: Matrix) -> Matrix:
    """For each query, the mean of the values whose keys, of unit length, are nearest to it."""
    count = min(NEIGHBOURS, max(1, len(keys) // ROWS_FOR_A_NEIGHBOUR))

    def means(block: slice) -> Matrix:
        nearest = np.argpartition(single(queries[block]) @ keys.T, -count, axis=1)[:, -count:]
        return reduce(np.add, (values[column] for column in np.sort(nearest).T)) / count

    return np.vstack(each(means, blocks(len(queries), QUERIES_AT_ONCE)))


def mini_vec2vec(problem: Problem, settings: SolverSettings) -> Alignment:
    """Procrustes onto neighbours: by cosines to matched centres, then under the map. Last, onto centres."""
    x, y, seed = on_host(problem.x[:MOST_ROWS]), on_host(problem.y[:MOST_ROWS]), problem.seed
    problem.begin("mini-vec2vec: matching centres")
    matched = each(lambda restart: matched_centres(x, y, seed, restart), range(RESTARTS))
    x_cosines, y_cosines = (
        single(unit(product(rows, unit(np.vstack(centres)).T)))
        for rows, centres in zip((x, y), zip(*matched, strict=True), strict=True)
    )
    matrix = polar(cross(x, neighbour_means(x_cosines, y_cosines, y)))

    problem.begin("mini-vec2vec: refining")
    keys = single(y)
    for step in range(STEPS):
        rows = _sample(x, STEP_ROWS, seed, "step", step)
        matrix = (matrix + polar(cross(rows, neighbour_means(product(rows, matrix), keys, y)))) / 2

    count = min(FINE_CLUSTERS, max(1, problem.size(MOST_ROWS) // ROWS_FOR_A_FINE_CLUSTER))
    x_centres = _centres(x, count, seed, "fine", 0)
    y_centres = kmeans.centres(y, kmeans.cluster_from(y, product(x_centres, matrix)))
    return Alignment((matrix + polar(cross(x_centres, y_centres))) / 2)


ALIGNERS = {
    "mini-vec2vec": Aligner(
        "blind",
        mini_vec2vec,
        "Matched k-means centres, and then Procrustes onto the means of near neighbours.",
        ignores_pairs=True,
    )
}
