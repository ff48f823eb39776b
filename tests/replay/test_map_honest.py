"""Honest `map` records pass, and the replayer's own algorithms equal the format's definitions."""

import math
import platform
import tracemalloc
from itertools import combinations

import numpy as np
import pytest

from replay.align import certificates, decision
from replay.align.agreement import BAND, Agreement, below
from replay.align.chains import batch_indices
from replay.align.metrics import Metric, Ranks
from replay.align.metrics.class_hit import class_hit
from replay.align.metrics.foscttm import foscttm
from replay.align.retrieval import TIE, Embedded, rank
from replay.align.scores import means, per_query
from replay.align.split import first_copies
from replay.deadline import Deadline
from replay.errors import Disagreement
from tests.replay.edits import results
from tests.replay.forging import copy_record, write_sums
from tests.replay.mapping import COMMANDS, ROOT, run_python
from tests.replay.outcomes import accepted, rejected

pytestmark = pytest.mark.usefixtures("one_thread")
REFERENCE = ROOT / "features/digits/reference"


@pytest.mark.parametrize("name", COMMANDS)
def test_an_honest_record_passes_with_small_tiles(name, map_records, monkeypatch):
    monkeypatch.setattr(certificates, "TILE", (13, 17))
    assert not any(cell["borderline"] for cell in accepted(map_records[name]).cells)


def test_another_kernel_and_thread_count(map_records):
    kernel = "Nehalem" if platform.machine() == "x86_64" else "ARMV8"
    records = [*map_records.values(), REFERENCE]
    printed = run_python(
        "-m", "replay", "verify", *records, OPENBLAS_CORETYPE=kernel, OPENBLAS_NUM_THREADS="2"
    )
    assert f"Records that agree: {len(records)} of {len(records)}." in printed
    assert "it was given 2 known pairs" in " ".join(printed.split())


def test_what_a_reviewer_is_told(map_records):
    findings = accepted(map_records["repeated"])
    [cell], blind = findings.cells, findings.rows[0]
    figures = cell["fits"]["blind"]["scores"]["scored"]["x_to_y"]
    assert [row["fit"] for row in findings.rows] == ["blind", "paired", "ridge", "shuffled", "random"]
    assert blind == {
        "cell": "x__y",
        "fit": "blind",
        **{key: figures[key] for key in ("foscttm", "recall@1", "class_hit@1")},
        "to_beat": cell["decision"]["to_beat"],
        "gate": cell["gate"]["state"],
        "outcome": cell["decision"]["blind_outcome"],
        "borderline": None,
    }
    for words in ("nulls = 99, margin = 3.5, closes = 0.5", "holdout = 0"):
        assert words in " ".join(findings.not_proved)


def test_a_blind_fit_cannot_claim_the_paired_score(map_record):
    results(
        "cells",
        0,
        "fits",
        to=lambda fits: fits | {"blind": fits["blind"] | {"scores": fits["paired"]["scores"]}},
    )(map_record)
    write_sums(map_record)
    rejected(map_record, "fits.blind.scores.scored.x_to_y.foscttm")


def test_repeated_pairs_are_scored_once(map_records):
    [cell] = accepted(map_records["repeated"]).cells
    assert (cell["fits"]["blind"]["rows"], cell["scored_pairs"]) == ({"x": 18, "y": 18, "known": 0}, 36)


@pytest.mark.parametrize("count", [0, 1, 600])
def test_a_repeat_is_equal_in_every_value_of_both_rows(count):
    random = np.random.default_rng(0)
    x, y = np.ones((600, 4), np.float32), random.choice([-0.0, 0.0, 1.0], (600, 6))
    x[:, -2:] = random.choice([-0.0, 0.0, 1.0], (600, 2))
    pairs = random.integers(0, 600, (count, 2))
    values = [[*x[i].tolist(), *y[j].tolist()] for i, j in pairs]
    assert first_copies(x, y, pairs).tolist() == [row not in values[:k] for k, row in enumerate(values)]


def test_a_batch_is_the_sorted_start_of_a_shuffle():
    words = np.random.default_rng(0).integers(0, 6, 20).astype(np.uint64)
    for size in range(1, 21):
        assert batch_indices(words, size).tolist() == sorted(np.argsort(words, kind="stable")[:size])


@pytest.mark.parametrize("smallest", [0.5, 2e-3, 1e-5, 1e-6, 0])
@pytest.mark.parametrize("scale", [1, 1e-5, 1e-17])
def test_the_polar_factor_at_any_condition(smallest, scale):
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(rows, 6)))[0] for rows in (6, 9))
    values = scale * np.linspace(1, smallest, 6)
    expected = left * (values / np.hypot(values, 1e-6 * max(scale, 1e-4 / scale))) @ right.T
    assert certificates.polar(left * values @ right.T) == pytest.approx(expected, abs=1e-9)


