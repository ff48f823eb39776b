"""What ids cannot see: files with the same content, and rows that point almost the same way."""

import threading
from collections.abc import Callable, Mapping
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.parallel import blocks, each
from capsule.solvers.arrays import product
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

    One pass over the n m cosines, a block at a time, serves both. Beyond a block for each thread it holds
    only a float32 copy of the smaller side, however many pairs are close.
    """
    if len(x) < len(y):
        return near_duplicates(y, x, threshold, advance)[::-1]
    of_x, of_y = (_Nearest(len(side), threshold - SINGLE_ERROR) for side in (x, y))
    y_parts, counting = blocks(len(y), BLOCK), threading.Lock()
    y_blocks = each(lambda part: _unit_block(y[part]), y_parts)

    def compare(x_part: slice) -> None:
        x_block = _unit_block(x[x_part])
        for y_part, y_block in zip(y_parts, y_blocks, strict=True):
            cosines = _cosines(x_block, y_block)
            if of_x.offer(cosines, x_part, y_part.start) >= threshold - SINGLE_ERROR:
                of_y.offer(cosines.T, y_part, x_part.start)
            with counting:
                advance(cosines.size)
            del cosines  # Before the next is made.

    each(compare, blocks(len(x), BLOCK))
    return of_x.confirmed(x, y, threshold), of_y.confirmed(y, x, threshold)


def _unit_block(rows: NDArray[Any]) -> NDArray[Any]:
    return directions(rows).astype(np.float32)


def _cosines(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    return reduce(iadd, (product(x[:, part], y[:, part].T) for part in blocks(x.shape[1], SUMMED_AT_ONCE)))


class _Nearest:
    """Each row's nearest so far, among those above a floor."""

    def __init__(self, count: int, floor: float) -> None:
        self.best = np.full(count, floor)
        self.nearest = np.full(count, -1, np.intp)
        self._lock = threading.Lock()

    def offer(self, cosines: NDArray[Any], rows: slice, first_column: int) -> float:
        """Take in a block, and return its largest cosine. Blocks come in any order: ties go to the first."""
        largest, best, nearest = cosines.max(axis=1), self.best[rows], self.nearest[rows]
        with self._lock:
            better = np.flatnonzero((largest > best) | ((largest == best) & (first_column < nearest)))
            best[better] = largest[better]
            nearest[better] = first_column + cosines[better].argmax(axis=1)
        return float(largest.max())

    def confirmed(self, ours: NDArray[Any], theirs: NDArray[Any], threshold: float) -> NearDuplicates:
        """What is reported is measured again in float64."""
        rows = np.flatnonzero(self.nearest >= 0)
        nearest, cosines = self.nearest[rows], np.empty(len(rows))
        for part in blocks(len(rows), BLOCK):
            cosines[part] = (directions(ours[rows[part]]) * directions(theirs[nearest[part]])).sum(axis=1)
        kept = cosines >= threshold
        return NearDuplicates(rows[kept], nearest[kept], np.minimum(cosines[kept], 1))
