"""`ahead` and `level`. No similarities are sorted: each is a count of those above a bar.

The similarities come a tile at a time, and a tile is counted along its rows for one way and along its
columns for the other. `shift` is 0 for the format's own bars, +band in its best case and -band in its worst.
"""

from dataclasses import dataclass

import numpy as np

from replay.align.certificates import tiles
from replay.align.metrics import Target
from replay.align.rows import Indices, Matrix, members
from replay.deadline import Deadline

TIE = 1e-6
Counts = dict[Target, Matrix]  # For each target that applies, the fields of `Ranks` by the queries: (4, q).


@dataclass(frozen=True)
class Embedded:
    """One side of a retrieval. Similarities are the dot products of the two sides' vectors."""

    vectors: Matrix
    classes: Indices | None = None
    partner: Matrix | None = None  # Each row's similarity to its partner.
    partner_classes: Indices | None = None

    def __getitem__(self, rows: Indices | slice) -> "Embedded":
        parts = (self.classes, self.partner, self.partner_classes)
        return Embedded(self.vectors[rows], *(None if part is None else part[rows] for part in parts))


class Tally:
    """One way's counts. Each array's last axis is the queries, and a first axis is (ahead, level)."""

    def __init__(self, queries: Embedded, gallery: Embedded, shift: float) -> None:
        self.queries, self.gallery, self.shift = queries, gallery, shift
        self.bars = (TIE + shift, -TIE + shift)
        count = len(queries.vectors)
        self.best = np.full(count, -np.inf)  # The highest similarity in the query's class.
        self.whole = np.zeros((2, count), np.intp)  # Around the partner: the whole gallery,
        self.within = np.zeros((2, count), np.intp)  # and the partner's class.
        self.others = np.zeros((2, count), np.intp)  # Around `best`: the other classes,
        self.own = np.zeros(count, np.intp)  # and the query's class.

    def count(self, tile: Matrix, rows: slice, columns: slice) -> None:
        queries = self.queries
        if queries.partner is not None:
            same = self._same_class(queries.partner_classes, tile, rows, columns)
            for kind, bar in enumerate(self.bars):
                above = tile > queries.partner[rows, None] + bar
                self.whole[kind, rows] += _total(above)
                if same is not None:
                    self.within[kind, rows] += _total(above & same)
        if queries.classes is not None:
            same = self._same_class(queries.classes, tile, rows, columns)
            if same is not None:
                self.own[rows] += _total(same & (tile > self.best[rows, None] - TIE - self.shift))
            for kind, bar in enumerate(self.bars):
                above = tile > self.best[rows, None] + bar
                self.others[kind, rows] += _total(above if same is None else above & ~same)

    def counts(self) -> Counts:
        queries, gallery, ones = self.queries, self.gallery, np.ones_like(self.own)
        size = len(gallery.vectors) * ones
        counts: Counts = {}
        if queries.partner is not None:
            counts["partner"] = np.vstack([self.whole, ones, size])
        if gallery.classes is not None:
            counts["class"] = np.vstack([self.others[0], self.others[1] + self.own, self.own, size])
            if queries.partner_classes is not None:
                sizes = np.bincount(gallery.classes)[queries.partner_classes]
                counts["partner in class"] = np.vstack([self.within, ones, sizes])
        return counts

    def _same_class(
        self, classes: Indices | None, tile: Matrix, rows: slice, columns: slice
    ) -> Matrix | None:
        """A tile's mask, or None if it would be all false, as most are once rows are in order of class."""
        if classes is None or self.gallery.classes is None:
            return None
        wanted, found = classes[rows], self.gallery.classes[columns]
        if wanted.max() < found.min() or found.max() < wanted.min():
            return None
        return np.equal(wanted[:, None], found, out=np.empty_like(tile, bool))


def _total(mask: Matrix) -> Matrix:
    return mask.view(np.uint8).sum(axis=1, dtype=np.uint16)  # Enough for a tile, and the fastest.


def rank(first: Embedded, second: Embedded, shift: float, both: bool, deadline: Deadline) -> list[Counts]:
    """The counts with `first` as the queries and, if `both`, then those with `second`."""
    orders = [
        slice(None) if side.classes is None else np.argsort(side.classes, kind="stable")
        for side in (first, second)
    ]
    first, second = first[orders[0]], second[orders[1]]
    forward, backward = Tally(first, second, shift), Tally(second, first, shift)
    if first.classes is not None and second.classes is not None:
        first_members, second_members = members(first.classes), members(second.classes)
        for name in first_members.keys() & second_members.keys():
            i, j = first_members[name], second_members[name]
            for rows, columns, tile in tiles(first.vectors[i], second.vectors[j]):
                deadline.check()
                forward.best[i[rows]] = np.maximum(forward.best[i[rows]], tile.max(axis=1))
                backward.best[j[columns]] = np.maximum(backward.best[j[columns]], tile.max(axis=0))
    for rows, columns, tile in tiles(first.vectors, second.vectors):
        deadline.check()
        forward.count(tile, rows, columns)
        if both:
            backward.count(tile.T, columns, rows)
    ways = [forward.counts(), backward.counts()] if both else [forward.counts()]
    for counts, order in zip(ways, orders, strict=False):
        for array in counts.values():
            array[:, order] = array.copy()  # Back into the order of the queries.
    return ways
