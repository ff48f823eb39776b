"""One record, from its path to an outcome."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from replay.analyses import Findings
from replay.bag import check_bag
from replay.chronology import Chronology, check_chronology, require_evidence
from replay.deadline import HOURS, Deadline
from replay.errors import AGREES, COULD_NOT_CHECK, DISAGREES, CannotCheck, Disagreement, ReplayError, listing
from replay.keys import Keys
from replay.record import Record
from replay.sources import SUMS, open_source
from replay.sums import SealedFiles, parse_sums, results_digest


@dataclass
class Outcome:
    """What became known of a record, as far as the check went."""

    path: str
    digest: str | None = None
    results_digest: str | None = None
    deposit_digest: str | None = None  # Only once the whole bag is found to match it.
    only_results_expected: bool = False  # Whether --expect was met by the results digest, and by no other.
    study: str | None = None
    analysis: str | None = None
    stand_in: str | None = None
    follows: str | None = None
    findings: Findings | None = None
    chronology: Chronology | None = None
    error: ReplayError | None = None

    @property
    def exit_code(self) -> int:
        if self.error is None:
            return AGREES
        return DISAGREES if isinstance(self.error, Disagreement) else COULD_NOT_CHECK


def verify(
    location: Path, expect: str | None = None, keys: Keys | None = None, hours: float = HOURS
) -> Outcome:
    """Check a record or deposit, in a folder or zip archive. This does not raise, whatever it holds."""
    outcome = Outcome(str(location))
    try:
        _check(location, expect, keys or Keys(), Deadline(hours), outcome)
    except ReplayError as error:
        outcome.error = error
    except MemoryError:
        outcome.error = CannotCheck("limit", "the record", "this machine has too little memory to check it")
    except Exception as error:  # Python's own exit code, 1, would read as a disagreement.
        outcome.error = CannotCheck("fault in the replayer", type(error).__name__, str(error))
    return outcome


def _check(location: Path, expect: str | None, keys: Keys, deadline: Deadline, outcome: Outcome) -> None:
    with open_source(location) as source:
        sums = source.read(SUMS)
        outcome.digest, outcome.results_digest = sha256(sums).hexdigest(), results_digest(sums)
        if not source.bag:
            _check_expected(expect, outcome)
        files = SealedFiles(source, parse_sums(sums))
        record = Record(files, deadline)
        outcome.study, outcome.analysis = record.manifest["name"], record.manifest["analysis"]
        outcome.stand_in, outcome.follows = record.manifest.get("stand_in"), record.manifest.get("follows")
        if source.bag:
            hashes = files.hashes | {SUMS: outcome.digest}
            outcome.deposit_digest = check_bag(source.bag, hashes, rehearsal=outcome.stand_in is not None)
            _check_expected(expect, outcome)
        chronology = check_chronology(record, keys)
        findings = record.analysis.check(record)
        record.check_nothing_is_left()
        outcome.findings, outcome.chronology = findings, chronology
    require_evidence(record, keys)  # So late, because a disagreement outranks it.
    if failed := [f"{cell.name} ({cell.error})" for cell in record.cells if cell.error is not None]:
        raise CannotCheck("failed cells", listing(failed), "the rest agrees, but the verdict is withheld")


def _check_expected(expect: str | None, outcome: Outcome) -> None:
    if expect in (None, outcome.digest, outcome.deposit_digest):
        return
    if expect != outcome.results_digest:
        found = f"'{outcome.digest}', with the results digest '{outcome.results_digest}'"
        found += f", in the deposit '{outcome.deposit_digest}'" if outcome.deposit_digest else ""
        raise Disagreement("digest", "--expect", f"expected '{expect}', found {found}")
    outcome.only_results_expected = True


def overall(outcomes: list[Outcome]) -> int:
    """A disagreement outranks what could not be checked."""
    codes = {outcome.exit_code for outcome in outcomes}
    return DISAGREES if DISAGREES in codes else max(codes)
