"""Matrices written as text, parsed with correct rounding. Every row must fit the layout of the first."""

import re

import numpy as np

from capsule.data.files.columns import Columns
from capsule.data.files.number_layout import MISSING, Layout, find_layout, trimmed_rows
from capsule.data.files.source import clean, text_lines
from capsule.errors import InputError

POLARS_FROM_BYTES = 4_000_000  # Below this, importing polars takes longer than parsing without it.
WRITTEN_AS_FLOAT = re.compile(r"\d+\.\d+(e\+\d+)?")

Parsed = tuple[np.ndarray, list[list[str]], list[int]]  # numbers, label columns, the line of each row


def read_number_text(data: bytes, name: str, square: bool) -> Columns:
    layout = find_layout(data, name, square)
    parsed = _parse_with_polars(data, name, layout) if len(data) >= POLARS_FROM_BYTES else None
    numbers, texts, lines = parsed or _parse_by_row(data, name, layout)
    header = [clean(title) for title in layout.header or [""] * layout.width]
    labels = [(header[at], cells) for at, cells in zip(layout.label_columns, texts, strict=True)]
    columns = Columns(
        numbers,
        names=layout.header and [header[at] for at in layout.number_columns],
        labels=[(title, _tidy_labels(cells)) for title, cells in labels if title or any(cells)],
        lines=lines,
        is_table=True,
        notes=["a title skipped"] * layout.has_title + ["a header"] * bool(layout.header),
    )
    for _, cells in columns.labels:
        if re.fullmatch(r"(grand )?totals?|sum", cells[-1], re.I) and np.allclose(
            numbers[-1], numbers[:-1].sum(axis=0), rtol=1e-2, atol=1e-3
        ):
            raise InputError(f"{name}, line {lines[-1]}: {cells[-1]!r} is the sum of the rows. Delete it.")
    return columns


def _tidy_labels(cells: list[str]) -> list[str]:
    """Numeric ids that went through a float array, as 31.0 or 3.1e+01, are whole numbers again."""
    if all(map(WRITTEN_AS_FLOAT.fullmatch, cells)) and all(float(cell).is_integer() for cell in cells):
        return [f"{float(cell):.0f}" for cell in cells]
    return list(map(clean, cells))


def _parse_by_row(data: bytes, name: str, layout: Layout) -> Parsed:
    numbers, labels, lines = [], [], []
    for line, cells in trimmed_rows(data, name, layout.separator):
        if line < layout.first_line:
            continue
        if not max(layout.number_columns, default=0) < len(cells) <= layout.width:
            raise InputError(
                f"{name}, line {line} has a width of {len(cells)} where other lines have {layout.width}. "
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
    if re.fullmatch(r"[+-]?[\d\s']*[.,][\d.,]+", cell, re.ASCII):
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
