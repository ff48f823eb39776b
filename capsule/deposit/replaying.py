"""Running the replayer, in a process of its own: the capsule shares no code with it."""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from capsule import bundled
from capsule.errors import InputError, SetupError
from capsule.record.reading import Record

COULD_NOT_CHECK = 2
FAILED_CELLS = "failed cells"  # Replay says so last, and only once everything else has agreed.


def replay_record(record: Record, hours: float) -> None:
    _replay(record, record.location, bundled.PACKAGES, hours)


def replay_archive(record: Record, archive: Path, source: str, hours: float) -> None:
    """As a stranger will: the archive's own replayer, under `source`, on the archive's own bytes."""
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(archive) as opened:
        opened.extractall(
            scratch, [name for name in opened.namelist() if name.startswith(f"{source}/replay/")]
        )
        _replay(record, archive, Path(scratch, source), hours)


def _replay(record: Record, location: Path, source: Path, hours: float) -> None:
    search = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    # -P keeps the working folder, which may be somebody else's, off the import path.
    command = [sys.executable, "-B", "-P", "-m", "replay", "verify", "--json", f"--hours={hours:f}"]
    command.append(str(location.absolute()))
    ended = subprocess.run(command, env=os.environ | {"PYTHONPATH": search}, capture_output=True)
    if ended.returncode == 0:
        return
    try:
        error = json.loads(ended.stdout)["records"][0]["error"]
    except ValueError:
        raise SetupError(
            f"The replayer stopped with status {ended.returncode}, so nothing was deposited. "
            f"It may have run out of memory.\n{ended.stderr.decode(errors='replace')[-2000:]}"
        ) from None
    if ended.returncode == COULD_NOT_CHECK and error["check"] == FAILED_CELLS:
        return
    found = f"  {error['check']}: {error['where']}: {error['problem']}"
    if "--hours" in error["problem"]:  # Nothing is known to be wrong with the record.
        raise SetupError(
            f"{record.location} needs more than {hours:g} hours to replay, so nothing was deposited.\n"
            f"{found}\nRaise --hours (with make: HOURS=)."
        )
    raise InputError(
        f"{record.location} does not replay, so nothing was deposited.\n{found}\n"
        "`replay verify` can say more. Use a fresh copy of the record, or run the study again."
    )
