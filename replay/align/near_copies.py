"""Near-copies. They are counted a tile at a time and never listed, as a view may have n^2 of them.

No projection lengthens a distance. So rows are sorted along one axis, those within the radius on it are
compared on a few axes in float32, and only those that are still close are compared in whole, in float64.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from replay.align.distances import SLACK, farthest_first, squared_distances
from replay.align.rows import Indices, Matrix, Prepared
from replay.deadline import Deadline
from replay.draws import shuffle
from replay.vectors import blocks

SAMPLE, LANDMARKS, LEAST_RADIUS = 1_000, 50, 1e-3
BLOCK = 512
SKETCH_WIDTHS = (16, 32, 64, 128, 256)
FALSE_ALARMS = 1e-4  # The share of far rows that a sketch may take for close ones. It only affects speed.


def radius_of(squares: Matrix) -> float:
    """max(1e-3, s_50 / 20, s_t / 2 where s_(t+1) < s_t / m - 1e-6), from squares (n, n).

    The fall m is 20 for t from 2 to 49, and 2 from there on.
    """
    spacings = farthest_first(squares.__getitem__, len(squares))[1]
    before, after = spacings[1:-1], spacings[2:]
    falls = np.where(np.arange(2, len(spacings)) < LANDMARKS, 20, 2)
    halves = before[after < before / falls - 1e-6] / 2
    return float(max([LEAST_RADIUS, *spacings[LANDMARKS - 1 : LANDMARKS] / 20, *halves]))


class NearCopies:
    """Those of one view, whose stored rows are named by their numbers. Nothing is computed in advance."""

    def __init__(self, name: str, stored: Matrix, deadline: Deadline) -> None:
        self.name, self.stored, self._deadline = name, stored, deadline

    @cached_property
    def radius(self) -> float:
        sample = self._sample[:]
        return radius_of(squared_distances(sample, sample))

    def between(self, rows: Indices, others: Indices) -> Matrix:
        """Whether each of a few rows is a near-copy of each of a few others."""
        squares = squared_distances(self._sample.of(rows)[:], self._sample.of(others)[:])
        return (squares <= self.radius**2 + SLACK) & (rows[:, None] != others)

    def count(self, rows: Indices, others: Indices) -> Indices:
        """How many of `others` are near-copies of each of `rows`. Neither list holds a row twice."""
        counts = np.zeros(len(self.stored), np.intp)
        if len(rows) and len(others):
            for left, right in self._suspects(self._sorted(rows), self._sorted(others)):
                counts[left] += self.between(left, right).sum(axis=1)
        return counts[rows]

    def count_among(self, rows: Indices) -> Indices:
        """`count(rows, rows)`, from the whole view's counts, which every seed shares."""
        counts, crowded = self._totals[rows], np.flatnonzero(self._totals)
        counts[counts > 0] -= self.count(rows[counts > 0], np.setdiff1d(crowded, rows))
        return counts

    @cached_property
    def _sample(self) -> Prepared:
        return Prepared.by(self.stored, shuffle(len(self.stored), 0, "map/copies")[:SAMPLE])

    @cached_property
    def _totals(self) -> Indices:
        """Each row's number of near-copies. A block meets only itself and the later rows."""
        counts, rows = np.zeros(len(self.stored), np.intp), self._sorted(np.arange(len(self.stored)))
        for block in blocks(len(rows), BLOCK):
            counts[rows[block]] += self.between(rows[block], rows[block]).sum(axis=1)
            for left, right in self._suspects(rows[block], rows[block.stop :]):
                near = self.between(left, right)
                counts[left] += near.sum(axis=1)
                counts[right] += near.sum(axis=0)
        return counts

    def _sorted(self, rows: Indices) -> Indices:
        return rows[np.argsort(self._sketch[0][rows])]

    def _suspects(self, rows: Indices, others: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Short parts of two sorted lists, such that any two near-copies meet in exactly one."""
        along, sketch = self._sketch
        reach, places = np.sqrt(self.radius**2 + 2 * SLACK), along[others]
        rounding = 4 * (sketch.shape[1] + 4) * float(np.finfo(np.float32).eps)  # No row is longer than 1.
        for block in blocks(len(rows), BLOCK):
            own = rows[block]
            start, stop = np.searchsorted(places, [along[own[0]] - reach, along[own[-1]] + reach])
            left = sketch[own]
            bars = -left[:, -1] - (self.radius**2 + rounding) / 2
            left[:, -1] = 1  # So a product is u . v - |v|^2 / 2.
            for part in blocks(stop - start, BLOCK):
                self._deadline.check()
                window = others[start:stop][part]
                close = left @ sketch[window].T >= bars[:, None]
                if close.any():
                    yield own[close.any(axis=1)], window[close.any(axis=0)]

    @cached_property
    def _sketch(self) -> tuple[Matrix, Matrix]:
        """Each row's place on the first axis; and in float32 its projection v, followed by -|v|^2 / 2."""
        sample, count = self._sample[:], len(self.stored)
        axes = _leading_axes(sample[::2])
        width = _sketch_width(sample[1::2], axes, self.radius)
        along, sketch = np.empty(count), np.empty((count, (width or len(axes)) + 1), np.float32)
        for block in blocks(count, BLOCK):
            self._deadline.check()
            rows = self._sample.of(np.arange(block.start, block.stop))[:]
            along[block] = rows @ axes[:, 0]
            rows = rows @ axes[:, :width] if width else rows
            sketch[block] = np.column_stack([rows, -np.einsum("ij,ij->i", rows, rows) / 2])
        return along, sketch


def _leading_axes(rows: Matrix) -> Matrix:
    """Orthonormal columns (d, k), roughly the principal axes of rows (n, d), by orthogonal iteration."""
    axes = rows[: min(SKETCH_WIDTHS[-1], rows.shape[1])].T
    for _ in range(3):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    return axes


def _sketch_width(rows: Matrix, axes: Matrix, radius: float) -> int | None:
    """The fewest of the axes that keep these rows' far ones apart. None if whole rows are needed."""
    far = squared_distances(rows, rows) > radius**2
    for width in (width for width in SKETCH_WIDTHS if width <= axes.shape[1]):
        short = rows @ axes[:, :width]
        if np.sum(far & (squared_distances(short, short) <= radius**2)) <= FALSE_ALARMS * far.size:
            return width
    return None


Views = dict[str, NearCopies]  # By side. A list of pairs has a column for each.


def touches(views: Views, pairs: Indices, others: Indices) -> Matrix:
    """Whether each pair is a near-copy of one of the others."""
    x, y = (view.count(pairs[:, side], others[:, side]) for side, view in enumerate(views.values()))
    return x + y > 0


def thin(views: Views, pairs: Indices) -> Matrix:
    """Whether each pair is kept."""
    kept = np.zeros(len(pairs), bool)
    for block in blocks(len(pairs), 2 * BLOCK):  # All graded pairs fit in one, and so need no sketch.
        places = block.start + np.flatnonzero(~touches(views, pairs[block], pairs[kept]))
        x, y = (view.between(rows, rows) for view, rows in zip(views.values(), pairs[places].T, strict=True))
        near, is_free = x | y, np.ones(len(places), bool)
        for place in np.flatnonzero(near.any(axis=1)):
            if is_free[place]:
                is_free &= ~near[place]
        kept[places] = is_free
    return kept
