"""Assertions on the outcome of checking a record."""

import json
import re

from replay.verify import verify
from tests.replay.forging import places, replaced, reseal, single_changes, write_sums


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
        name = [key for key in trail if isinstance(key, str)][-1]
        rejected(record, "critical_correlation" if name == "threshold" else name)  # Format 1's name for it.


def _kind(trail, alike):
    """The keys that lead to a place, with those that match `alike` taken for one."""
    return tuple("*" if re.fullmatch(alike, key) else key for key in trail if isinstance(key, str))


def every_kind_of_value_is_checked(record, alike=""):
    """One value of each kind in the results is changed alone, and one object of each kind gains a key."""
    honest = json.loads((record / "results.json").read_bytes())
    forgeries = {
        _kind(trail, alike): (forged, _kind(trail, "")[-1]) for trail, forged in single_changes(honest, 1e-6)
    }
    for trail, old in places(honest):
        if isinstance(old, dict):
            forgeries[*_kind(trail, alike), "z"] = replaced(honest, trail, old | {"z": 1}), "extra: z"
    for forged, reason in forgeries.values():
        (record / "results.json").write_text(json.dumps(forged))
        write_sums(record)
        rejected(record, reason)


def wrong_types_disagree(record, name, alike=""):
    """No value of a wrong type in this file passes, or is taken for a fault of the replayer."""
    path = record / f"{name}.json"
    honest = json.loads(path.read_bytes())
    kinds = {(_kind(trail, alike)[-2:], type(old)): trail for trail, old in places(honest)}
    for (_, kind), trail in kinds.items():
        path.write_text(json.dumps(replaced(honest, trail, True if kind in (list, dict) else [[]])))
        reseal(record)
        assert verify(record).exit_code == 1, trail
