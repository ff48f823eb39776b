"""Each kernel against a slow, plain statement of its definition."""

from itertools import permutations

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata
from sklearn.linear_model import Ridge

from benchmarks.fits import Trial
from benchmarks.planted import planted
from capsule import align
from capsule.analyses.align import decision, ranks, scoring
from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.fitting import blind_problem
from capsule.analyses.align.manifest import MapSettings
from capsule.analyses.align.metrics import CUTOFFS, metrics
from capsule.analyses.align.rows import split
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.analyses.align.wasserstein import refine, starts
from capsule.solvers import kmeans, linear
from tests.align.conftest import QUICK, scored


def problem_of(x, y, known=split.NO_PAIRS):
    rows = split.unpaired(len(x), len(y), known)
    return blind_problem(
        {"x": x, "y": y}, {"x": rows.x, "y": rows.y}, known, 0, "cpu", aligners()["paper"]
    ).problem


def every_metric(queries, gallery, classes):
    counted = ranks.count(queries, gallery, np.arange(len(queries)), (classes, classes))
    return scoring.means_of(scoring.values_of(counted, list(metrics())))


def test_the_polar_factor_solves_procrustes():
    x, y = np.random.default_rng(0).normal(size=(2, 50, 6))
    assert linear.polar(linear.cross(x, y)) == pytest.approx(orthogonal_procrustes(x, y)[0], abs=1e-8)


@pytest.mark.parametrize("scale", [1, 1e-2, 1e-8, 0])
def test_rounding_does_not_move_the_polar_factor_of_a_deficient_matrix(scale):
    random = np.random.default_rng(0)
    matrix = scale * np.outer(*linear.unit(random.normal(size=(2, 8))))
    nudged = matrix + 1e-17 * random.normal(size=matrix.shape)
    assert np.abs(linear.polar(matrix) - linear.polar(nudged)).max() < 1e-8


@pytest.mark.parametrize("kinds", [2, 200])
def test_k_means_uses_every_label_and_settles(kinds):
    rows = linear.unit(np.random.default_rng(0).normal(size=(kinds, 5)))[np.arange(200) % kinds]
    labels = kmeans.cluster(rows, 9, 0, "test", 0)
    assert set(labels) == set(range(9))
    distances = ((rows[:, None] - kmeans.centres(rows, labels)) ** 2).sum(axis=2)
    assert (distances[np.arange(200), labels] - distances.min(axis=1)).mean() < 2e-5


@pytest.mark.parametrize("known", [0, 3])
def test_the_cluster_matching_maximises_the_double_centred_inner_product(known):
    x, y, _ = planted(120, clusters=5)
    problem = problem_of(x, y, np.column_stack([np.arange(known)] * 2))
    start = starts.cluster_start(problem, "restart", 0, len(problem.x), 5, 200)
    a, b = kmeans.centres(problem.x, start.x_labels), kmeans.centres(problem.y, start.y_labels)
    centring = np.eye(5 + known) - 1 / (5 + known)

    def value(order):
        left, right = np.vstack([a, problem.known_x]), np.vstack([b[list(order)], problem.known_y])
        return np.sum((centring @ left @ left.T @ centring) * (centring @ right @ right.T @ centring))

    assert max(permutations(range(5)), key=value) == (0, 1, 2, 3, 4)
    assert start.matrix == pytest.approx(a.T @ b / 5)


@pytest.mark.parametrize("size", [60, 150])
def test_refinement_follows_the_same_steps_on_scipys_assignment(size):
    x, y, _ = planted(150, widths=(24, 24))
    problem = problem_of(x, y, np.array([[0, 0], [1, 1]]))
    size = problem.size(size)
    matrix = start = linear.polar(linear.cross(linear.unit(x), linear.unit(y)))
    chain = refine.refine(problem, start, "step", size, 3)
    for step, columns in enumerate(chain.columns[:-1]):
        x_rows, y_rows = refine.batches(problem, "step", step, size)
        a, b = problem.x[x_rows], problem.y[y_rows]
        scores = a @ matrix @ b.T
        optimum = scores[linear_sum_assignment(scores, maximize=True)].mean()
        assert scores[np.arange(size), columns].mean() == pytest.approx(optimum, abs=1e-4)
        matrix = linear.polar((a.T @ b[columns] + size / 2 * problem.known_x.T @ problem.known_y) / size)
    assert chain.map == pytest.approx(matrix, abs=1e-9)


