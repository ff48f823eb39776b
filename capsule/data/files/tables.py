"""Tables of labels and items, as spreadsheets save them. Every cell stays text."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from capsule.data.files.source import (
    WORKBOOKS,
    QuotingError,
    Row,
    clean,
    declared_separator,
    reading,
    split_rows,
    unpack,
)
from capsule.errors import InputError, listed
from capsule.terminal import say

__all__ = ["Row", "Table", "read_records", "read_table"]

WHOLE_LINES = "\x1f"  # A separator that no text holds.
HEADER_WITHIN_ROWS = 50
SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Table:
    header: list[str] | None
    rows: list[Row]


def read_table(data: bytes, name: str, known: Collection[str] = ()) -> Table:
    """Read CSV, TSV, text or a workbook. `known` holds the lower-case names that mark a header."""
    data, suffix = unpack(data, name)
    if suffix in WORKBOOKS:
        rows = _sheet_rows(data, name, known)
    elif data.startswith(b"PK\x03\x04"):
        raise InputError(f"{name} is a workbook or an archive, not text. Save it as .xlsx or CSV UTF-8.")
    else:
        rows = _text_rows(data, name, declared_separator(data) or _separator(data, name, suffix, known))

    header_at = _find_header(rows, known)
    start = _title_length(rows) if header_at is None else header_at
    if start == 1 and rows[1].line == rows[0].line + 1 and max(map(_filled, rows)) == 1:
        raise InputError(
            f"{name}, line {rows[1].line}: {max(rows[1].cells)!r} could be a header under a title, or an "
            "item. Put the header on the first line."
        )
    if start:
        say(f"{name}: skipped the title above line {rows[start].line}.")
    rows = _rectangle(rows[start:], name, has_header=header_at is not None)

    header = None if header_at is None else [cell.casefold() for cell in rows.pop(0).cells]
    for column, count in Counter(header).items():
        if count > 1 and column in known:
            raise InputError(f"{name} has {count} columns named {column!r}. Rename or delete all but one.")
    if not rows:
        raise InputError(f"{name} has {'a header but ' if header else ''}no rows. Add a row for each item.")
    return Table(header, rows)


def read_records(
    data: bytes,
    name: str,
    required: Collection[str],
    optional: Collection[str] = (),
    may_be_empty: Collection[str] = (),
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells by their column's title in lower case."""
    table = read_table(data, name, {*required, *optional})
    header = table.header or []
    if missing := [column for column in required if column not in header]:
        found = f"Its columns are {listed(header, 20)}" if header else "It has no header"
        raise InputError(f"{name} needs a column titled {', '.join(missing)}. {found}.")
    records = [(row.line, dict(zip(header, row.cells, strict=True))) for row in table.rows]
    for line, cells in records:
        if empty := [column for column in required if not cells[column] and column not in may_be_empty]:
            raise InputError(f"{name}, line {line}: {empty[0]} is empty. Fill it in, or remove the row.")
    return records


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _known_names(row: Row, known: Collection[str]) -> int:
    return len({clean(cell).casefold() for cell in row.cells if cell}.intersection(known))


def _find_header(rows: list[Row], known: Collection[str]) -> int | None:
    """The first row with a known name, unless that word is more likely a title ("Photos") or a label."""
    head = rows[:HEADER_WITHIN_ROWS]
    counts = [_known_names(row, known) for row in head]
    for index, row in enumerate(head):
        if counts[index] > 1:
            return index
        if not counts[index]:
            continue
        if _filled(row) == 1 and any(
            count and _filled(later) > 1 for count, later in zip(counts, head, strict=True)
        ):
            continue
        narrower_above = all(_filled(above) < max(_filled(row), 2) for above in head[:index])
        after_gap = index > 0 and row.line > head[index - 1].line + 1
        if index == 0 or (after_gap and index < 5) or (narrower_above and (_filled(row) > 1 or index == 1)):
            return index
    return None


def _title_length(rows: list[Row]) -> int:
    """Without a header, a lone cell may be an item that lacks its label: a title needs a gap or a #."""
    lone = next((index for index, row in enumerate(rows) if _filled(row) > 1), 0)
    if lone == 0 or any(_filled(row) == 1 for row in rows[lone:]):
        return 0
    set_apart = rows[lone].line > rows[lone - 1].line + 1
    return lone if set_apart or all(row.cells[0].startswith("#") for row in rows[:lone]) else 0


