"""`ahead` and `level`. No similarities are sorted: each is a count of those above a bar, a tile at a time."""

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
    """The queries, or the gallery. Similarities are the dot products of their vectors."""

    vectors: Matrix
    classes: Indices | None = None


def rank(
    queries: Embedded, gallery: Embedded, partners: Indices | None, shift: float, deadline: Deadline
) -> Counts:
    """`partners` has the place in the gallery of each query's partner.

    `shift` is 0 for the format's own bars, +band in its best case and -band in its worst.
    """
    count, classes = len(queries.vectors), gallery.classes
    bars = (TIE + shift, -TIE + shift)  # For `ahead`, and for `level`.
    whole, within = np.zeros((2, 2, count), np.intp)  # Around the partner: all rows, and those of its class.
    others, own = np.zeros((2, count), np.intp), np.zeros(count, np.intp)  # Around `best`, by their class.
    if partners is not None:
        partner = np.einsum("ij,ij->i", queries.vectors, gallery.vectors[partners])[:, None]
    best = _best_in_class(queries, gallery, deadline)[:, None]
    for rows, columns, tile in tiles(queries.vectors, gallery.vectors):
        deadline.check()
        if partners is not None:
            same = None if classes is None else classes[partners[rows], None] == classes[columns]
            for kind, bar in enumerate(bars):
                above = tile > partner[rows] + bar
                whole[kind, rows] += _total(above)
                within[kind, rows] += 0 if same is None else _total(above & same)
        if classes is not None and queries.classes is not None:
            same = queries.classes[rows, None] == classes[columns]
            own[rows] += _total(same & (tile > best[rows] - TIE - shift))
            for kind, bar in enumerate(bars):
                others[kind, rows] += _total(~same & (tile > best[rows] + bar))
    ones = np.ones_like(own)
    counts: Counts = {}
    if partners is not None:
        counts["partner"] = np.vstack([whole, ones, ones * len(gallery.vectors)])
    if classes is not None:
        counts["class"] = np.vstack([others[0], others[1] + own, own, ones * len(classes)])
        if partners is not None:
            counts["partner in class"] = np.vstack([within, ones, np.bincount(classes)[classes[partners]]])
    return counts


def _best_in_class(queries: Embedded, gallery: Embedded, deadline: Deadline) -> Matrix:
    """Each query's highest similarity to a row of its own class, or -infinity if there is none."""
    best = np.full(len(queries.vectors), -np.inf)
    if queries.classes is not None and gallery.classes is not None:
        asked, offered = members(queries.classes), members(gallery.classes)
        for name in asked.keys() & offered.keys():
            places = asked[name]
            for rows, _, tile in tiles(queries.vectors[places], gallery.vectors[offered[name]]):
                deadline.check()
                best[places[rows]] = np.maximum(best[places[rows]], tile.max(axis=1))
    return best


def _total(mask: Matrix) -> Matrix:
    return mask.view(np.uint8).sum(axis=1, dtype=np.uint16)  # Enough for a tile, and the fastest.
