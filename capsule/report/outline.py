"""All that a report says, before it becomes a page or files."""

from typing import NamedTuple

from capsule import registry
from capsule.chronology.account import account
from capsule.record.reading import Record
from capsule.report import chronology, study
from capsule.report.content import Evidence, Finding, Section, Sheet


class Outline(NamedTuple):
    record: Record
    finding: Finding
    evidence: Evidence
    standing: str


def of(record: Record) -> Outline:
    with record.expecting_form():
        room = registry.module(record.manifest["analysis"], "report")
        cells, done = record.results["cells"], record.finished_cells
        evidence = room.evidence(record, done) if done else Evidence([], [])
        if len(done) == len(cells):
            finding = room.finding(record)
        else:
            finding = _withheld(study.failures(cells))
            rows = [[cell["name"], cell["error"]] for cell in cells if cell["status"] != "done"]
            evidence.results.insert(
                0, Section("The cells that failed", [Sheet("failures", ["cell", "error"], rows)])
            )
        if record.manifest.get("stand_in"):
            finding.cannot.insert(
                0, "Anything about the study's real data. This is a rehearsal on a stand-in."
            )
        told = account(record)
        evidence.details.insert(0, chronology.section(told))
        evidence.details.append(study.section(record))
        return Outline(record, finding, evidence, told.headline)


def _withheld(failures: str) -> Finding:
    return Finding(
        "The verdict is withheld.",
        [f"{failures} A verdict on the others alone would be a verdict on a selection."],
        ["Nothing yet. Put right what failed, and run the study again."],
        ["Anything from the finished cells alone. They are an account of the work, and not a result."],
    )
