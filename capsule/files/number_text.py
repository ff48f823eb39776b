"""Matrices written as text. The first rows settle the layout; every later row must then fit it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from capsule.errors import InputError
from capsule.files.columns import CONVINCING_RUN, Columns, is_counter, is_label_name
from capsule.files.source import QuotingError, Row, clean, declared_separator, split_rows, text_lines

SAMPLE_ROWS = 40
POLARS_FROM_BYTES = 4_000_000  # Below this, importing polars takes longer than parsing without it.

NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.I)
WHOLE = re.compile(r"[+-]?\d+")
MISSING = re.compile(r"|[+-]?(nan|inf|infinity)|na|n/a|<na>|null|none|#[a-z/0]+[!?]|#n/a|[-?.]", re.I)
DIGITS_OF_AN_ID = re.compile(r"0\d+|\d{16,}")  # A float would lose the zeros, or the last digits.
WRITTEN_AS_FLOAT = re.compile(r"\d+\.\d+(e\+\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal_comma: bool
    first_line: int  # of the numbers
    header: list[str] | None
    label_columns: list[int]
    number_columns: list[int]

    @property
    def width(self) -> int:
        return len(self.label_columns) + len(self.number_columns)


def read_number_text(data: bytes, name: str, square: bool) -> Columns:
    """`square` says that the numbers form a square, which tells numeric labels from values."""
    layout = _find_layout(data, name, square)
    parsed = _parse_with_polars(data, name, layout) if len(data) >= POLARS_FROM_BYTES else None
    numbers, texts, lines = parsed or _parse_by_row(data, name, layout)
    header = [clean(title) for title in layout.header or [""] * layout.width]
    labels = [(header[at], cells) for at, cells in zip(layout.label_columns, texts, strict=True)]
    return Columns(
        numbers,
        names=layout.header and [header[at] for at in layout.number_columns],
        labels=[(title, _tidy_labels(cells)) for title, cells in labels if title or any(cells)],
        lines=lines,
        is_table=True,
    )


def _tidy_labels(cells: list[str]) -> list[str]:
    """Numeric ids that went through a float array, as 31.0 or 3.1e+01, are whole numbers again."""
    if all(map(WRITTEN_AS_FLOAT.fullmatch, cells)) and all(float(cell).is_integer() for cell in cells):
        return [f"{float(cell):.0f}" for cell in cells]
    return list(map(clean, cells))


def _rows(data: bytes, name: str, separator: str) -> Iterator[Row]:
    for row in split_rows(data, name, separator):
        while not row.cells[-1]:
            row.cells.pop()
        yield row


def _is_word(cell: str) -> bool:
    return not NUMBER.fullmatch(cell) and not MISSING.fullmatch(cell)


def _is_fraction(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and not WHOLE.fullmatch(cell)


def _find_layout(data: bytes, name: str, square: bool) -> Layout:
    separator, sample = _sample(data, name)
    width = _usual_width(sample)
    if width < 2 or not any(NUMBER.fullmatch(cell) for row in sample for cell in row.cells):
        raise InputError(f"{name} is not a table of numbers, with a line per item and a column per number.")
    first, *later = _without_title(sample, width)
    body = [row.cells for row in later if len(row.cells) == width] or [first.cells]
    columns = list(zip(*body, strict=True))
    empty = {at for at, cells in enumerate(columns) if not any(cells) and not any(first.cells[at : at + 1])}
    labels = {at for at, cells in enumerate(columns) if _holds_labels(cells)}
    used = [at for at in range(len(columns)) if at not in empty]

    # R leaves out the name of its column of row names.
    short = len(first.cells) == width - 1 and (0 in labels or not any(map(_is_fraction, columns[0])))
    top = [""] * short + first.cells
    if len(top) != len(columns):
        has_header = False
    elif square:
        count = sum(row.line >= first.line for row in _rows(data, name, separator))
        has_header = _is_square_header([top[at] for at in used], count)
        if has_header and count == len(used):
            labels.add(used[0])
    else:
        has_header = _is_header(top, used, labels, body, f"{name}, line {first.line}")
        if has_header:
            labels |= {at for at in used if _is_named_label(top[at], columns[at], at == used[0])}
    if has_header and not later:
        raise InputError(f"{name} has a header but no rows.")

    number_columns = [at for at in used if at not in labels]
    values = [
        cells[at] for cells in body + [top] * (not has_header) for at in number_columns if at < len(cells)
    ]
    with_comma = [cell for cell in values if "," in cell and NUMBER.fullmatch(cell)]
    return Layout(
        separator,
        decimal_comma=bool(with_comma)
        and (separator == ";" or not all(map(THOUSANDS.fullmatch, with_comma))),
        first_line=later[0].line if has_header else first.line,
        header=top if has_header else None,
        label_columns=sorted(labels | empty),
        number_columns=number_columns,
    )


def _sample(data: bytes, name: str) -> tuple[str, list[Row]]:
    """The separator that yields the most numbers, and the first rows as it splits them."""
    samples: dict[str, list[Row]] = {}
    for separator in declared_separator(data) or "\t;,| ":
        samples[separator] = []
        with suppress(QuotingError):
            samples[separator].extend(islice(_rows(data, name, separator), SAMPLE_ROWS))

    def numbers_found(separator: str) -> float:
        rows = [row.cells for row in samples[separator][-5:] if len(row.cells) > 1]
        # Weighted by their share, since commas also cut "0,5;0,25" into pieces that look like numbers.
        return sum(sum(not _is_word(cell) for cell in cells) ** 2 / len(cells) for cells in rows)

    separator = max(samples, key=numbers_found)
    return separator, samples[separator]


def _usual_width(rows: list[Row]) -> int:
    widths = [len(row.cells) for row in rows if any(map(NUMBER.fullmatch, row.cells[1:]))]
    return max(widths, key=lambda width: (widths.count(width), width), default=0)


def _without_title(rows: list[Row], width: int) -> list[Row]:
    """Drop titles and comments. The comment that np.savetxt makes of a header is kept, less its #."""
    for index, (line, cells) in enumerate(rows[:-1]):
        filled = [cell for cell in cells if cell]
        if cells[0] == "#" or cells[0].startswith("# "):
            names = cells[1:] if cells[0] == "#" and len(cells) > width else [cells[0][2:], *cells[1:]]
            below = rows[index + 1].cells
            if len(names) == width and not any(map(_is_word, below[1:])) and not below[0].startswith("#"):
                return [Row(line, names), *rows[index + 1 :]]
        elif len(cells) == width > 1 and len(filled) > 1:
            return rows[index:]
        elif not _is_word(filled[0]) or any(map(_is_fraction, filled)):
            return rows[index:]  # Data, if ragged: it must be refused, not skipped.
        elif len(cells) in (width - 1, width) and len(filled) > 1:
            if not any(map(_is_word, rows[index + 1].cells[-1:])):
                return rows[index:]
        elif len(filled) > 1 and rows[index + 1].line == line + 1 and not any(map(_is_word, filled[1:])):
            return rows[index:]
    return rows[-1:]


