"""Assertions on the outcome of checking a record."""

from replay.verify import verify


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
