"""The paper's method on sides of unequal size, against a plain statement of it on SciPy's assignment."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import capsule as api
from benchmarks.planted import planted
from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.analyses.align.wasserstein.refine import batches
from capsule.draws import shuffle
from capsule.solvers import kmeans
from capsule.solvers.linear import polar
from tests.align.conftest import QUICK
from tests.align.test_mathematics import problem_of
from tests.rerun.conftest import RELEASED

KNOWN = 3


def problem_with(n, m):
    x, y, _ = planted(max(n, m) + KNOWN, clusters=6, latent=12, widths=(12, 16))
    return problem_of(x[: n + KNOWN], y[: m + KNOWN], np.column_stack([np.arange(KNOWN)] * 2))


def fitted(problem, method="paper", **settings):
    return aligners()[method].align(problem, SolverSettings(**QUICK | settings))


def optimal_pairs(a, d, matrix, columns):
    """The rows that `columns` matches, once they are known to score as SciPy's do."""
    scores = a @ matrix @ d.T
    own = np.arange(min(scores.shape))
    x_rows, y_rows = (own, columns) if len(a) <= len(d) else (columns, own)
    assert len(set(columns)) == len(own)
    optimum = scores[linear_sum_assignment(scores, maximize=True)].mean()
    assert scores[x_rows, y_rows].mean() == pytest.approx(optimum, abs=5e-5)
    return a[x_rows], d[y_rows]


def procrustes(problem, a, d):
    return polar(a.T @ d + len(a) / KNOWN * problem.known_x.T @ problem.known_y)


@pytest.mark.parametrize("batch", [40, 100, 10_000])
@pytest.mark.parametrize(("n", "m"), [(70, 250), (250, 70), (90, 91)])
def test_every_stage_takes_the_rows_that_the_official_code_does(n, m, batch):
    problem = problem_with(n, m)
    found = fitted(problem, batch=batch)
    witnesses, starts = found.witnesses, []
    for index in range(QUICK["restarts"]):
        x_rows, y_rows = batches(problem, "restart", index, batch)
        assert (len(x_rows), len(y_rows)) == (min(batch, n), min(batch, m))
        e = kmeans.centres(problem.x[x_rows], witnesses["restart-x-labels"][index])
        starts.append(e.T @ kmeans.centres(problem.y[y_rows], witnesses["restart-y-labels"][index]))
    start = np.mean(starts, axis=0)
    start /= np.linalg.norm(start)

    x, y = problem.x[shuffle(0, "map/opening/x", 0, n)], problem.y[shuffle(0, "map/opening/y", 0, m)]
    blocks = [slice(first, first + batch) for first in range(0, min(n, m), batch)]
    pairs = [optimal_pairs(x[at], y[at], start, witnesses["opening-columns"][at]) for at in blocks]
    matrix = procrustes(problem, *map(np.vstack, zip(*pairs, strict=True)))

    for step, columns in enumerate(witnesses["paper-columns"]):
        x_rows, y_rows = batches(problem, "step", step, batch)
        a, d = optimal_pairs(problem.x[x_rows], problem.y[y_rows], matrix, columns)
        measured, matrix = matrix, procrustes(problem, a, d)
    assert found.map == pytest.approx(measured, abs=1e-6)
    objective = np.sum((a @ measured) * d) / len(a) + np.sum(measured * problem.known)
    assert found.details["objectives"]["paper"] == pytest.approx(objective)


def test_the_steps_end_early_only_if_both_batches_are_whole_sides():
    problem = problem_with(70, 250)
    settled = fitted(problem, steps=60).witnesses["paper-columns"]
    assert len(settled) < 61 and np.array_equal(*settled[-2:])
    assert len(fitted(problem, steps=60, batch=249).witnesses["paper-columns"]) == 61


@pytest.mark.parametrize("batch", [40, 10_000])
def test_the_search_is_cut_as_the_paper_is_on_request(batch):
    problem = problem_with(70, 250)
    cut = fitted(problem, batch=batch, unequal_sides="cut").witnesses
    assert cut["restart-y-labels"].shape[1] == cut["paper-columns"].max() + 1 == min(batch, 70)
    assert cut["opening-columns"][40:].max() < (30 if batch == 40 else 70)
    search = fitted(problem, "search", batch=batch).witnesses
    assert all(np.array_equal(array, search[name]) for name, array in cut.items())


@pytest.mark.parametrize("batch", [40, 10_000])
def test_with_equal_sides_the_cut_changes_nothing(batch):
    whole, cut = (fitted(problem_with(90, 90), batch=batch, unequal_sides=rule) for rule in (None, "cut"))
    assert whole.map.tobytes() == cut.map.tobytes() and whole.details == cut.details


@pytest.mark.parametrize("rule", [None, "cut"])
def test_the_gate_and_a_rerun_keep_to_the_records_rule(rule, tmp_path):
    x, y, _ = planted(200, clusters=6)
    for side, rows in (("x", x[:100]), ("y", y)):
        lines = [["id", *(f"c{column}" for column in range(rows.shape[1]))]]
        lines += [[f"item{number}", *map(str, row)] for number, row in enumerate(rows)]
        (tmp_path / f"{side}.csv").write_text("\n".join(map(",".join, lines)))
    files = tmp_path / "x.csv", tmp_path / "y.csv"
    result = api.align(*files, method="paper", nulls=2, unequal_sides=rule, **QUICK)
    assert result.manifest["map"]["solver"].get("unequal_sides") == rule
    rows = result.cell()["fits"]["blind"]["rows"]
    columns = result.record.array(f"witnesses/{result.cell()['name']}/gate-columns.npy")
    assert columns.shape[1] == rows["x"] < rows["y"]
    assert (columns.max() < rows["x"]) == (rule == "cut")
    assert api.rerun(result).exact


@pytest.mark.parametrize(("name", "rule"), [("map-paper", "cut"), ("map-search", None)])
def test_a_record_of_format_1_is_rerun_with_the_cut(name, rule):
    solver = api.rerun(RELEASED / "records" / name).result.manifest["map"]["solver"]
    assert solver.get("unequal_sides") == rule
