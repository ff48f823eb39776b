"""One record, from its path to an outcome."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from replay.analyses import Findings
from replay.errors import CannotCheck, Disagreement, ReplayError, listing
from replay.record import Record, check_record
from replay.shapes import agree
from replay.sources import SUMS, open_source
from replay.sums import SealedFiles

AGREES, DISAGREES, COULD_NOT_CHECK = 0, 1, 2


@dataclass
class Outcome:
    """What became known of a record, as far as the check went."""

    path: str
    digest: str | None = None
    study: str | None = None
    analysis: str | None = None
    findings: Findings | None = None
    error: ReplayError | None = None

    @property
    def exit_code(self) -> int:
        if self.error is None:
            return AGREES
        return DISAGREES if isinstance(self.error, Disagreement) else COULD_NOT_CHECK


def verify(location: Path, expect: str | None = None) -> Outcome:
    """Check the record in a folder or zip archive. This does not raise, whatever the record holds."""
    outcome = Outcome(str(location))
    try:
        _check(location, expect, outcome)
    except ReplayError as error:
        outcome.error = error
    except MemoryError:
        outcome.error = CannotCheck("limit", "the record", "this machine has too little memory to check it")
    except Exception as error:  # Python's own exit code, 1, would read as a disagreement.
        outcome.error = CannotCheck("fault in the replayer", type(error).__name__, str(error))
    return outcome


def _check(location: Path, expect: str | None, outcome: Outcome) -> None:
    with open_source(location) as source:
        sums = b"".join(source.chunks(SUMS))
        outcome.digest = sha256(sums).hexdigest()
        if expect is not None:
            agree(outcome.digest, expect, "digest", "--expect")
        record = Record(SealedFiles(source, sums))
        outcome.study, outcome.analysis = record.manifest["name"], record.manifest["analysis"]
        outcome.findings = check_record(record)
    if failed := [f"{cell.name} ({cell.error})" for cell in record.cells if cell.error is not None]:
        raise CannotCheck("failed cells", listing(failed), "the rest agrees, but the verdict is withheld")


def overall(outcomes: list[Outcome]) -> int:
    """A disagreement outranks what could not be checked."""
    codes = {outcome.exit_code for outcome in outcomes}
    return DISAGREES if DISAGREES in codes else max(codes)
