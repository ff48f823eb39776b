"""A record's whole account, before it becomes a page or files."""

from importlib import import_module
from typing import NamedTuple

from capsule import analyses
from capsule.chronology.account import account as chronology_of
from capsule.errors import InputError
from capsule.record.reading import Record
from capsule.report import chronology, study
from capsule.report.cells import finished
from capsule.report.content import Evidence, Finding, Section, Sheet
from capsule.study.manifest import ANALYSES


class Account(NamedTuple):
    record: Record
    finding: Finding
    evidence: Evidence
    standing: str


def of(record: Record) -> Account:
    with record.expecting_form():
        if (kind := record.manifest["analysis"]) not in ANALYSES:
            raise InputError(
                f"This capsule has no report for the analysis {kind!r}. Use the one that wrote it."
            )
        # Each analysis has a module of its name here, with `finding` and `evidence`.
        name = analyses.of_recorded(record.manifest).__name__.rpartition(".")[2]  # type: ignore[attr-defined]
        module = import_module(
            f"{__package__}.{name}" if kind == "map" else f"capsule.analyses.{name}.report"
        )
        cells, done = record.results["cells"], finished(record)
        evidence = module.evidence(record, done) if done else Evidence([], [])
        if len(done) == len(cells):
            finding = module.finding(record)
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
        told = chronology_of(record)
        evidence.details.insert(0, chronology.section(told))
        evidence.details.append(study.section(record))
        return Account(record, finding, evidence, told.headline)


def _withheld(failures: str) -> Finding:
    return Finding(
        "The verdict is withheld.",
        [f"{failures} A verdict on the others alone would be a verdict on a selection."],
        ["Nothing yet. Put right what failed, and run the study again."],
        ["Anything from the finished cells alone. They are an account of the work, and not a result."],
    )
