"""Honest `map` records pass, and the replayer's own algorithms equal the format's definitions."""

import json
import math
import platform
import tracemalloc
from itertools import combinations

import numpy as np
import pytest

from replay.errors import Disagreement
from replay.maps import certificates, summarise
from replay.maps.agreement import BAND, Agreement
from replay.maps.retrieval import TIE, Rows, direction, forward_foscttm, take_tallies
from replay.maps.space import batch_indices
from tests.replay.forging import copy_record, write_sums
from tests.replay.mapping import COMMANDS, ROOT, run_python
from tests.replay.outcomes import accepted, rejected
from tests.replay.test_forgeries import results

pytestmark = pytest.mark.usefixtures("one_thread")
REFERENCE = ROOT / "features/digits/reference"


@pytest.mark.parametrize("name", COMMANDS)
def test_an_honest_record_passes_with_small_tiles(name, map_records, monkeypatch):
    monkeypatch.setattr(certificates, "NARROW_TILE", (13, 17))
    assert not any(cell["borderline"] for cell in accepted(map_records[name]).cells)


def test_another_kernel_and_thread_count(map_records):
    kernel = "Nehalem" if platform.machine() == "x86_64" else "ARMV8"
    records = [*map_records.values(), REFERENCE]
    printed = run_python(
        "-m", "replay", "verify", *records, OPENBLAS_CORETYPE=kernel, OPENBLAS_NUM_THREADS="2"
    )
    assert f"Records that agree: {len(records)} of {len(records)}." in printed
    assert "Known pairs that it was given: 2." in " ".join(printed.split())


def test_the_reference_cannot_claim_the_paired_score(tmp_path):
    record = copy_record(REFERENCE, tmp_path / "record")
    [cell] = json.loads((record / "results.json").read_bytes())["cells"]
    cell["scores"]["blind"], cell["foscttm"] = cell["scores"]["paired"], cell["paired_foscttm"]
    results("cells", 0, to=cell)(record)
    write_sums(record)
    rejected(record, "scores.blind.x_to_y.foscttm")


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
    queries, gallery = Rows(scores, classes[0], None, None), Rows(np.eye(25), classes[1], None, None)
    for tally, matrix in zip(take_tallies(queries, gallery, 0, both=True), (scores, scores.T), strict=True):
        expected = np.zeros(3)
        for row, name in zip(matrix, tally.queries.classes, strict=True):
            if (own := row[tally.gallery.classes == name]).size:
                ahead, g, c = (row > own.max()).sum(), (row == own.max()).sum(), (own == own.max()).sum()
                draws = np.clip(np.array([1, 5, 10]) - ahead, 0, g)
                expected += [1 - math.comb(g - c, k) / math.comb(g, k) for k in draws]
        assert direction([tally])["class_hit"] == pytest.approx(expected / len(matrix), abs=1e-12)


@pytest.mark.parametrize(("lead", "possible"), [(TIE + BAND / 2, {0.5, 1}), (0, {0.5}), (2 * TIE, {1})])
def test_only_the_edge_of_a_tie_is_borderline(lead, possible):
    query = Rows(np.ones((1, 1)), None, np.zeros(1), None)
    gallery = Rows(np.array([[0.0], [lead]]), None, None, None)

    def measure(shift):
        foscttm = forward_foscttm(query, gallery, shift)
        assert foscttm == direction(take_tallies(query, gallery, shift, both=False))["foscttm"]
        return foscttm

    for reported in (0, 0.5, 1):
        agreement = Agreement("here")
        if reported in possible:
            assert agreement.measure(reported, measure, "foscttm") == reported
            assert agreement.borderline == (reported != measure(0))
        else:
            with pytest.raises(Disagreement, match="foscttm: here"):
                agreement.measure(reported, measure, "foscttm")


def test_a_comparison_at_equality_is_borderline():
    agreement = Agreement("here")
    assert agreement.outcome(True, agreement.below(0.1, 0.2), "beats") and not agreement.borderline
    assert agreement.outcome(True, agreement.below(0.2, 0.2), "beats") and agreement.borderline


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        ([("a", True, "beats"), ("a", True, "beats")], "both work"),
        ([("a", True, "beats"), ("a", True, "fails")], "only paired works"),
        ([("a", False, "fails"), ("a", False, "fails")], "neither works"),
        ([("a", True, "fails"), ("a", False, "fails")], "investigate"),
        ([("a", False, "beats")], "investigate"),
        ([("a", True, "beats"), ("b", False, "fails")], "mixed"),
    ],
)
def test_the_decision_table(cells, verdict):
    keys = ("x", "paired_beats", "standing")
    cells = [dict(zip(keys, cell, strict=True), y="y", status="done") for cell in cells]
    assert summarise(cells, paired=True)["verdict"] == verdict


def test_memory_does_not_grow_with_the_square_of_the_rows():
    count = 5_000
    rows = np.full((count, 2), 0.5)
    side = Rows(rows, np.zeros(count, int), np.full(count, 0.5), np.zeros(count, int))
    tracemalloc.start()
    take_tallies(side, side, 0, both=True)
    certificates.check_assignment(rows, rows, np.eye(2), np.arange(count), np.zeros(count), "here")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < count**2 / 2
