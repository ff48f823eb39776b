"""A record as one self-contained HTML page. The same record always gives the same bytes."""

from capsule.record.reading import Record
from capsule.report import html, outline


def page(record: Record) -> str:
    return html.render(outline.of(record))
