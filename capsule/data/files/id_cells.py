"""Cells made into ids. A number gets one spelling, since pandas and NumPy write 9 as 9.0 or 9.0e+00."""

import re
from decimal import Decimal
from typing import Any

from capsule.data.files.id_columns import NUMBER, Column
from capsule.data.files.source import clean
from capsule.errors import InputError

NO_NUMBER = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-"}
GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]\d{3})+")
SEVERAL = re.compile(r"\[(.*)\]|(.*[;|].*|\d+(, \d+)+)")
MOSTLY = 0.8
EXACT_FLOATS = 2**53


def spelt(column: Column, name: str, *, exact: bool) -> list[str]:
    """Each cell's id, or "" where it has none. `exact` lets through what is probably not an id."""
    cells = [_text(cell, column, row, name) for row, cell in enumerate(column.cells)]
    odd = {row: cell for row, cell in enumerate(cells) if cell and not cell.isdecimal()}
    absent = [row for row, cell in odd.items() if cell.casefold() in NO_NUMBER]
    whole = {row: number for row, cell in odd.items() if (number := _whole(cell)) is not None}
    strays = sorted(odd.keys() - whole.keys() - set(absent))
    if not strays:
        for row, number in (whole | dict.fromkeys(absent, "")).items():
            cells[row] = number
    elif not exact:
        mostly_numbers = len(strays) <= (1 - MOSTLY) * (len(cells) - cells.count("") - len(absent))
        if mostly_numbers or all(_reformatted(odd[row]) for row in strays):
            raise InputError(
                f"{name}, {column.place(strays[0])}: {odd[strays[0]]!r} is not a plain whole number. Remove "
                "totals and notes, and save each number in full in a cell of its own. If it is an id as it "
                "stands, pass --exact (manifest: exact = true)."
            )
    return cells


def one_in_each(column: Column) -> tuple[list[int], Column]:
    """A row for each id of a cell that lists several, and the row that each came from."""
    rows, cells = [], []
    for row, cell in enumerate(column.cells):
        if isinstance(cell, str) and (several := SEVERAL.fullmatch(cell)):
            cell = [part.strip("'\" ") for part in re.split("[;|,]", several[1] or several[2] or "")]
        parts = (cell or [None]) if isinstance(cell, list) else [cell]
        rows += [row] * len(parts)
        cells += parts
    return rows, Column(column.title, cells, column.lines and [column.lines[row] for row in rows])


def _text(cell: Any, column: Column, row: int, name: str) -> str:
    if type(cell) is int or (type(cell) is float and cell.is_integer() and abs(cell) < EXACT_FLOATS):
        return str(cell)
    if cell is None or cell != cell:  # NaN.
        return ""
    if not isinstance(cell, str) or re.search("[\r\n\ud800-\udfff]", cell := clean(cell)):
        raise InputError(
            f"{name}, {column.place(row)}: {repr(cell)[:60]} cannot be an id. "
            "Give an integer, or one line of text."
        )
    return cell


def _whole(cell: str) -> str | None:
    """None unless every digit is there: a spreadsheet's 2.40695E+06 has lost one."""
    if not NUMBER.fullmatch(cell) or GROUPED.fullmatch(cell):
        return None
    number = Decimal(cell)
    complete = int(number.as_tuple().exponent) <= 0 and abs(number) < EXACT_FLOATS
    return f"{number:.0f}" if complete and number == number.to_integral() else None


def _reformatted(cell: str) -> bool:
    return bool(
        GROUPED.fullmatch(cell) or re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+|\d+\.0+|\d+([, ]+\d+)+", cell)
    )
