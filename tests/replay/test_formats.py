"""Which formats a record may have, and that its files agree on one."""

import json

import pytest

from tests.replay.edits import results, setting
from tests.replay.forging import edit_json, reseal
from tests.replay.outcomes import accepted, rejected
from tests.replay.writing import to_format_1

VERSIONED = ("manifest.json", "protocol.lock.json", "results.json")


def set_format(record, number, paths=VERSIONED):
    for path in paths:
        setting(path, "format", to=number)(record)
    reseal(record)


def rename_diagnostic(record):
    with edit_json(record / "results.json") as value:
        for cell in value["cells"]:
            cell["diagnostics"]["threshold"] = cell["diagnostics"].pop("critical_correlation")
    reseal(record)


@pytest.mark.parametrize("path", VERSIONED)
def test_the_files_agree_on_their_format(path, record):
    set_format(record, 1, [path])
    rejected(record, "format")


def test_the_items_lock_stays_at_format_1(record):
    set_format(record, 2, ["items.lock.json"])
    rejected(record, "items.lock.json, format: expected 1, found 2")


@pytest.mark.parametrize("number", [0, 2.0, True, "2"])
def test_a_format_that_never_was(number, record):
    set_format(record, number)
    rejected(record, "manifest.json, format")


def test_format_2_has_no_diagnostic_called_threshold(record):
    rename_diagnostic(record)
    rejected(record, "extra: threshold")


def test_format_1_is_checked_and_reported_under_its_own_names(record):
    set_format(record, 1)
    rejected(record, "critical_correlation")
    to_format_1(record)
    stored = json.loads((record / "results.json").read_bytes())["cells"][0]
    assert accepted(record).cells[0]["diagnostics"] == pytest.approx(stored["diagnostics"])
    results("cells", 0, "diagnostics", "threshold", to=0.5)(record)
    reseal(record)
    rejected(record, "found 0.5")
