"""An outline's tables as CSV and its plots as SVG."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from capsule.report.content import Panels, Sheet, showable
from capsule.report.outline import Outline
from capsule.storage import spreadsheet_text

READ_AS_A_DATE = re.compile(r"\d+[/-]\d+")


def files(outline: Outline) -> dict[str, bytes]:
    """By file name. A rehearsal's names say what it is, since these travel without the page."""
    rehearsal = outline.record.manifest.get("stand_in")
    with outline.record.expecting_form():
        found = {"cells.csv": _cells(outline)}
    for section in (*outline.evidence.results, *outline.evidence.details):
        for block in section.blocks:
            if isinstance(block, Panels):
                found |= {
                    f"{plot.name}.svg": _stamped(plot.svg) if rehearsal else plot.svg for plot in block.plots
                }
            if not isinstance(block, str) and (sheet := block if isinstance(block, Sheet) else block.sheet):
                found[f"{sheet.name}.csv"] = _sheet(sheet)
    prefix = "rehearsal-" if rehearsal else ""
    return {prefix + re.sub(r"[^\w.-]", "_", name): text.encode() for name, text in found.items()}


def _stamped(svg: str) -> str:
    stamp = '<text x="50%" y="55%" text-anchor="middle" font-size="28" opacity="0.25">REHEARSAL</text>'
    return f"{svg.rpartition('</svg>')[0]}{stamp}</svg>\n"


def _text(entry: str) -> str:
    return spreadsheet_text(showable(entry))


def _figure(entry: str) -> str:
    """It matched `FIGURE`, so it cannot be a formula that does harm."""
    if READ_AS_A_DATE.fullmatch(entry) or " " in entry:
        return f"'{entry}"
    return "" if entry == "-" else entry.replace(",", "")


def _sheet(sheet: Sheet) -> str:
    forms = [_figure if figures else _text for figures in sheet.figures]
    return _csv(
        sheet.header, ([form(entry) for form, entry in zip(forms, row, strict=True)] for row in sheet.rows)
    )


def _cells(outline: Outline) -> str:
    cells = outline.record.flat_cells()
    header = list(dict.fromkeys(key for cell in cells for key in cell))
    rows = ([_text(v) if isinstance(v := cell.get(key), str) else v for key in header] for cell in cells)
    return _csv(header, rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(_text, header))
    writer.writerows(rows)
    return text.getvalue()
