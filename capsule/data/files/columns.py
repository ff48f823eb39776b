"""Which columns of a table are features, and which one names the rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from capsule.errors import InputError

# Whole numbers under these names are never features.
INDEX_NAME = re.compile(r"|#|index|idx|unnamed: \d+(\.\d+)?|__index_level_\d+__|level_\d+|\.\.\.\d+", re.I)
ID_NAME = re.compile(
    r"(.*[ _.-])?(id|name|barcode|path)s?|(?-i:.*[a-z]I[dD])"
    r"|(rowname|filename|file|image|photo|item|cell|sample|word|key|row)s?",
    re.I,
)
ANNOTATION_NAME = re.compile(r"(.*[ _.-])?(label|class|cluster|target|batch|split|type|text|caption)s?", re.I)

# So many whole numbers in order are no coincidence.
CONVINCING_RUN = 8


@dataclass(frozen=True)
class Columns:
    """A file's content before its ids are chosen."""

    numbers: np.ndarray
    names: list[str] | None = None  # of the columns of `numbers`
    labels: list[tuple[str, list[str]]] = field(default_factory=list)  # other columns: name, cells
    lines: Sequence[int] | None = None  # of a text file
    is_table: bool = False  # whether an id column may hide among the numbers
    notes: list[str] = field(default_factory=list)  # what was recognised, to be said aloud

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def with_column_as_label(self, at: int) -> "Columns":
        """Move the first column (0) or the last (-1) out of the numbers."""
        rest = _all_but(at)
        title = self.names[at] if self.names else ""
        label = title, [f"{value:.0f}" for value in self.numbers[:, at].tolist()]
        names = self.names and self.names[rest]
        return replace(self, numbers=self.numbers[:, rest], names=names, labels=[*self.labels, label])


def _all_but(at: int) -> slice:
    return slice(1, None) if at == 0 else slice(-1)


def is_label_name(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (INDEX_NAME, ID_NAME, ANNOTATION_NAME))


def is_counter(cells: Sequence[str]) -> bool:
    """0, 1, 2... or 1, 2, 3..."""
    return any(all(cell == str(count) for count, cell in enumerate(cells, start)) for start in (0, 1))


def is_series(names: Sequence[str]) -> bool:
    """Names that differ only by a number, such as PC_1 and PC_2."""
    return len(set(map(_stem, names))) == 1 and "0" in _stem(names[0])


def _stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def is_whole(values: np.ndarray) -> bool:
    return bool(np.all(values == np.round(values)))


def split_off_numeric_labels(columns: Columns, name: str) -> Columns:
    """Take out of the features the whole numbers at either edge that index or annotate the rows."""
    if not columns.is_table:
        return _without_a_counter(columns, name)
    for at in (0, -1):
        while _is_numeric_label(columns, at, name):
            columns = columns.with_column_as_label(at)
    return columns


def _without_a_counter(columns: Columns, name: str) -> Columns:
    """A bare array has no header to settle whether a column that counts its rows is a feature."""
    for at in (0, -1):
        edge, rest = columns.numbers[:, at], columns.numbers[:1000, _all_but(at)]
        counts = any(np.array_equal(edge, np.arange(len(edge)) + start) for start in (0, 1))
        if counts and len(edge) >= 3 and rest.shape[1] >= 3 and not is_whole(rest):
            raise InputError(
                f"{name}: the {'last' if at else 'first'} column counts the rows, as an index does. "
                "Remove it; or, if it is a feature, save the array as CSV under the header x1, x2, x3..."
            )
    return columns


def _is_numeric_label(columns: Columns, at: int, name: str) -> bool:
    """Decide on the evidence of order, names and the other columns; where it is mixed, ask."""
    edge, rest, names = columns.numbers[:, at], columns.numbers[:1000, _all_but(at)], columns.names
    if rest.size == 0 or not is_whole(edge):
        return False
    among_fractions = np.any(rest != np.round(rest), axis=0).mean() > 0.5
    long, wide = len(edge) >= CONVINCING_RUN, rest.shape[1] >= 3
    counts = edge[0] in (0, 1) and np.all(np.diff(edge) == 1)
    distinct = len(np.unique(edge)) == len(edge)
    may_be_ids = distinct and at == 0 and not columns.labels

    if counts and (long or (among_fractions and (at == 0 or wide))):
        return True
    if names:
        if is_series(names[:2] if at == 0 else names[-2:]):
            return False
        stem, count = Counter(map(_stem, names)).most_common(1)[0]
        if count >= max(2, len(names) / 2) and _stem(names[at]) != stem:  # As in patient,x1,x2.
            return bool(distinct or among_fractions)
    if np.all(edge == edge[0]):
        return False
    if not names and may_be_ids and among_fractions and wide:
        return True

    in_order = np.all(np.diff(edge) > 0) or (distinct and np.ptp(edge) == len(edge) - 1)
    towers = wide and np.median(edge) > 10 * np.abs(rest).max()
    if (
        (among_fractions and wide)
        or (long and in_order)
        or (may_be_ids and (among_fractions or towers or (counts and not names)))
    ):
        start = ", ".join(f"{value:.0f}" for value in edge[:3].tolist())
        raise InputError(
            f"{name}, {columns.place(0)}: the {'last' if at else 'first'} column of numbers ({start}...) "
            "could be ids or a feature. In a header, name it id, or label to leave it out; "
            "if it is a feature, name the columns x1, x2, x3..."
        )
    return False


def choose_ids(labels: list[tuple[str, list[str]]]) -> tuple[str, list[str]] | None:
    """The label column that best names the rows. Annotations do only if they are text, and all differ."""
    ranked = []
    for position, (title, cells) in enumerate(labels):
        repeats = len(set(cells)) < len(cells)
        numeric = all(cell.lstrip("-").isdecimal() for cell in cells)
        if title.lower() in ("id", "ids"):
            rank = 0
        elif INDEX_NAME.fullmatch(title):
            # pandas writes its row numbers beside the column that the user thinks of as the ids.
            rank = 1 if not numeric else 6 if is_counter(cells) else 4
        elif ID_NAME.fullmatch(title):
            rank = 2
        elif ANNOTATION_NAME.fullmatch(title):
            if repeats or numeric:
                continue
            rank = 5
        elif 2 * len(set(cells)) < len(cells):
            continue  # A few values, much repeated, are classes.
        else:
            rank = 3
        # Repeated ids are chosen, and so refused, unless a column that is no mere counter can stand in.
        ranked.append((rank > 0 and (repeats or rank == 6), rank, position))
    return labels[min(ranked)[-1]] if ranked else None


def check_ids(ids: list[str], columns: Columns, name: str) -> None:
    seen: dict[str, int] = {}
    for row, identifier in enumerate(ids):
        if not identifier:
            raise InputError(f"{name}, {columns.place(row)}: the id is missing. Give every row an id.")
        if seen.setdefault(identifier, row) != row:
            raise InputError(
                f"{name}: the id {identifier!r} is on {columns.place(seen[identifier])} and again on "
                f"{columns.place(row)}. Give each row its own id, or delete the ids to pair rows by order."
            )
