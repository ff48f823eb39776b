"""How a new record differs from the study's `reference` record."""

from pathlib import Path

from capsule import bundled
from capsule.errors import InputError, listed
from capsule.record.comparison import RecordComparison
from capsule.record.reading import Record
from capsule.storage import RECORDS


def find_reference(study: str) -> Path | None:
    roots = (Path(), bundled.ROOT)
    candidates = (root / RECORDS / study / "reference" for root in roots)
    return next((path for path in candidates if (path / "SHA256SUMS").is_file()), None)


def against_reference(record: Record, reference: Path) -> str:
    try:
        found = RecordComparison(Record(reference), record)
        if found.settings or not found.same_inputs:
            other = "settings" if found.settings else "inputs"
            return f"Not compared with the reference record, which has other {other}."
        gaps = [
            gap.largest_difference for gap in found.features.values() if gap.largest_difference is not None
        ]
        changes = found.changes()
    except InputError as error:
        return f"Not compared with the reference record. {error}"
    features = f"the largest feature difference is {max(gaps):.2g}" if gaps else "same inputs"
    changed = f"Changed: {listed(changes, 12)}." if changes else "No figure or verdict changed."
    return f"Against the reference record: {features}. {changed}"
