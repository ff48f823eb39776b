"""Sides of unequal size: the rectangular certificate is a bound, and a record keeps to its own rule."""

from itertools import permutations

import numpy as np
import pytest

from replay.align.certificates import ASSIGNMENT_GAP, check_assignment
from replay.errors import Disagreement
from tests.replay.edits import DROP
from tests.replay.forging import copy_record, reseal
from tests.replay.outcomes import accepted, rejected
from tests.replay.test_map_forgeries import CELL, solver, witness

pytestmark = pytest.mark.usefixtures("one_thread")


def certifies(scores, columns, prices):
    """With the identity on both sides, the map is the scores."""
    x, y = (np.eye(size) for size in scores.shape)
    try:
        check_assignment(x, y, scores, np.array(columns), np.array(prices, np.float32), "here")
    except Disagreement:
        return False
    return True


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_some_prices_certify_an_assignment_exactly_if_it_is_optimal(turn):
    """Scores on a grid have their optimal prices on that grid, so all can be tried."""
    random = np.random.default_rng(0)
    for scores in random.integers(0, 3, (10, 2, 4)) / 2:
        values = {columns: scores[[0, 1], columns].mean() for columns in permutations(range(4), 2)}
        for columns, value in values.items():
            found = any(certifies(turn(scores), columns, np.divide(p, 2)) for p in np.ndindex(4, 4))
            assert found == (value >= max(values.values()) - ASSIGNMENT_GAP)


def test_prices_are_in_the_order_of_the_columns():
    scores = np.array([[0, 0, 1], [0.5, 0, 1]])
    assert certifies(scores, [2, 0], [0, 0.5])
    assert not certifies(scores, [2, 0], [0.5, 0])


def last_column(value):
    return witness("opening-columns", lambda a: np.append(a[:-1], value))


def free_column(columns):
    """The last row takes a column that nobody has."""
    columns[-1, -1] = min(set(range(90)) - set(columns[-1]))
    return columns


def settled_early(record):
    for part in ("columns", "prices"):
        witness(f"paper-{part}", lambda a: a[[0, 0]])(record)


FORGERIES = {
    "a cut claimed": ("longer-x", solver("unequal_sides", to="cut"), "cell a__b, opening[40:70]"),
    "a cut claimed of whole sides": ("whole-sides", solver("unequal_sides", to="cut"), "shape (1, 70)"),
    "a cut hidden": ("cut", solver("unequal_sides", to=DROP), "assignment: cell a__b, opening[40:70]"),
    "another rule": ("cut", solver("unequal_sides", to="whole"), "unequal_sides: expected 'cut'"),
    "a null rule": ("longer-x", solver("unequal_sides", to=None), "unequal_sides: expected 'cut'"),
    "a batch of the shorter side": ("longer-y", solver("batch", to=70), "shape (1, 70)"),
    "a column past the batch": ("longer-y", last_column(90), "values from 0 to 89"),
    "a column past the last block": ("cut", last_column(30), "opening[40:70]: expected columns from 0 to 29"),
    "a free column taken": ("longer-y", witness("paper-columns", free_column), "paper[20]: expected at most"),
    "a column used twice": ("longer-y", witness("paper-columns", lambda a: a // 2), "70 distinct columns"),
    "a price for every column": (
        "longer-y",
        witness("paper-prices", lambda a: np.pad(a, [(0, 0), (0, 20)])),
        "float32 of shape (21, 70)",
    ),
    # Among as many columns as rows, neither shift would change the bound.
    "prices all raised": ("longer-y", witness("paper-prices", lambda a: a + 0.5), "from optimal"),
    "negative prices": ("longer-y", witness("paper-prices", lambda a: a - 0.5), "values from 0 to 3"),
    "an early stop while one side is still drawn": ("longer-y", settled_early, "shape (21, 70)"),
    "an early stop too early": (
        "whole-sides",
        witness("paper-columns", lambda a: a[:2]),
        "a chain that stops early",
    ),
}


@pytest.mark.parametrize(("name", "forge", "reason"), FORGERIES.values(), ids=FORGERIES)
def test_a_forgery(name, forge, reason, map_records, tmp_path):
    record = copy_record(map_records[name], tmp_path / "record")
    forge(record)
    reseal(record)
    rejected(record, reason)


def test_a_chain_on_whole_sides_may_stop_early(map_records):
    accepted(map_records["whole-sides"])
    columns = np.load(map_records["whole-sides"] / CELL / "paper-columns.npy")
    assert len(columns) < 21 and columns.max() >= 70


def test_the_search_is_cut_with_the_key_or_without(map_records, tmp_path):
    record = copy_record(map_records["unequal-search"], tmp_path / "record")
    solver("unequal_sides", to="cut")(record)
    reseal(record)
    accepted(record)
