"""Outcomes as text or JSON. Whatever came from a record is made harmless to a terminal here."""

import json
import textwrap
from dataclasses import asdict
from typing import Any

from replay.chronology import Chronology
from replay.errors import AGREES, DISAGREES, listing
from replay.grades import GRADE_WORDS, HARMLESS
from replay.verify import Outcome, overall

WIDTH = 99
LONGEST_MESSAGE = 5_000
MOST_ROWS, MOST_DEPARTURES = 100, 20
REHEARSAL = "REHEARSAL: this record is a rehearsal, and not the study's result. In place of the real data:"
STATUSES = ("agrees", "disagrees", "could not check")  # By exit code.
BLINDNESS = {True: "proved", False: "needs `capsule rerun`"}
REPEATED = " (repeated from its rows and any known pairs alone)"
NOT_PROVED = (
    "that the features came from the named encoders or files, or belong to the named items:"
    " `capsule rerun --inputs` extracts them again",
    "when the items were captured, or what the encoders were trained on",
    "anything in environment.json",
    "that the record was not rewritten consistently: --expect DIGEST catches that, and"
    " `capsule rerun --seed` tests its verdict with a seed of your own",
)
NOT_PROVED_BY_RESULTS_DIGEST = (
    "that environment.json and chronology/ are the expected ones, or that no chronology was removed:"
    " --expect matched the results digest, which leaves them out",
)
NOT_PROVED_OF_CHRONOLOGY = (
    "that there was no other registration or run, or that the registered models and code were the ones run",
    "that a collector's word is true, or that no key was stolen or revoked",
)
NOT_PROVED_OF_DEPOSIT = (
    "that a deposit's report follows from its record, or that its source made the record or is honest",
    "that a deposit was not rewritten around its record: only --expect with its own digest catches that",
)
OWN_RECORD = """\
To check a record of your own, a folder or a zip, use one of:
  make replay RECORD=path
  python -m replay verify path
  docker run --rm --network none -v /path/to/record:/record:ro replay verify /record"""


def harmless(text: str) -> str:
    """Escape control characters, line breaks and direction marks, and cut off what would flood the screen."""
    if len(text) > LONGEST_MESSAGE:
        text = text[:LONGEST_MESSAGE] + "..."
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def record_text(outcome: Outcome, brief: bool) -> str:
    path = harmless(outcome.path)
    lines = [] if outcome.stand_in is None else [REHEARSAL, *_paragraph("  ", outcome.stand_in)]
    lines.append(
        f"Record {path}" if outcome.study is None else f"Record {harmless(outcome.study[:100])} ({path})"
    )
    if outcome.digest:
        lines += [f"Digest {outcome.digest}", f"Results digest {outcome.results_digest}"]
    if outcome.deposit_digest:
        lines.append(f"In a deposit, whose bag agrees. Its digest:\n       {outcome.deposit_digest}")
    if outcome.follows:
        lines.append(f"Follows the record {outcome.follows} (unchecked)")
    if findings := outcome.findings:
        if not brief:
            lines += ["", *table_lines(findings.rows, findings.fold), ""]
        agreement = "; the record agrees." if outcome.error is None else "."
        lines.append(harmless(findings.coverage) + agreement)
        lines += blindness_lines(findings.blindness or {})
        if not brief:
            if grade := findings.summary.get("grade"):
                lines.append(f"Grade: {grade}.")
            lines.append(f"Verdict: {findings.summary['verdict']}.")
    if outcome.chronology:
        lines += chronology_lines(outcome.chronology)
    if outcome.error:
        lines.append(f"{STATUSES[outcome.exit_code].upper()}. {harmless(str(outcome.error))}")
    return "\n".join(lines) + "\n"


def _paragraph(label: str, text: str) -> list[str]:
    """Further lines start past the label, so a record's text cannot pass for one."""
    indent = " " * len(label)
    return textwrap.wrap(harmless(text), WIDTH, initial_indent=label, subsequent_indent=indent)


def blindness_lines(fits: dict[str, bool]) -> list[str]:
    return [
        f"Fit {harmless(name)}, blindness: {BLINDNESS[is_proved]}{REPEATED if is_proved else ''}."
        for name, is_proved in fits.items()
    ]


def chronology_lines(chronology: Chronology) -> list[str]:
    heading = f"Standing: {chronology.words}" + (f" ({chronology.worth})." if chronology.worth else ".")
    if not chronology.statements:
        return [heading]
    rows = [(statement.worth, statement.text) for statement in chronology.statements]
    rows += [(own.worth, f"{view}: {GRADE_WORDS[own.grade]}.") for view, own in chronology.grades.items()]
    for departure in chronology.departures[:MOST_DEPARTURES]:
        kind = "harmless" if tuple(departure["path"]) in HARMLESS else "material"
        rows.append(("departure", f"{' > '.join(departure['path'])}: {departure['change']} ({kind})."))
    if len(chronology.departures) > MOST_DEPARTURES:
        rows.append((None, f"--json has all {len(chronology.departures):,} departures."))
    return [heading, *(line for worth, text in rows for line in _paragraph(f"  {worth or '-':<11}", text))]


