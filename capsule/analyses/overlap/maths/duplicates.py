"""What ids cannot see: files with the same content, and rows that point almost the same way."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.solvers.linear import directions

BLOCK = 2_048
SINGLE_ERROR = 2e-5  # Of a cosine in float32. The format's band is wider.
# A BLAS may sum straight through, and in rows of few values the roundings add up. This many stay within that.
SUMMED_AT_ONCE = 768


def copies(ours: Mapping[str, str], theirs: Mapping[str, str]) -> dict[str, str]:
    """Given each path's hash: our paths whose content they have too, each with their first such path."""
    first = {content: path for path, content in reversed(list(theirs.items()))}
    return {path: first[content] for path, content in ours.items() if content in first}


class NearDuplicates(NamedTuple):
    """The rows of one side that have a near-duplicate, each with its nearest row of the other side."""

    rows: NDArray[np.intp]
    nearest: NDArray[np.intp]
    cosines: NDArray[np.float64]


def near_duplicates(
    x: NDArray[Any], y: NDArray[Any], threshold: float, advance: Callable[[int], None] = lambda pairs: None
) -> tuple[NearDuplicates, NearDuplicates]:
    """The rows of x, (n, d), with max_j cos(x_i, y_j) >= threshold, and likewise those of y, (m, d).

    One pass over the n m cosines, a block at a time, serves both. Beyond a few blocks it holds only a float32
    copy of the smaller side, however many pairs are close.
    """
    if len(x) < len(y):
        return near_duplicates(y, x, threshold, advance)[::-1]
    of_x, of_y = (_Nearest(len(side), threshold - SINGLE_ERROR) for side in (x, y))
    y_blocks = {start: _unit_block(y, start) for start in range(0, len(y), BLOCK)}
    for x_start in range(0, len(x), BLOCK):
        x_block = _unit_block(x, x_start)
        for y_start, y_block in y_blocks.items():
            cosines = _cosines(x_block, y_block)
            if of_x.offer(cosines, x_start, y_start) >= threshold - SINGLE_ERROR:
                of_y.offer(cosines.T, y_start, x_start)
            advance(cosines.size)
    return of_x.confirmed(x, y, threshold), of_y.confirmed(y, x, threshold)


def _unit_block(rows: NDArray[Any], start: int) -> NDArray[Any]:
    return directions(rows[start : start + BLOCK]).astype(np.float32)


def _cosines(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    parts = [slice(first, first + SUMMED_AT_ONCE) for first in range(0, x.shape[1], SUMMED_AT_ONCE)]
    return reduce(iadd, (x[:, part] @ y[:, part].T for part in parts))


class _Nearest:
    """Each row's nearest so far, among those above a floor."""

    def __init__(self, count: int, floor: float) -> None:
        self.best = np.full(count, floor)
        self.nearest = np.full(count, -1, np.intp)

    def offer(self, cosines: NDArray[Any], first_row: int, first_column: int) -> float:
        """Take in a block, and return its largest cosine."""
        largest = cosines.max(axis=1)
        better = np.flatnonzero(largest > self.best[first_row : first_row + len(cosines)])
        self.best[first_row + better] = largest[better]
        self.nearest[first_row + better] = first_column + cosines[better].argmax(axis=1)
        return float(largest.max())

    def confirmed(self, ours: NDArray[Any], theirs: NDArray[Any], threshold: float) -> NearDuplicates:
        """What is reported is measured again in float64."""
        rows = np.flatnonzero(self.nearest >= 0)
        nearest, cosines = self.nearest[rows], np.empty(len(rows))
        for start in range(0, len(rows), BLOCK):
            part = slice(start, start + BLOCK)
            cosines[part] = (directions(ours[rows[part]]) * directions(theirs[nearest[part]])).sum(axis=1)
        kept = cosines >= threshold
        return NearDuplicates(rows[kept], nearest[kept], np.minimum(cosines[kept], 1))
