"""Records of the population search: honest ones are repeated and proved blind, and forged ones are not."""

import json
import platform
import time
import tracemalloc

import numpy as np
import pytest

from replay import threads
from replay.align.aligners import population
from replay.align.population import coupling, pieces, repeat
from replay.align.population.arithmetic import dot
from replay.deadline import Deadline
from replay.display import json_text, record_text
from replay.errors import CannotCheck
from replay.verify import verify
from tests.replay.edits import DROP, array, manifest, results
from tests.replay.forging import copy_record, edit_json, reseal
from tests.replay.mapping import run_python
from tests.replay.outcomes import accepted, rejected
from tests.replay.populations import STUDIES, write_records

pytestmark = pytest.mark.usefixtures("one_thread")
MAP = "witnesses/a__b/map.npy"
DETAILS = ("cells", 0, "fits", "blind", "details")
SETTINGS = ("map", "solver", "population")


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    return write_records(tmp_path_factory.mktemp("populations"))


@pytest.fixture
def forged(records, tmp_path):
    def forge(name, edit):
        record = copy_record(records[name], tmp_path / "record")
        edit(record)
        reseal(record)
        return record

    return forge


@pytest.mark.parametrize("name", STUDIES)
def test_an_honest_record_is_repeated(name, records):
    findings = accepted(records[name])
    assert findings.blindness["blind"] and "by repeating the search" in findings.coverage


@pytest.mark.parametrize("name", ["narrow", "curve"])
def test_pieces_and_threads_change_no_bit(name, records, monkeypatch):
    expected = accepted(records[name]).cells
    monkeypatch.setattr(threads, "workers", 3)
    for module in (pieces, coupling):
        monkeypatch.setattr(module, "CACHED_ENTRIES", 500)
    assert accepted(records[name]).cells == expected


def test_another_kernel_finds_the_same_objectives(records):
    kernel = "Nehalem" if platform.machine() == "x86_64" else "ARMV8"
    chosen = [records[name] for name in ("narrow", "wide", "curve", "rank-deficient")]
    printed = run_python("-m", "replay", "verify", "--json", *chosen, OPENBLAS_CORETYPE=kernel)
    for record, found in zip(chosen, json.loads(printed)["records"], strict=True):
        [cell], [own] = json.loads((record / "results.json").read_bytes())["cells"], found["cells"]
        assert own["fits"]["blind"]["details"] == cell["fits"]["blind"]["details"]
        assert own["gate"]["objective"] == cell["gate"]["objective"]


def test_the_search_is_handed_only_its_rows_and_its_own_known_pairs(records, monkeypatch):
    handed = []
    monkeypatch.setattr(population, "repeat", lambda **given: handed.append(given) or repeat(**given))
    [cell] = accepted(records["curve"]).cells
    counts = [fit["rows"] for fit in cell["fits"].values() if fit["details"]]
    assert [own["known"] for own in counts] == [8, 3, 0]
    for given, own in zip(handed, counts, strict=True):
        arrays = [*given["rows"], *given["known"]]
        assert list(map(len, arrays)) == [own["x"], own["y"], own["known"], own["known"]]
        assert all(rows.base is None for rows in arrays)


def test_each_blind_fit_says_whether_it_is_proved(records):
    outcome = verify(records["baselines"])
    [found] = json.loads(json_text([outcome], False))["records"]
    rerun = "needs `capsule rerun`"
    assert found["blindness"] == {"blind": "proved", "paper": rerun, "identity": rerun}
    for name, words in found["blindness"].items():
        assert f"Fit {name}, blindness: {words}" in record_text(outcome, brief=True)
    assert set(accepted(records["curve"]).blindness.values()) == {True}  # With `pairs-only`.


def test_what_is_not_proved_fits_the_aligners(records, map_records):
    for record, repeated, certified in (
        (records["narrow"], True, False),
        (records["baselines"], True, True),
        (map_records["unequal-search"], False, True),
    ):
        claims = " ".join(accepted(record).not_proved)
        assert ("chosen by looking at results" in claims, "room to steer" in claims) == (repeated, certified)