def test_a_matching_passes_exactly_if_no_swap_helps():
    random, seen = np.random.default_rng(0), set()
    for _ in range(300):
        x, y, known_x, known_y = (random.normal(size=(rows, 3)) for rows in (4, 4, 1, 1))
        values = []
        for a, b in [(0, 0), *combinations(range(4), 2)]:
            z = y.copy()
            z[[a, b]] = z[[b, a]]
            values.append(np.vdot(x @ x.T, z @ z.T) + 2 * np.vdot(x @ known_x.T, z @ known_y.T))
        seen.add(best := max(values) == values[0])
        if best:
            certificates.check_matching(x, y, known_x, known_y, "here")
        else:
            with pytest.raises(Disagreement, match="no swap"):
                certificates.check_matching(x, y, known_x, known_y, "here")
    assert seen == {True, False}


def test_class_hits_with_ties_are_hypergeometric():
    random = np.random.default_rng(0)
    scores, classes = random.integers(0, 3, (30, 25)) / 2, [random.integers(0, 12, size) for size in (30, 25)]
    counts = rank(Embedded(scores, classes[0]), Embedded(np.eye(25), classes[1]), None, 0, Deadline())
    for k in (1, 5, 10):
        for row, name, found in zip(scores, classes[0], class_hit(k, Ranks(*counts["class"])), strict=True):
            expected = 0
            if (own := row[classes[1] == name]).size:
                ahead, g, c = (row > own.max()).sum(), (row == own.max()).sum(), (own == own.max()).sum()
                draws = np.clip(k - ahead, 0, g)
                expected = 1 - math.comb(g - c, draws) / math.comb(g, draws)
            assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("value", "first", "tied", "second"),
    [(foscttm, 0, 0.5, 1), (lambda ranks: 2 / (ranks.ahead + ranks.level + 1), 1, 2 / 3, 0.5)],
)
@pytest.mark.parametrize("lead", [-2 * TIE, -TIE - BAND / 2, 0, TIE + BAND / 2, 2 * TIE])
def test_only_the_edge_of_a_tie_is_borderline(lead, value, first, tied, second):
    """A rival leads the partner by so much. One metric rises with the rank, and the other falls."""
    query, gallery = Embedded(np.ones((1, 1))), Embedded(np.array([[0.0], [lead]]))
    possible = {first if lead < 0 else second} if lead else set()
    possible |= {tied} if abs(lead) < 2 * TIE else set()

    def take(shift):
        counts = rank(query, gallery, np.array([0]), shift, Deadline())
        return means(per_query(counts, {"metric": Metric(value)}))["metric"]

    for reported in (first, tied, second):
        agreement = Agreement("here")
        if reported in possible:
            assert agreement.banded(reported, take, "metric") == reported
            assert agreement.borderline == (reported != take(0))
        else:
            with pytest.raises(Disagreement, match="metric: here"):
                agreement.banded(reported, take, "metric")


def test_a_comparison_at_equality_is_borderline():
    agreement = Agreement("here")
    assert agreement.outcome(True, below(0.1, 0.2), "beats") and not agreement.borderline
    assert agreement.outcome(True, below(0.2, 0.2), "beats") and agreement.borderline


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        ([(True, "beats"), (True, "beats")], "both work"),
        ([(True, "beats"), (True, "fails")], "only paired works"),
        ([(True, "fails")], "only paired works"),
        ([(False, "fails"), (False, "fails")], "neither works"),
        ([(True, "fails"), (False, "fails")], "investigate"),
        ([(True, "beats"), (False, "beats")], "investigate"),
        ([(False, "beats"), (False, "fails")], "investigate"),
        ([(False, "beats")], "investigate"),
    ],
)
def test_the_decision_table(cells, verdict):
    decisions = [{"beats": {"p": beats}, "blind_outcome": outcome} for beats, outcome in cells]
    assert decision.across_cells({"paired": ["p"]}, decisions)["verdict"] == verdict


def test_view_pairs_that_differ_are_mixed(map_records, tmp_path):
    record = copy_record(map_records["mixed"], tmp_path / "record")
    summary = accepted(record).summary
    assert summary["verdict"] == "mixed"
    results("summary", "verdict", to=summary["view_pairs"][0]["decision"]["verdict"])(record)
    write_sums(record)
    rejected(record, "verdict: summary: expected 'mixed'")


def test_memory_does_not_grow_with_the_square_of_the_rows():
    count = 5_000
    rows = np.full((count, 2), 0.5)
    side = Embedded(rows, np.zeros(count, int))
    tracemalloc.start()
    rank(side, side, np.arange(count), 0, Deadline())
    certificates.check_assignment(rows, rows, np.eye(2), np.arange(count), np.zeros(count), "here")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < count**2 / 2
