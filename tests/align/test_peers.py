"""Gromov-Wasserstein, SCOT and mini-vec2vec, each held to the library calls that its authors use."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import quadratic_assignment
from scipy.sparse.csgraph import dijkstra
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from capsule.analyses.align.aligners import Problem, aligners, gromov_wasserstein, mini_vec2vec, scot
from capsule.analyses.align.scoring import foscttm
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.parallel import fixed_threads, repeatable
from capsule.solvers.kmeans import cluster_from
from capsule.solvers.linear import unit
from capsule.solvers.transport import pot
from tests.conftest import ROOT

PEERS = {"gromov-wasserstein": gromov_wasserstein, "scot": scot, "mini-vec2vec": mini_vec2vec}


def two_views(rows, width=6):
    """Points along a curve that has no symmetry, and a wider rotation of them."""
    rng = np.random.default_rng(0)
    along = rng.permutation(np.linspace(0, 1, rows)) ** 2
    x = np.cos(np.outer(along, np.arange(1, width + 1))) + 0.02 * rng.normal(size=(rows, width))
    x = unit(x - x.mean(axis=0))
    return x, x @ np.linalg.qr(rng.normal(size=(width + 3, width)))[0].T


def fitted(name, x, y, seed=0, known=0):
    with repeatable():
        return aligners()[name].align(Problem(x, y, x[:known], y[:known], seed), SolverSettings()).map


@pytest.mark.parametrize("name", PEERS)
def test_it_recovers_a_rotation_from_unequal_sides_that_share_no_row(name):
    x, y = two_views(260)
    assert foscttm(x[200:], y[200:], fitted(name, x[:90], y[90:200])) < 0.15


@pytest.mark.parametrize("name", PEERS)
def test_neither_threads_nor_known_pairs_change_it(name, hurried):
    x, y = two_views(130)
    with fixed_threads(1):
        alone = fitted(name, x[:60], y[60:])
    with fixed_threads(3):
        assert np.array_equal(fitted(name, x[:60], y[60:], known=5), alone)
    assert aligners()[name].ignores_pairs and not aligners()[name].replayed


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize(("x_shape", "y_shape"), [((2, 3), (2, 2)), ((3, 1), (25, 40)), ((30, 2), (4, 1))])
def test_tiny_sides_get_a_map(name, x_shape, y_shape, hurried):
    x, y = (unit(np.random.default_rng(1).normal(size=shape)) for shape in (x_shape, y_shape))
    matrix = fitted(name, x, y)
    assert matrix.shape == (x_shape[1], y_shape[1]) and np.linalg.norm(matrix, 2) <= 1 + 1e-9


@pytest.mark.parametrize("name", PEERS)
def test_rows_past_its_cap_are_not_read(name, hurried, monkeypatch):
    x, y = two_views(120)
    expected = fitted(name, x[:30], y[60:90])
    monkeypatch.setattr(PEERS[name], "MOST_ROWS", 30)
    assert np.array_equal(fitted(name, x[:60], y[60:]), expected)


@pytest.mark.parametrize("neighbours", [2, 9])
def test_scots_distances_are_those_of_scikit_learns_graph(neighbours):
    rows, _ = two_views(70)
    hops = dijkstra(
        kneighbors_graph(rows, neighbours, metric="correlation", include_self=True), directed=False
    )
    assert neighbours > 2 or np.isinf(hops).any()
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max()
    assert np.array_equal(scot.graph_distances(rows, neighbours), hops / hops.max())


def test_scot_tries_its_authors_numbers_of_neighbours():
    assert scot.neighbour_counts(251) == [20, 40, 60, 80, 100]
    assert scot.neighbour_counts(240) == [12, 19, 26, 33, 40]


def test_scots_limits_reach_the_cost_that_pots_do_and_an_underflow_never_wins():
    x, y = two_views(100)
    hops = scot.graph_distances(x[:50], 8), scot.graph_distances(y[50:], 8)
    with pot() as ot:
        expected = ot.gromov.entropic_gromov_wasserstein2(*hops, epsilon=0.01)
        assert scot.solve(ot, *hops, 0.01)[0] == pytest.approx(expected, rel=1e-2)
        assert scot.solve(ot, *hops, 1e-6)[0] == np.inf


@pytest.mark.parametrize("seed", range(3))
def test_two_opt_ends_where_scipys_does(seed):
    rng = np.random.default_rng(seed)
    x_gram, y_gram = (rows @ rows.T for rows in rng.normal(size=(2, 12, 5)))
    start = rng.permutation(12)
    options = {"maximize": True, "partial_guess": np.column_stack([np.arange(12), start]), "rng": rng}
    expected = quadratic_assignment(x_gram, y_gram, "2opt", options)
    value, order = mini_vec2vec.two_opt(x_gram, y_gram, start)
    assert order.tolist() == expected.col_ind.tolist() and value == pytest.approx(expected.fun)


def test_neighbours_and_started_clusters_are_scikit_learns():
    rng = np.random.default_rng(0)
    queries, keys = rng.normal(size=(300, 8)), unit(rng.normal(size=(1_100, 8)))
    nearest = NearestNeighbors(n_neighbors=50, metric="cosine").fit(keys).kneighbors(queries)[1]
    assert mini_vec2vec.neighbour_means(queries, keys, keys) == pytest.approx(keys[nearest].mean(axis=1))
    expected = KMeans(5, init=queries[:5], tol=0).fit(queries).labels_
    assert cluster_from(queries, queries[:5]).tolist() == expected.tolist()


def test_pot_loads_late_and_without_torch():
    script = """
import os, sys
from capsule.analyses.align.aligners import aligners
from capsule.solvers.transport import pot
aligners()
print("ot" in sys.modules)
with pot():
    print("ot" in sys.modules, "torch" in sys.modules, "POT_BACKEND_DISABLE_PYTORCH" in os.environ)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == ["False", "True", "False", "False"], done.stderr
