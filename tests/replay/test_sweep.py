"""Seeded samples of `python -m tests.replay.sweep` and `python -m tests.replay.fuzz`."""

import sys

import pytest

from replay.match import cell
from replay.verify import verify
from tests.replay.mapping import ROOT, run_python
from tests.replay.sweep import sweep
from tests.replay.sweep.excuses import EXCUSES
from tests.replay.sweep.specimens import KINDS, specimens_in

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("specimens") / "records"


@pytest.fixture(scope="module")
def specimens(folder):
    return specimens_in(folder)


@pytest.mark.parametrize("kind", KINDS)
def test_a_sample_of_forgeries(kind, specimens):
    tally = sweep(kind, specimens[kind], sample=50)
    assert tally.holes == []
    assert tally.caught > 30


def test_the_sweep_finds_a_check_that_was_removed(specimens, monkeypatch):
    monkeypatch.setattr(cell, "check_diagnostics", lambda reported, *_: (reported, False))
    holes = sweep("match, distances", specimens["match, distances"], sample=100).holes
    assert holes and all("diagnostics" in hole for hole in holes)


def test_the_docs_give_every_reason_for_accepting_a_forgery():
    page = (ROOT / "docs/what-replay-proves.md").read_text(encoding="utf-8")
    assert [reason for reason in EXCUSES if f"| {reason} |" not in page] == []


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_a_sample_of_damage(specimens, folder):
    rows = run_python("-m", "tests.replay.fuzz", "--cases", 100, "--records", folder).splitlines()[1:]
    assert [(row.split()[1], row.split()[-1]) for row in rows[:7]] == [("100", "0")] * 7
    assert [row.split()[-1] for row in rows[7:]] == ["disagrees"] * 4


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_record_has_a_deadline(kind, specimens, folder):
    assert "give --hours" in str(verify(folder / kind, hours=0).error)
