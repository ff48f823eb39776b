"""How a new record differs from the study's `reference` record."""

from pathlib import Path

import numpy as np

from capsule import bundled
from capsule.errors import InputError
from capsule.record.reading import Record
from capsule.storage import RECORDS
from capsule.study.analysis import analysis_named
from capsule.study.lock import PROTOCOL_LOCK
from capsule.study.manifest import ITEMS_LOCK


def find_reference(study: str) -> Path | None:
    roots = (Path(), bundled.ROOT)
    candidates = (root / RECORDS / study / "reference" for root in roots)
    return next((path for path in candidates if (path / "SHA256SUMS").is_file()), None)


def compare(record: Record, reference: Path) -> str:
    try:
        with (earlier := Record(reference)).expecting_form():
            return _compare(record, earlier)
    except InputError as error:
        return f"Not compared with the reference record. {error}"


def _compare(record: Record, reference: Record) -> str:
    ours, theirs = _inputs(record), _inputs(reference)
    if other := [name for name in ours if ours[name] != theirs[name]]:
        return f"Not compared with the reference record, which has another {' and '.join(other)}."
    differences = [
        np.abs(record.array(path).astype(np.float64) - reference.array(path)).max()
        for path in record.hashes
        if path.startswith("features/")
    ]
    cells = zip(record.results["cells"], reference.results["cells"], strict=True)
    finished = [pair for pair in cells if all(cell["status"] == "done" for cell in pair)]
    features = f"the largest feature difference is {max(differences):.2g}" if differences else "same inputs"
    analysis = analysis_named(record.manifest["analysis"])
    changes = analysis.changes(finished) if finished else "No cell was finished in both."
    return f"Against the reference record: {features}. {changes}"


def _inputs(record: Record) -> dict[str, object]:
    """What each lock fixes, whatever the record's format."""
    protocol = record.manifest, record.json(PROTOCOL_LOCK)["encoders"]
    return {PROTOCOL_LOCK: protocol, ITEMS_LOCK: record.hashes[ITEMS_LOCK]}
