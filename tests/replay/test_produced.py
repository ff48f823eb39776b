"""The capsule's own records pass, however degenerate, and no single value of them can be changed."""

import os
import subprocess
import sys

import pytest

from tests.replay.forging import copy_record, edit_json, reseal
from tests.replay.outcomes import accepted, every_match_value_is_checked, refused
from tests.replay.studies import ROOT, STUDIES, one_condition
from tests.replay.writing import summarise


@pytest.mark.parametrize("study", STUDIES)
def test_an_honest_record(study, produced):
    assert accepted(produced(study)).summary["failed"] == 0


@pytest.mark.parametrize(("kernel", "threads"), [("Prescott", "1"), ("Sandybridge", "2")])
def test_honest_records_pass_with_other_arithmetic(kernel, threads, produced):
    command = [sys.executable, "-W", "error", "-m", "replay", "verify", "--brief", *map(produced, STUDIES)]
    environment = os.environ | {"OPENBLAS_CORETYPE": kernel, "OPENBLAS_NUM_THREADS": threads}
    ended = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


@pytest.mark.parametrize("condition", ["deeper", "tied", "all", "eight"])
def test_any_one_value_of_the_results(condition, produced, tmp_path):
    record = one_condition(produced("ladder"), condition, tmp_path / "record")
    accepted(record)
    every_match_value_is_checked(record)


def test_any_one_value_of_unpaired_results(produced, tmp_path):
    every_match_value_is_checked(copy_record(produced("unpaired"), tmp_path / "record"), stride=3)


def test_a_searched_deeper_is_never_called_proved(produced):
    findings = accepted(produced("ladder"))
    gates = {row["cell"].removeprefix("a__b__"): row["gate"] for row in findings.rows}
    assert [gates[name] for name in ("deeper", "tied", "shallower", "eight")] == [
        *("deeper*", "tied", "shallower"),
        "deeper",
    ]
    assert any("no cheaper assignment" in claim for claim in findings.not_proved)
    assert (
        findings.coverage == "41,040 of 41,040 assignments recomputed; every swap tried in 6 searched cells"
    )


def test_only_a_truncation_between_equal_eigenvalues_is_a_free_choice(produced):
    findings = accepted(produced("cosine"))
    assert {cell["condition"] for cell in findings.cells if cell["free_basis"]} == {"rank-2"}
    assert sum("free basis" in row["gate"] for row in findings.rows) == 6
    assert any("equal eigenvalues" in claim for claim in findings.not_proved)
    assert not any("equal eigenvalues" in claim for claim in accepted(produced("ladder")).not_proved)


def test_a_failed_cell_among_conditions(produced, tmp_path):
    record = one_condition(produced("ladder"), "six", tmp_path / "record")
    (record / "witnesses/a__b__six/costs.npy").unlink()
    with edit_json(record / "results.json") as results:
        failed = {"name": "a__b__six", "x": "a", "y": "b", "seed": 0, "status": "failed", "error": "no room"}
        results |= {"cells": [failed], "summary": summarise([failed], paired=True)}
    reseal(record)
    findings = refused(record, "a__b__six (no room)").findings
    assert (findings.coverage, findings.rows[0]["gate"]) == ("0 of 720 assignments recomputed", "failed")


def test_a_figure_in_the_table_is_the_records_own():
    findings = accepted(ROOT / "features/synthetic-ladders/reference")
    for row, cell in zip(findings.rows, findings.cells, strict=True):
        assert all(row[key] == cell[key] for key in row.keys() - {"cell", "gate", "grade"})
        assert ("missed" in row["gate"]) == cell["search_missed"]


def test_small_searched_cells_are_proved_however_degenerate(produced):
    findings = accepted(produced("small"))
    assert findings.coverage == "241,920 of 241,920 assignments recomputed"
    assert all(cell["proved"] and not cell["exhaustive"] for cell in findings.cells)
    assert not any("no cheaper assignment" in claim for claim in findings.not_proved)
