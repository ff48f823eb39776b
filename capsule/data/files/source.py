"""What every reader does first: unpack the bytes, refuse what is not data, and split text into rows."""

import csv
import gzip
import io
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import NamedTuple

from capsule.errors import CapsuleError, InputError

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}


class QuotingError(InputError):
    """The quotation marks do not follow CSV's rules, at least with this separator."""


class Row(NamedTuple):
    line: int
    cells: list[str]


def unpack(data: bytes, name: str) -> tuple[bytes, str]:
    """The content, out of its gzip wrapper if it has one, and its suffix in lower case."""
    if data.startswith(b"\x1f\x8b"):
        with reading(name, "gzip"):
            data = gzip.decompress(data)
    if re.fullmatch(rb"(\xef\xbb\xbf)?\s*", data):
        raise InputError(f"{name} is empty. Save or download it again.")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")
    if re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|\?xml)", data, re.IGNORECASE):
        raise InputError(f"{name} is a web page, not the data. Download it again from the raw file's link.")
    return data, PurePath(name.lower().removesuffix(".gz")).suffix


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Report a library's failure as the file's: on damaged input, parsers raise almost anything."""
    try:
        yield
    except (CapsuleError, MemoryError, ImportError):
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"{name} cannot be read as {kind} ({reason}). It may be cut short, or in another format."
        ) from error


def text_lines(data: bytes, name: str) -> Iterator[str]:
    """Lines, decoded as they are needed so that a large file is not held twice."""
    not_text = InputError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".')
    try:
        for line in io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig"):
            if "\0" in line:
                raise not_text
            yield line
    except UnicodeDecodeError:
        raise not_text from None


def declared_separator(data: bytes) -> str | None:
    """The separator named by Excel's `sep=;` first line."""
    found = re.match(rb'(?:\xef\xbb\xbf)?"?sep=([\t;,| ])"?[\t;, ]*[\r\n]', data, re.IGNORECASE)
    return found[1].decode() if found else None


def split_rows(
    data: bytes, name: str, separator: str, *, quotes: bool = True, strict: bool = False
) -> Iterator[Row]:
    """The rows that hold anything, with their cells stripped."""
    reader = csv.reader(
        text_lines(data, name),
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        strict=strict,
    )
    line = 1
    try:
        for raw_cells in reader:
            cells = list(map(str.strip, raw_cells))
            is_fence = len(cells) == 1 and cells[0].startswith("```")  # Pasted from Markdown.
            if any(cells) and not is_fence and not (line == 1 and declared_separator(data)):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise QuotingError(
            f'{name}, line {line}: a quotation mark is not closed. Quote the whole cell, with "" inside it.'
        ) from error


def clean(text: str) -> str:
    """One spelling of a label: macOS writes accents decomposed, and pasted text has no-break spaces."""
    return unicodedata.normalize("NFC", text.strip().replace("\N{NO-BREAK SPACE}", " "))
