"""`capsule.rerun` and `capsule.compare`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from capsule import device as devices
from capsule.api.rerun_result import Rerun
from capsule.api.result import Location, Result
from capsule.api.running import run_opened
from capsule.data.arguments import integer
from capsule.errors import CapsuleError, InputError
from capsule.record import display
from capsule.record.comparison import RecordComparison, claims_of
from capsule.record.reading import Record
from capsule.record.seal import claim
from capsule.record.study import RecordedStudy
from capsule.storage import expanded


def rerun(
    record: Location | Result,
    *,
    seed: int | None = None,
    inputs: Location | Sequence[Location] = (),
    out: Location | None = None,
    device: devices.Request = "cpu",
) -> Rerun:
    """Solve a record's study again with this capsule, and say whether its verdict is confirmed.

    Parameters
    ----------
    record : path or Result
        A record or a deposit, of any release. No code in it is run.
    seed : int, optional
        Replace the record's seeds by as many from this one on.
    inputs : path or sequence of paths, optional
        Folders that hold the files which the record pins. The items and the features are then made from
        those again, and must agree with the stored ones. Without them, the stored features are used.
    out : path, optional
        The new record's folder. Without it, that record is removed along with the result.
    device : {"cpu", "cuda", "auto"}, default="cpu"

    Returns
    -------
    Rerun

    Raises
    ------
    CapsuleError
        If it could not run: the record is damaged or withheld, a pinned file is missing, or a cell fails.
    """
    original, folders = _opened(record), _folders(inputs)
    devices.check(device)
    seed = None if seed is None else integer(seed, "seed", 0)
    if out is not None:
        original.keep_out(out := expanded(Path(out)), "--out")
        claim(out)
    with original.expecting_form():
        if claims_of(original).get("verdict") == "withheld":
            raise InputError(f"{original.location} has no verdict to confirm. {display.verdict(original)}")
        recorded = RecordedStudy(original, seed)
        result = run_opened(recorded.rebuilt(folders) if folders else recorded.stored(), out, device)
        if result.record.withheld:
            raise CapsuleError(f"The rerun has no verdict. {display.verdict(result.record)}")
        return Rerun(original, result, from_inputs=bool(folders), misnamed=recorded.misnamed_encoders())


def compare(a: Location | Result, b: Location | Result) -> RecordComparison:
    """Put two records side by side: their settings, features, figures and verdicts.

    Parameters
    ----------
    a, b : path or Result
        Records or deposits, of any release, study or analysis.

    Returns
    -------
    RecordComparison
    """
    return RecordComparison(_opened(a), _opened(b))


def _opened(record: Location | Result) -> Record:
    return record.record if isinstance(record, Result) else Record(expanded(Path(record)))


def _folders(inputs: Location | Sequence[Location]) -> list[Path]:
    folders = [expanded(Path(one)) for one in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. --inputs names one that holds the pinned files.")
    return folders
