"""How a matrix is laid out as text: its separator, header and label columns, judged from the first rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from capsule.data.files.columns import CONVINCING_RUN, is_counter, is_label_name
from capsule.data.files.source import QuotingError, Row, declared_separator, split_rows
from capsule.errors import InputError

SAMPLE_ROWS = 40

NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.I)
WHOLE = re.compile(r"[+-]?\d+")
MISSING = re.compile(r"|[+-]?(nan|inf|infinity)|na|n/a|<na>|null|none|#[a-z/0]+[!?]|#n/a|[-?.]", re.I)
# Such as 12.5%, [0.5 or tensor(0.5): a column of these is features to be refused, not labels.
DRESSED_NUMBER = re.compile(r"([\w.]+\()?\W*(\d[\d\s']*)?[.,]\d[\d.,e+-]*\W*")
DIGITS_OF_AN_ID = re.compile(r"0\d+|\d{16,}")  # A float would lose the zeros, or the last digits.
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal_comma: bool
    has_title: bool
    header: list[str] | None
    first_line: int  # of the numbers
    label_columns: list[int]  # including the empty ones
    number_columns: list[int]

    @property
    def width(self) -> int:
        return len(self.label_columns) + len(self.number_columns)


def find_layout(data: bytes, name: str, square: bool) -> Layout:
    """`square` says that the numbers form a square, which tells numeric labels from values."""
    separator, sample = _sample(data, name)
    widths = [len(row.cells) for row in sample if any(map(NUMBER.fullmatch, row.cells[1:]))]
    if not widths:
        raise InputError(
            f"{name} is not a table of numbers, with a line per item and a column per number. "
            "Save it so, or as .npy."
        )
    width = max(widths, key=lambda width: (widths.count(width), width))
    first, *later = _without_title(sample, width)
    body = [row.cells for row in later if len(row.cells) == width] or [first.cells]
    columns = list(zip(*body, strict=True))
    labels = {at for at, cells in enumerate(columns) if _holds_labels(cells)}

    top = first.cells
    if len(top) == len(columns) - 1:
        if len(top) in labels and (0 not in labels or is_label_name(top[0])):
            top = [*top, ""]
        elif 0 in labels or not any(map(_is_fraction, columns[0])):
            top = ["", *top]  # R gives its column of row names no cell in the header.
    used = [at for at, cells in enumerate(columns) if any(cells) or any(top[at : at + 1])]
    if len(top) != len(columns):
        has_header = False
    elif square:
        row_count = sum(row.line >= first.line for row in trimmed_rows(data, name, separator))
        has_header = _is_square_header([top[at] for at in used], row_count)
        if has_header and row_count == len(used) and not labels:
            labels.add(used[0])
    else:
        has_header = _is_header(top, used, labels, body, f"{name}, line {first.line}")
        if has_header:
            labels |= {at for at in used if _is_named_label(top[at], columns[at], at == used[0])}
    if has_header and not later:
        raise InputError(f"{name} has a header but no rows. Add a row for each item.")

    number_columns = [at for at in used if at not in labels]
    rows = body if has_header or len(top) != len(columns) else [top, *body]
    cells = [row[at] for row in rows for at in number_columns]
    commas = [cell for cell in cells if "," in cell and NUMBER.fullmatch(cell)]
    return Layout(
        separator,
        decimal_comma=bool(commas) and (separator == ";" or not all(map(THOUSANDS.fullmatch, commas))),
        has_title=first.line > sample[0].line,
        header=top if has_header else None,
        first_line=later[0].line if has_header else first.line,
        label_columns=sorted(set(range(len(columns))) - set(number_columns)),
        number_columns=number_columns,
    )


def trimmed_rows(data: bytes, name: str, separator: str) -> Iterator[Row]:
    for row in split_rows(data, name, separator):
        while not row.cells[-1]:
            row.cells.pop()
        yield row


def _is_word(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or MISSING.fullmatch(cell) or DRESSED_NUMBER.fullmatch(cell))


def _is_fraction(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and not WHOLE.fullmatch(cell)


def _sample(data: bytes, name: str) -> tuple[str, list[Row]]:
    """The separator that yields the most numbers, and the first rows as it splits them."""
    samples: dict[str, list[Row]] = {}
    for separator in declared_separator(data) or "\t;,| ":
        samples[separator] = []
        with suppress(QuotingError):
            samples[separator].extend(islice(trimmed_rows(data, name, separator), SAMPLE_ROWS))

    def numbers_found(separator: str) -> float:
        rows = [row.cells for row in samples[separator][-5:] if len(row.cells) > 1]
        # Weighted by their share, since commas also cut "0,5;0,25" into pieces that look like numbers.
        return sum(sum(bool(NUMBER.fullmatch(cell)) for cell in cells) ** 2 / len(cells) for cells in rows)

    separator = max(samples, key=numbers_found)
    for line, cells in samples[separator][-1:]:
        if any(re.search(r"\[\s*-?\d*\.\d+(e[+-]?\d+)?([,\s]|$)", cell) for cell in cells):
            raise InputError(
                f"{name}, line {line} has a vector in brackets. Give each number its own column, "
                "or save the table as Parquet."
            )
    return separator, samples[separator]


def _without_title(rows: list[Row], width: int) -> list[Row]:
    """Drop the lines of words above the numbers, but for the last if that may be a header."""

    def is_comment(row: Row) -> bool:
        return row.cells[0] == "#" or row.cells[0].startswith("# ")

    def is_prose(row: Row) -> bool:
        if is_comment(row):
            return True
        full = len(row.cells) == width and any(map(NUMBER.fullmatch, row.cells[1:]))
        return any(map(_is_word, row.cells)) and not full and not any(map(_is_fraction, row.cells))

    start = next((index for index, row in enumerate(rows) if not is_prose(row)), 0)
    if start == 0:
        return rows
    line, cells = above = rows[start - 1]
    if is_comment(above):  # np.savetxt writes its header as a comment.
        cells = cells[1:] if cells[0] == "#" and len(cells) > width else [cells[0][2:], *cells[1:]]
        may_be_header = len(cells) == width
    elif sum(map(bool, cells)) == 1:
        may_be_header = len(cells) == width == 2
    else:  # A header of the wrong width is kept, to be refused: a column has been lost.
        may_be_header = len(cells) >= width - 1 or rows[start].line == line + 1
    return [Row(line, cells), *rows[start:]] if may_be_header else rows[start:]


def _holds_labels(cells: tuple[str, ...]) -> bool:
    """A column of mostly words. One word among numbers is a mistake, to be reported as such."""
    if any(map(_is_fraction, cells)):
        return 2 * sum(map(_is_word, cells)) > len(cells)
    return any(map(DIGITS_OF_AN_ID.fullmatch, cells)) or 2 * sum(map(_is_word, cells)) >= len(cells)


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
    counts = is_counter(numbers)
    if len(numbers) < len(cells):
        return counts and all(_is_word(cell) for cell in cells if cell not in numbers)
    below = [row[at] for row in body for at in used if at not in labels]
    stands_out = 2 * sum(map(_is_fraction, below)) > len(below)
    from_zero, wide = counts and numbers[0] == "0", len(numbers) > 2
    if counts and (len(numbers) >= CONVINCING_RUN or (stands_out and (from_zero or wide))):
        return True
    if from_zero or (stands_out and (counts or wide)):
        raise InputError(
            f"{where}: {', '.join(numbers[:3])}... could be a header or the first item. If it is a header, "
            "delete it; if it is an item, add a header such as x1,x2... above it."
        )
    return False


def _is_square_header(top: list[str], row_count: int) -> bool:
    if any(map(_is_word, top[1:-1] or top[1:])) and not any(map(_is_fraction, top)):
        return True
    if row_count == len(top):
        return not top[0] or _is_word(top[0])
    return row_count == len(top) + 1 and not any(map(_is_fraction, top)) and len(set(top)) == len(top)