def _holds_labels(cells: tuple[str, ...]) -> bool:
    """A column of mostly words. One word among numbers is a mistake, to be reported as such."""
    if any(map(DIGITS_OF_AN_ID.fullmatch, cells)) and not any(map(_is_fraction, cells)):
        return True
    return 2 * sum(map(_is_word, cells)) > len(cells)


def _is_named_label(title: str, cells: tuple[str, ...], is_first: bool) -> bool:
    if title.lower() == "id" or (is_first and not title):
        return True
    return bool(title) and is_label_name(title) and not any(map(_is_fraction, cells))


def _is_header(top: list[str], used: list[int], labels: set[int], body: list[list[str]], where: str) -> bool:
    cells = [top[at] for at in used if at not in labels]
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    corner = top[used[0]]
    if corner.lower() == "id":
        return True
    if not numbers:
        return any(map(_is_word, cells))
    if not all(map(WHOLE.fullmatch, numbers)) or len(set(numbers)) < len(numbers):
        return False
    # What is left is a row of distinct whole numbers: the column numbers that pandas writes, or data.
    if is_label_name(corner) or any(is_label_name(top[at]) for at in labels):
        return True
    below = [row[at] for row in body for at in used if at not in labels]
    stands_out = 2 * sum(map(_is_fraction, below)) > len(below)
    counts = is_counter(numbers)
    if len(numbers) < len(cells):
        return counts and all(_is_word(cell) for cell in cells if cell not in numbers)
    if counts and (
        len(numbers) >= CONVINCING_RUN or (stands_out and (numbers[0] == "0" or len(numbers) > 2))
    ):
        return True
    if (counts and (stands_out or numbers[0] == "0")) or (stands_out and len(numbers) > 2):
        raise InputError(
            f"{where}: {', '.join(numbers[:3])}... could be a header or the first item. If it is a header, "
            "delete it; if it is an item, add a header such as x1,x2... above it."
        )
    return False


