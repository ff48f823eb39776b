"""The command line: `replay verify [RECORD ...]`, and its options."""

import argparse
import io
import os
import re
import sys
from pathlib import Path
from typing import NoReturn

from replay.deadline import HOURS
from replay.errors import COULD_NOT_CHECK, CannotCheck
from replay.keys import Keys
from replay.threads import choose_threads

ROOT = Path(__file__).resolve().parent.parent
INSTALLED = ROOT / "rosetta_capsule_data"  # Where a wheel puts the project's own files.
BUNDLED = (INSTALLED if INSTALLED.is_dir() else ROOT) / "features"


def main(arguments: list[str] | None = None) -> NoReturn:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A record's text need not fit this terminal.
    try:
        sys.exit(_run(options))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # Python flushes once more as it ends, which would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(COULD_NOT_CHECK)


def _run(options: argparse.Namespace) -> int:
    bundled = not options.records
    locations = options.records or [_shortened(path) for path in sorted(BUNDLED.glob("*/reference"))]
    choose_threads(locations)
    from replay.display import closing_text, json_text, record_text  # These import NumPy.
    from replay.verify import Outcome, overall, verify

    absent = CannotCheck("no record", "features/*/reference", "this copy of replay has no bundled records")
    keys = Keys(options.authority, options.signers)
    checks = (verify(location, options.expect, keys, options.hours) for location in locations)
    outcomes = []
    for outcome in checks if locations else [Outcome(str(BUNDLED), error=absent)]:
        outcomes.append(outcome)
        if not options.json:
            print(record_text(outcome, options.brief), flush=True)
    print((json_text if options.json else closing_text)(outcomes, bundled), flush=True)
    return overall(outcomes)


def _shortened(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _digest(text: str) -> str:
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise argparse.ArgumentTypeError("a digest is 64 hex digits")
    return digest


def _hours(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text):
        raise argparse.ArgumentTypeError("expected a number of hours, such as 100")
    return float(text)


def _content(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error.strerror}") from error


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="replay", description="Check records of Rosetta Capsule.")
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "verify",
        help="recompute every number in a record",
        description="Recompute every number in each record, and compare it with what the record reports.",
        epilog="Exit codes: 0, agrees; 1, disagrees; 2, could not check.",
    )
    add = command.add_argument
    add(
        "records",
        nargs="*",
        type=Path,
        metavar="RECORD",
        help="a record or deposit, as a folder or zip (default: the bundled records)",
    )
    add("--expect", type=_digest, metavar="DIGEST", help="the digest, or results digest, that it must have")
    add(
        "--authority",
        type=_content,
        metavar="FILE",
        help="PEM certificates of time-stamp authorities you trust; each record must have a stamp",
    )
    add(
        "--signers",
        type=_content,
        metavar="FILE",
        help="an allowed_signers file of collectors you trust; each record must have a signature",
    )
    add(
        "--hours",
        type=_hours,
        default=HOURS,
        help=f"give up on a record after this long (default: {HOURS:g})",
    )
    add("--json", action="store_true", help="print one JSON object")
    add("--brief", action="store_true", help="leave out the table, the grade and the verdict")
    return parser