def table_lines(rows: list[dict[str, Any]], fold: str | None = None) -> list[str]:
    """A column for each key that has a value in some row. If too wide, it goes on below from `fold`."""
    keys = [key for key in (rows[0] if rows else ()) if any(row[key] is not None for row in rows)]
    if not keys:
        return []
    shown = rows[:MOST_ROWS]
    lines = _block_lines(shown, keys)
    if fold in keys and max(map(len, lines)) > WIDTH:
        at = keys.index(fold)
        lines = [*_block_lines(shown, keys[:at]), "", *_block_lines(shown, [keys[0], *keys[at:]])]
    if len(rows) > MOST_ROWS:
        lines.append(f"  {len(rows) - MOST_ROWS:,} more rows: --json has every cell.")
    return lines


def _block_lines(rows: list[dict[str, Any]], keys: list[str]) -> list[str]:
    """A long first entry gets a line to itself."""
    table = [list(map(_entry, keys)), *([_entry(row[key]) for key in keys] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    room = max(WIDTH - 2 - sum(width + 2 for width in widths[1:]), WIDTH // 4)
    widths[0] = max((len(row[0]) for row in table if len(row[0]) <= room), default=0)
    pads = [str.ljust if all(isinstance(row[key], str | None) for row in rows) else str.rjust for key in keys]
    lines = []
    for row in table:
        if len(row[0]) > widths[0]:
            lines.append(f"  {row[0]}")
            row[0] = ""
        padded = (pad(entry, width) for pad, entry, width in zip(pads, row, widths, strict=True))
        lines.append("  ".join(["", *padded]).rstrip())
    return lines


def _entry(value: object) -> str:
    if isinstance(value, float):
        return f"{value:#.4g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else harmless(str(value))


def not_proved(outcome: Outcome) -> list[str]:
    claims = [*NOT_PROVED, *(outcome.findings.not_proved if outcome.findings else ())]
    claims += NOT_PROVED_BY_RESULTS_DIGEST if outcome.only_results_expected else ()
    claims += NOT_PROVED_OF_CHRONOLOGY if outcome.chronology and outcome.chronology.statements else ()
    return [*claims, *(NOT_PROVED_OF_DEPOSIT if outcome.deposit_digest else ())]


def _not_proved_of_any(outcomes: list[Outcome]) -> list[str]:
    return list(dict.fromkeys(claim for outcome in outcomes for claim in not_proved(outcome)))


def closing_text(outcomes: list[Outcome], bundled: bool) -> str:
    paragraphs = []
    if checked := [outcome for outcome in outcomes if outcome.findings]:
        lines = ["Replay did not prove:"]
        for claim in _not_proved_of_any(checked):
            studies = [str(outcome.study) for outcome in checked if claim in not_proved(outcome)]
            which = f" ({listing(set(studies))})" if len(studies) < len(checked) else ""
            lines += _paragraph("  - ", claim + which)
        paragraphs.append("\n".join(lines))
    if bundled:
        found = any(outcome.digest for outcome in outcomes)
        paragraphs.append(("Checked the bundled records. " if found else "") + OWN_RECORD)
    codes = [outcome.exit_code for outcome in outcomes]
    agreeing, disagreeing = codes.count(AGREES), codes.count(DISAGREES)
    tally = f"Records that agree: {agreeing} of {len(codes)}."
    if disagreeing:
        tally += f" Disagree: {disagreeing}."
    if unchecked := len(codes) - agreeing - disagreeing:
        tally += f" Could not be checked: {unchecked}."
    if rehearsals := sum(outcome.stand_in is not None for outcome in outcomes):
        tally += f" Rehearsals: {rehearsals}."
    return "\n\n".join([*paragraphs, tally])


def json_text(outcomes: list[Outcome], bundled: bool) -> str:
    code = overall(outcomes)
    report = {
        "rehearsal": any(outcome.stand_in is not None for outcome in outcomes),
        "status": STATUSES[code],
        "exit_code": code,
        "bundled": bundled,
        "records": [_record_json(outcome) for outcome in outcomes],
        "not_proved": _not_proved_of_any(outcomes),
    }
    return json.dumps(report, indent=2)  # Escapes everything but printable ASCII.


def _record_json(outcome: Outcome) -> dict[str, Any]:
    findings, error = outcome.findings, outcome.error
    blindness = findings.blindness if findings else None
    return {
        "rehearsal": None if outcome.stand_in is None else f"{REHEARSAL} {outcome.stand_in}",
        "path": outcome.path,
        "study": outcome.study,
        "analysis": outcome.analysis,
        "digest": outcome.digest,
        "results_digest": outcome.results_digest,
        "deposit_digest": outcome.deposit_digest,
        "follows": outcome.follows,
        "status": STATUSES[outcome.exit_code],
        "error": error and {"check": error.check, "where": error.where, "problem": error.problem},
        "coverage": findings and findings.coverage,
        "blindness": blindness and {name: BLINDNESS[is_proved] for name, is_proved in blindness.items()},
        "verdict": findings and findings.summary["verdict"],
        "chronology": outcome.chronology and asdict(outcome.chronology),
        "summary": findings and findings.summary,
        "cells": findings and findings.cells,
    }
