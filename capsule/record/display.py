"""Results on standard output, for a person."""

import textwrap
from collections.abc import Sequence

from capsule.record.reading import Record
from capsule.study.analysis import analysis_named
from capsule.terminal import printable

WIDTH = 100


def columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Plain text that is never wrapped or cut, with the first column to the left and the others right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in (header, ["-" * width for width in widths], *rows)
    )


def verdict(record: Record) -> str:
    """In plain words."""
    cells = record.results["cells"]
    if failed := [f"{cell['name']} ({cell['error']})" for cell in cells if cell["status"] != "done"]:
        return f"Withheld. These cells failed: {', '.join(failed)}."
    return analysis_named(record.manifest["analysis"]).verdict(record.manifest, record.results)


def wrapped(text: str) -> str:
    return "\n".join(textwrap.fill(line, WIDTH) for line in text.splitlines())


def rehearsal(record: Record) -> str:
    """Empty for a study's real data."""
    stand_in = record.manifest.get("stand_in")
    warning = f'This is a rehearsal on stand-ins, not the study\'s result: "{stand_in}"' if stand_in else ""
    return textwrap.fill(warning, WIDTH)


def describe(record: Record, notes: Sequence[str] = ()) -> str:
    manifest, finished = record.manifest, record.finished_cells
    label = "Verdict of the rehearsal, not of the study" if rehearsal(record) else "Verdict"
    table = columns(*analysis_named(manifest["analysis"]).table(finished)) if finished else ""
    paragraphs = [rehearsal(record), manifest["title"], table]
    paragraphs += map(wrapped, (f"{label}: {verdict(record)}", *notes))
    return printable("\n\n".join(filter(None, paragraphs)))