@pytest.mark.parametrize(
    ("name", "edit", "reason"),
    [
        ("narrow", array(MAP, lambda w: -w), "witness: cell a__b, map["),
        ("narrow", array(MAP, lambda w: w + 1e-6), "witness: cell a__b, map["),
        ("narrow", lambda record: (record / MAP).unlink(), f"missing: {MAP}"),
        ("narrow", results(*DETAILS, "objectives", "population", to=lambda v: v + 1e-6), "objectives"),
        ("narrow", results(*DETAILS, "chosen", to="paper"), "details.chosen"),
        ("narrow", results(*DETAILS, "generations", 0, to=2), "details.generations"),
        ("narrow", results(*DETAILS, "generations", to=DROP), "missing: generations"),
        ("narrow", results("cells", 0, "gate", "objective", to=lambda v: v + 1e-6), "gate.objective"),
        ("narrow", results("cells", 0, "gate", "foscttm", to=lambda v: v + 1e-3), "gate.foscttm"),
        ("narrow", results("cells", 0, "gate", to=None), "gate"),
        ("narrow", manifest(*SETTINGS, "size", to=9), "details"),
        ("narrow", manifest(*SETTINGS, "generations", to=4), "details"),
        ("narrow", manifest(*SETTINGS, "size", to=0), "from 1 to 1,000"),
        ("narrow", manifest(*SETTINGS, "generations", to=1_001), "from 1 to 1,000"),
        ("narrow", manifest(*SETTINGS, to=DROP), "population exactly if"),
        ("narrow", manifest("map", "fits", "blind", "aligner", to="search"), "population exactly if"),
        ("longer-x", array("features/x/a.npy", lambda rows: rows[::-1].copy()), "details"),  # The same mean.
    ],
)
def test_a_forgery_is_rejected(name, edit, reason, forged):
    rejected(forged(name, edit), reason)


def test_a_fit_that_had_more_pairs_than_it_claims_is_rejected(forged):
    def borrow(record):
        folder = record / "witnesses/a__b"
        (folder / "blind-0.map.npy").write_bytes((folder / "map.npy").read_bytes())
        with edit_json(record / "results.json") as value:
            fits = value["cells"][0]["fits"]
            fits["blind-0"] = fits["blind"] | {"rows": fits["blind-0"]["rows"]}

    rejected(forged("curve", borrow), "fits.blind-0.details")


@pytest.mark.parametrize(
    ("lead", "state"), [(0.031, "deeper"), (0.029, "tied"), (-0.029, "tied"), (-0.031, "shallower")]
)
def test_the_gate_has_its_own_margin(lead, state, forged, monkeypatch):
    def move(record):
        with edit_json(record / "results.json") as value:
            [cell] = value["cells"]
            objective = cell["fits"]["blind"]["details"]["objectives"]["population"] + lead
            cell["gate"] |= {"objective": objective, "state": state}
        gate = population.gate
        monkeypatch.setattr(population, "gate", lambda *given: (gate(*given)[0], objective))

    record = forged("narrow", move)
    accepted(record)
    results("cells", 0, "gate", "state", to="deeper" if state == "tied" else "tied")(record)
    reseal(record)
    rejected(record, "gate.state")


def test_the_largest_settings_meet_the_deadline_in_bounded_memory():
    rows = list(np.random.default_rng(0).normal(size=(2, 600, 90)))
    started = time.monotonic()
    tracemalloc.start()
    with pytest.raises(CannotCheck, match="--hours"):
        repeat(rows, [side[:0] for side in rows], 0, 1_000, 1_000, Deadline(3 / 3600))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 300 << 20 and time.monotonic() - started < 20


def test_a_dot_past_float64_is_rounded_once():
    row = np.array([[2.0**27, 1, 1, 1, 1]])
    assert dot(row, row) == 2**54 + 4


@pytest.mark.filterwarnings("error")
def test_rows_that_are_all_alike_give_a_map_of_zeros():
    """The capsule refuses such rows, but a forged record may hold them."""
    rows = [np.ones((30, 4)), np.random.default_rng(0).normal(size=(20, 3))]
    assert not repeat(rows, [side[:2] for side in rows], 0, 4, 1, Deadline()).mapping.any()