def _is_square_header(top: list[str], row_count: int) -> bool:
    if any(map(_is_word, top[1:])) and not any(map(_is_fraction, top)):
        return True
    if row_count == len(top):
        return not top[0] or _is_word(top[0])
    return row_count == len(top) + 1 and all(map(WHOLE.fullmatch, top)) and len(set(top)) == len(top)


Parsed = tuple[np.ndarray, list[list[str]], list[int]]  # numbers, label columns, the line of each row


def _parse_by_row(data: bytes, name: str, layout: Layout) -> Parsed:
    numbers, labels, lines = [], [], []
    for line, cells in _rows(data, name, layout.separator):
        if line < layout.first_line:
            continue
        if not max(layout.number_columns, default=0) < len(cells) <= layout.width:
            raise InputError(
                f"{name}, line {line} has {len(cells)} values where other lines have {layout.width}. "
                "Every item needs a value in every column."
            )
        cells += [""] * (layout.width - len(cells))
        try:
            numbers.append(_to_floats([cells[at] for at in layout.number_columns], layout.decimal_comma))
        except ValueError:
            raise _not_a_number(cells, layout, f"{name}, line {line}") from None
        labels.append([cells[at] for at in layout.label_columns])
        lines.append(line)
    return np.array(numbers), [list(column) for column in zip(*labels, strict=True)], lines


def _to_floats(cells: list[str], decimal_comma: bool) -> np.ndarray:
    joined = "\0".join(cells)
    if "_" in joined or (decimal_comma and "." in joined):  # Python's float would take 1_000.
        raise ValueError(joined)
    if decimal_comma:
        cells = joined.replace(",", ".").split("\0")
    values = np.array(cells, dtype=np.float64)
    if not np.isfinite(values).all():
        raise ValueError(joined)
    return values


def _not_a_number(cells: list[str], layout: Layout, where: str) -> InputError:
    for at in layout.number_columns:
        try:
            _to_floats([cells[at]], layout.decimal_comma)
        except ValueError:
            break
    cell = cells[at]
    where += f", column {at + 1}" + (f" ({layout.header[at]!r})" if layout.header else "")
    if MISSING.fullmatch(cell):
        what = f"{cell!r} is not a finite number" if cell else "the value is missing"
        return InputError(f"{where}: {what}. Fill it in, or remove that item.")
    if re.fullmatch(r"[+-]?[\d ']*[.,][\d.,]+", cell):
        return InputError(
            f"{where}: the marks in {cell!r} could be for decimals or thousands. "
            "Write every number with a decimal point and no thousands separator."
        )
    return InputError(
        f"{where}: {cell[:60]!r} is not a number. Correct it or, if this column holds ids, head it with 'id'."
    )


def _parse_with_polars(data: bytes, name: str, layout: Layout) -> Parsed | None:
    """The same result for a tidy file, or None: untidy rows and all errors are left to `_parse_by_row`."""
    if layout.decimal_comma and b"." in data:  # polars would read 1.234 as a decimal too.
        return None
    import polars as pl

    numbered = enumerate(text_lines(data, name), start=1)
    lines = [line for line, text in numbered if line >= layout.first_line and not text.isspace()]
    numbers = [str(at) for at in layout.number_columns]
    schema = {str(at): pl.String if at in layout.label_columns else pl.Float64 for at in range(layout.width)}
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=layout.separator,
            decimal_comma=layout.decimal_comma,
            skip_lines=layout.first_line - 1,
            schema=schema,
        )
    except pl.exceptions.PolarsError:
        return None
    frame = frame.filter(~pl.all_horizontal(pl.all().is_null())) if frame.height > len(lines) else frame
    values = frame.select(numbers).to_numpy(order="c")
    if len(values) != len(lines) or not np.isfinite(values).all():
        return None
    return values, [frame[str(at)].fill_null("").to_list() for at in layout.label_columns], lines
