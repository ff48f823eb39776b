"""What a report is made of. Every text here is plain: the page, a plot or a table escapes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from capsule.chronology.account import Event
from capsule.terminal import printable

# What XML forbids, and what would turn the text around it.
UNSHOWABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
UNCHECKED = "for this page, so replay does not check them"
FIGURE = re.compile(r"|-|[-+]?\d[\d,./%e+-]*( to [-+]?\d[\d,.%]*)?", re.ASCII)


def showable(text: str) -> str:
    return UNSHOWABLE.sub(lambda found: printable(found[0]), text)


def shortened(text: str, most: int) -> str:
    text = " ".join(showable(text).split())
    return text if len(text) <= most else text[: most - 1] + "…"


def first_of(shown: int, total: int, things: str) -> str:
    """The sentence that owns up to a bound, if it was reached."""
    return f" These are the first {shown:,} of {total:,} {things}." if total > shown else ""


class Marked(str):
    """An entry to which the eye should go: a right label, or the outcome that was observed."""


@dataclass(frozen=True)
class Sheet:
    """A table. The page shows `most` rows, and the export has all. `terms` explain its columns.

    The first `labels` columns are text, whatever they hold. A table of `prose` is never shortened.
    """

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    terms: dict[str, str] = field(default_factory=dict)
    most: int = 300
    labels: int = 1
    prose: bool = False

    @cached_property
    def figures(self) -> list[bool]:
        """Which columns hold only numbers."""
        return [
            column >= self.labels and all(FIGURE.fullmatch(row[column]) for row in self.rows)
            for column in range(len(self.header))
        ]


class Plot(NamedTuple):
    name: str
    description: str
    svg: str
    for_phones: str = ""


class Panels(NamedTuple):
    """The note goes above the plots and the sheet below. If the plots leave room, both go beside them."""

    note: str
    plots: list[Plot]
    across: Literal[1, 2, 3]
    sheet: Sheet | None = None


class Card(NamedTuple):
    jpeg: bytes
    label: str
    choices: list[tuple[str, str]]  # Who chose, and what.


class Cards(NamedTuple):
    cards: list[Card]
    sheet: Sheet  # The same as a table, for the export.


class Timeline(NamedTuple):
    paragraphs: list[str]
    events: list[Event]

    @property
    def sheet(self) -> Sheet:
        return Sheet("timeline", ["when", "what", "basis"], self.events, labels=3)


Block = str | Sheet | Panels | Cards | Timeline


class Section(NamedTuple):
    title: str
    blocks: list[Block]


class Highlight(NamedTuple):
    value: str
    note: str


class Board(NamedTuple):
    """The figures beside the verdict: a row of them for each label, under the columns' labels."""

    caption: str
    columns: list[str]
    rows: dict[str, list[Highlight]]


class Finding(NamedTuple):
    headline: str
    paragraphs: list[str]
    can: list[str]
    cannot: list[str]
    board: Board | None = None


class Evidence(NamedTuple):
    """The sections before what can be concluded, and those after it."""

    results: list[Section]
    details: list[Section]