def _separator(data: bytes, name: str, suffix: str, known: Collection[str]) -> str:
    """The separator that reveals a header or, failing that, gives most rows the same width."""

    def evidence(separator: str) -> tuple[int, float]:
        rows = []
        with suppress(QuotingError):
            rows = list(islice(split_rows(data, name, separator, quotes=separator != "\t"), SAMPLE_ROWS))
            if not rows:
                return len(known), 1.0  # The file holds nothing but this separator.
        rows = [Row(row.line, [cell.strip('"') for cell in row.cells]) for row in rows]
        header_at = _find_header(rows, known)
        if header_at is not None:
            header = rows[header_at]
            if len(header.cells) > 1 or separator == WHOLE_LINES:
                return _known_names(header, known), _filled(header) + 0.1 * (len(header.cells) > 1)
        rows = rows[_title_length(rows) :]
        widths = [len(row.cells) for row in rows]
        if separator == WHOLE_LINES:
            return 0, 0.0
        # In a .txt file of sentences, commas are punctuation unless every line has equally many.
        if separator != "\t" and suffix != ".csv" and len(set(widths)) > 1:
            return 0, -1.0
        split = sum(width > 1 for width in widths) / max(len(widths), 1)
        return 0, split if split >= 0.5 else -1.0

    return max(["\t", ";", ",", WHOLE_LINES], key=evidence)


def _text_rows(data: bytes, name: str, separator: str) -> list[Row]:
    """Spreadsheets quote cells; scripts that write tabs or plain lines leave quotation marks as they are."""
    may_be_literal = separator in ("\t", WHOLE_LINES)
    try:
        rows = list(split_rows(data, name, separator, strict=True))
        swallowed_a_row = any("\n" in cell and "\t" in cell for row in rows for cell in row.cells)
        if not (may_be_literal and swallowed_a_row):
            return rows
    except QuotingError:
        if not may_be_literal:
            # A space after a closing mark is harmless. A mark that runs on into later lines is not.
            rows = list(split_rows(data, name, separator))
            if any("\n" in cell for row in rows for cell in row.cells):
                raise
            return rows
    return list(split_rows(data, name, separator, quotes=False))


def _sheet_rows(data: bytes, name: str, known: Collection[str]) -> list[Row]:
    """The first visible sheet that has a header, or else the first that holds anything."""
    import fastexcel

    sheets = {}
    with reading(name, "a workbook"):
        workbook = fastexcel.read_excel(data)
        for title in workbook.sheet_names:
            sheet = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            numbered = enumerate(sheet.to_polars().rows(), start=1)
            rows = [Row(line, [(cell or "").strip() for cell in cells]) for line, cells in numbered]
            if sheet.visible == "visible" and (rows := [row for row in rows if any(row.cells)]):
                sheets[title] = rows
    if not sheets:
        raise InputError(f"{name} is empty. Put the table on a visible sheet.")
    title = max(sheets, key=lambda title: _find_header(sheets[title], known) is not None)
    if len(sheets) > 1:
        say(f"{name}: read the sheet {title!r}, of {len(sheets)} sheets.")
    return sheets[title]


def _rectangle(rows: list[Row], name: str, has_header: bool) -> list[Row]:
    """Pad short rows and drop empty columns. A row that is too long has lost the end of a cell."""
    if not rows:
        return []
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width = len(rows[0].cells) if has_header else max(widths, key=widths.__getitem__, default=1)
    for row in rows:
        if extra := next(filter(None, row.cells[width:]), None):
            raise InputError(
                f"{name}, line {row.line}: {extra!r} lies beyond the table's {width} columns. "
                "Put quotation marks around a cell that holds the separator, or name the extra column."
            )
    padded = [row.cells + [""] * (width - len(row.cells)) for row in rows]
    used = [column for column in range(width) if any(cells[column] for cells in padded)]
    return [
        Row(row.line, [clean(cells[column]) for column in used])
        for row, cells in zip(rows, padded, strict=True)
    ]
