"""A record's cells, arranged for a reader."""

from collections.abc import Callable

from capsule.record.reading import Record
from capsule.report.content import Board, Highlight
from capsule.study.manifest import Json, by_view_pair

MOST_BOARD_ROWS, MOST_BOARD_COLUMNS = 6, 3


def name_of(cell: Json) -> str:
    return cell["name"].replace("__", " + ")


def board(record: Record, caption: str, score: Callable[[list[Json]], Highlight]) -> Board | None:
    """A score for each view pair, if they all fit beside the verdict."""
    xs, ys, groups = record.manifest["x"], record.manifest["y"], by_view_pair(record.results["cells"])
    if len(xs) > MOST_BOARD_ROWS or len(ys) > MOST_BOARD_COLUMNS:
        return None
    if len(groups) == 1:
        return figures(caption, {label: score(cells) for label, cells in groups.items()})
    return Board(caption, [*ys], {x: [score(groups[f"{x} + {y}"]) for y in ys] for x in xs})


def figures(caption: str, scores: dict[str, Highlight]) -> Board:
    return Board(caption, [], {label: [score] for label, score in scores.items()})
