"""Which columns of a table are features, and which one names the rows."""

import re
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

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def with_first_column_as_label(self) -> "Columns":
        label = self.names[0] if self.names else "", [f"{value:.0f}" for value in self.numbers[:, 0].tolist()]
        names = self.names and self.names[1:]
        return replace(self, numbers=self.numbers[:, 1:], names=names, labels=[*self.labels, label])


def is_label_name(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (INDEX_NAME, ID_NAME, ANNOTATION_NAME))


def is_counter(cells: Sequence[str]) -> bool:
    """0, 1, 2... or 1, 2, 3..."""
    return any(all(cell == str(count) for count, cell in enumerate(cells, start)) for start in (0, 1))


def is_series(names: Sequence[str]) -> bool:
    """Names that differ only by a number, such as PC_1 and PC_2."""
    stems = {re.sub(r"\d+", "0", name) for name in names}
    return len(stems) == 1 and "0" in stems.pop()


def is_whole(values: np.ndarray) -> bool:
    return bool(np.all(values == np.round(values)))


def split_off_numeric_ids(columns: Columns, name: str) -> Columns:
    """Take a first column of whole numbers out of the features where it is an index, or stop if in doubt."""
    first, rest, names = columns.numbers[:, 0], columns.numbers[:1000, 1:], columns.names
    if len(first) < 2 or rest.size == 0 or not is_whole(first) or np.all(first == first[0]):
        return columns
    stands_out = bool(np.any(rest != np.round(rest), axis=0).mean() > 0.5)
    long = len(first) >= CONVINCING_RUN
    counts = first[0] in (0, 1) and bool(np.all(np.diff(first) == 1))
    if counts and (stands_out or long):
        return columns.with_first_column_as_label()
    if names and is_series(names[:2]):
        return columns
    distinct = len(np.unique(first)) == len(first)
    wide = rest.shape[1] >= 3
    named_apart = names is not None and len(names) > 2 and is_series(names[1:])
    if distinct and (named_apart or (stands_out and wide and not names)):
        return columns.with_first_column_as_label()
    in_order = np.all(np.diff(first) > 0) or (distinct and first.max() - first.min() == len(first) - 1)
    if (stands_out and (distinct or wide)) or (long and in_order) or (counts and not names):
        start = ", ".join(f"{value:.0f}" for value in first[:3].tolist())
        raise InputError(
            f"{name}, {columns.place(0)}: the first column ({start}...) could be ids or a feature. "
            "Say which in a header: id,x1,x2... for ids, or x1,x2,x3... for a feature."
        )
    return columns.with_first_column_as_label() if named_apart and stands_out else columns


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
        elif not ANNOTATION_NAME.fullmatch(title):
            rank = 3
        elif repeats or numeric:
            continue
        else:
            rank = 5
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
