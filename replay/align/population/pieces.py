"""Work in pieces that fit the processor's cache. Each is exact by itself, so threads cannot change a bit."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from replay import threads
from replay.deadline import Deadline
from replay.vectors import blocks

CACHED_ENTRIES = 2**17
Answer = TypeVar("Answer")


def in_pieces(work: Callable[[slice], Answer], count: int, entries: int, deadline: Deadline) -> list[Answer]:
    """`work` for consecutive slices of `count` things, each of which has this many entries."""

    def checked(piece: slice) -> Answer:
        deadline.check()
        return work(piece)

    pieces = list(blocks(count, max(CACHED_ENTRIES // entries, 1)))
    if min(threads.workers, len(pieces)) <= 1:
        return list(map(checked, pieces))
    with ThreadPoolExecutor(threads.workers) as pool:  # An error cancels the pieces that have not begun.
        return list(pool.map(checked, pieces))