def test_retrieval_credits_ties_as_the_mean_over_every_order_of_the_gallery():
    random = np.random.default_rng(3)
    queries, gallery = random.integers(-1, 2, size=(2, 7, 2)) / 2
    classes = random.integers(3, size=7)
    found = every_metric(queries, gallery, classes)
    similarities = queries @ gallery.T
    orders = np.array(list(permutations(range(7))))
    ranked = [np.take_along_axis(orders, np.argsort(-row[orders], kind="stable"), 1) for row in similarities]
    for k in CUTOFFS:
        recall = np.mean([(ranked[i][:, :k] == i).any(axis=1) for i in range(7)])
        hits = np.mean([(classes[ranked[i][:, :k]] == classes[i]).any(axis=1) for i in range(7)])
        assert (found[f"recall@{k}"], found[f"class_hit@{k}"]) == pytest.approx((recall, hits))
    assert found["foscttm"] == pytest.approx((rankdata(-similarities, axis=1).diagonal() - 1).mean() / 6)
    within = [
        (rankdata(-similarities[i, same])[same.tolist().index(i)] - 1) / (len(same) - 1)
        for i in range(7)
        if len(same := np.flatnonzero(classes == classes[i])) > 1
    ]
    assert found["foscttm_in_class"] == pytest.approx(np.mean(within))


def test_the_size_of_a_block_changes_no_score(monkeypatch):
    x, y, classes = planted(90)
    x, y = linear.unit(x.astype(float)), linear.unit(y.astype(float))
    x, y = ranks.cosine_factors(x, y, linear.polar(linear.cross(x, y)))
    whole = every_metric(x, y, classes), every_metric(y, x, classes)
    monkeypatch.setattr(ranks, "BLOCK", 700)
    assert (every_metric(x, y, classes), every_metric(y, x, classes)) == whole


def test_the_ridge_control_is_scikit_learns():
    x, y, _ = planted(200, distortion=1)
    rows = split.paired(200, 200, np.column_stack([np.arange(200)] * 2), 0, 60, 0)
    fit, held = rows.fit[:, 0], rows.scored[:, 0]
    cell = align(x, y, holdout=60, method="paper", nulls=2, **QUICK).cell()
    a, b = (linear.prepare(side, linear.mean_direction(side[fit])) for side in (x, y))
    predicted = Ridge(alpha=1, fit_intercept=False).fit(a[fit], b[fit]).predict(a[held])
    expected = scoring.foscttm(b[held], linear.unit(predicted))
    assert expected > 0 and scored(cell, "ridge", "y_to_x")["foscttm"] == pytest.approx(expected)


@pytest.mark.parametrize("holdout", [0, 11, "fifth"])
def test_the_solver_sees_no_pair_and_no_held_out_row(holdout):
    truth = np.column_stack([np.arange(5, 56), np.arange(51)[::-1]])
    rows = split.paired(60, 53, truth, 3, holdout, seed=1)
    assert not any(x in rows.x and y in rows.y for x, y in truth)
    hidden = np.vstack([rows.known, *([rows.scored] if holdout else [])])
    assert not set(hidden[:, 0]) & set(rows.x) and not set(hidden[:, 1]) & set(rows.y)
    assert not set(rows.known[:, 0]) & set(rows.scored[:, 0])
    assert len(rows.scored) == {0: 48, 11: 11, "fifth": 9}[holdout]
    assert {0, 59} <= set(rows.x) and {51, 52} <= set(rows.y)


@pytest.mark.parametrize(
    ("paired_beats", "blind_scores", "expected"),
    [
        ([True, True], [0.1, 0.25], "both work"),
        ([True, True], [0.1, 0.35], "only paired works"),
        ([True, True], [0.5, 0.45], "only paired works"),
        ([False, False], [0.5, 0.45], "neither works"),
        ([False, False], [0.5, 0.35], "investigate"),
        ([True, False], [0.5, 0.5], "investigate"),
    ],
)
def test_the_decision_table(paired_beats, blind_scores, expected):
    rule = MapSettings(margin=0).expanded(paired=True).decision

    def outcome(blind):
        values = {"blind": blind, "paired": 0.05}
        fits = {name: {"scores": {"scored": {"x_to_y": {"foscttm": values[name]}}}} for name in values}
        cell = {"scored_pairs": 100, "fits": fits}
        return decision.of_cell(rule, cell, [0.4], cross_fitted=False)["blind_outcome"]

    common = decision.common([*map(outcome, blind_scores)], "partial")
    assert decision.verdict(paired_beats, common)["verdict"] == expected


def test_the_challenger_removes_the_seed_lottery():
    """At reduced effort."""
    x, y, _ = planted(900)
    worst = {}
    for method in ("paper", "search"):
        settings = SolverSettings(restarts=8, effort=3_000, search={"trials": 24, "restarts": 2})
        found = []
        for seed in range(4):
            prepared = Trial(x, y, seed, holdout=0, near_copies=False).prepared(method)
            fitted = prepared.fitted(aligners()[method].align(prepared.problem, settings).map)
            found.append(scoring.foscttm(fitted.transform(x), fitted.transform_y(y)))
        worst[method] = max(found)
    assert worst["search"] < worst["paper"] / 2
