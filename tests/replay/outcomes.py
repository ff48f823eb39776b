"""Assertions on the outcome of checking a record."""

import json

from replay.verify import verify
from tests.replay.forging import single_changes, write_sums


def accepted(record):
    outcome = verify(record)
    assert outcome.error is None
    return outcome.findings


def rejected(record, reason, code=1):
    """The check ends with this exit code, and its message holds the reason."""
    outcome = verify(record)
    assert outcome.exit_code == code, outcome.error
    assert reason in str(outcome.error)
    return outcome


def refused(record, reason):
    return rejected(record, reason, code=2)


def every_match_value_is_checked(record, stride=1):
    """Each value of a `match` record's results, changed alone, is rejected by the name of its key."""
    honest = json.loads((record / "results.json").read_bytes())
    changes = [change for change in single_changes(honest) if "diagnostics" not in change[0]]
    changes += [change for change in single_changes(honest, step=1e-5) if "diagnostics" in change[0]]
    for trail, forged in changes[::stride]:
        (record / "results.json").write_text(json.dumps(forged))
        write_sums(record)
        rejected(record, [key for key in trail if isinstance(key, str)][-1])
