"""The command that writes a report."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from capsule.cli.common import RecordArgument


def report(
    record: RecordArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="By default, beside the record.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save the tables as CSV and the plots as SVG.")
    ] = None,
) -> None:
    """Write a record as one HTML page to send on. It does not check the record; `replay verify` does."""
    from capsule.record.reading import Record
    from capsule.report import html, outline, saving
    from capsule.report.export import files
    from capsule.storage import write_atomically
    from capsule.terminal import printable

    opened = Record(record)
    out = saving.page_path(opened, out)
    if export:
        opened.keep_out(export, "--export")
    told = outline.of(opened)
    page = html.render(told)
    if export:
        saving.export(export, files(told))
        print(printable(f"Tables and plots: {shlex.quote(str(export))}"))
    write_atomically(out, page.encode())
    print(printable(f"Report: {shlex.quote(str(out))}"))


COMMANDS = (report,)
