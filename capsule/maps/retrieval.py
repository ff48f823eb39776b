"""Retrieval measures, with ties credited as a random order would. Similarities are made a block at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from capsule.maps.refine import factors
from capsule.solvers.arrays import Array, Indices, Matrix, beside, namespace, on_host
from capsule.solvers.linear import SHORTEST_IMAGE, lengths

TIE = 1e-6
CUTOFFS = (1, 5, 10)
BLOCK = 2**22  # similarities


class Ranks(NamedTuple):
    """For each query, how many gallery rows beat a target, and how many beat or tie it."""

    ahead: Indices
    level: Indices


class Queries(NamedTuple):
    """One direction's counts, query by query. What needs a truth or classes is None without them."""

    partner: Ranks | None = None
    nearest_of_class: Ranks | None = None
    tied_of_class: Indices | None = None
    partner_in_class: Ranks | None = None
    class_size: Indices | None = None


def cosine_factors(x: Array, y: Array, matrix: Matrix) -> tuple[Array, Array]:
    """Arrays whose rows' dot products are the cosines between mapped rows of x and rows of y."""
    left, right = factors(x, y, matrix)
    images = x @ beside(matrix, x) if left is x else left
    return left / lengths(images, SHORTEST_IMAGE), right


def _blocks(queries: Array, gallery: Array) -> Iterator[tuple[slice, Array]]:
    height = max(1, BLOCK // len(gallery))
    for first in range(0, len(queries), height):
        yield slice(first, first + height), queries[first : first + height] @ gallery.T


def _count(similarities: Array, targets: Array) -> Indices:
    above, not_below = similarities > targets[:, None] + TIE, similarities >= targets[:, None] - TIE
    return np.stack([on_host(above.sum(1)), on_host(not_below.sum(1))])


def count(
    queries: Array,
    gallery: Array,
    partners: Indices | None,
    query_classes: Indices | None = None,
    gallery_classes: Indices | None = None,
    offsets: Array | None = None,
) -> Queries:
    """`partners` gives each query's row of the gallery. `offsets` are added to those rows' similarities."""
    xp, parts = namespace(queries), []
    for block, similarities in _blocks(queries, gallery):
        found = {}
        if offsets is not None:
            similarities += offsets
        if partners is not None:
            targets = similarities[np.arange(len(similarities)), partners[block]]
            found["partner"] = _count(similarities, targets)
        if query_classes is not None and gallery_classes is not None:
            of_class = _only(similarities, query_classes[block], gallery_classes)
            nearest = xp.amax(of_class, 1).clip(-1e30)  # Finite, even if the gallery lacks the class.
            found["nearest_of_class"] = _count(similarities, nearest)
            found["tied_of_class"] = _count(of_class, nearest)[1]
            if partners is not None:
                wanted = gallery_classes[partners[block]]
                if not np.array_equal(wanted, query_classes[block]):
                    of_class = _only(similarities, wanted, gallery_classes)
                found["partner_in_class"] = _count(of_class, targets)
                found["class_size"] = np.bincount(gallery_classes)[wanted]
        parts.append(found)
    return _join(parts)


def _only(similarities: Array, wanted: Indices, classes: Indices) -> Array:
    same = beside(wanted, similarities)[:, None] == beside(classes, similarities)
    return namespace(similarities).where(same, similarities, -np.inf)


def _join(parts: Sequence[dict[str, Any]]) -> Queries:
    joined: dict[str, Any] = {key: np.concatenate([part[key] for part in parts], axis=-1) for key in parts[0]}
    joined |= {key: Ranks(*value) for key, value in joined.items() if value.ndim == 2}
    return Queries(**joined)


def pooled(folds: Sequence[Queries]) -> Queries:
    return _join([{k: np.asarray(v) for k, v in fold._asdict().items() if v is not None} for fold in folds])


def among(queries: Queries, some: Indices) -> Queries:
    return _join([{k: np.asarray(v)[..., some] for k, v in queries._asdict().items() if v is not None}])


def foscttm(ranks: Ranks, gallery_size: Indices | int) -> float:
    """The fraction of samples closer than the true match. 0.5 is chance."""
    return float(np.mean((ranks.ahead + ranks.level - 1) / 2 / (gallery_size - 1)))


def ranking(ranks: Ranks, gallery_size: Indices | int) -> dict[str, Any]:
    recall = [float(((k - ranks.ahead) / (ranks.level - ranks.ahead)).clip(0, 1).mean()) for k in CUTOFFS]
    return {"foscttm": foscttm(ranks, gallery_size), "recall": recall}


def class_hit(ranks: Ranks, tied_of_class: Indices, k: int) -> float:
    """The chance that the first k hold a row of the query's class, when the tied rows are drawn at random."""
    tied, miss = ranks.level - ranks.ahead, np.ones(len(tied_of_class))
    for draw in range(k):
        others = ((tied - tied_of_class - draw) / np.maximum(tied - draw, 1)).clip(0)
        miss *= np.where(draw < np.minimum(k - ranks.ahead, tied), others, 1)
    return float(1 - miss.mean())


def measures(queries: Queries, gallery_size: int) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(("foscttm", "recall", "class_hit", "within_class"))
    if queries.partner is not None:
        found |= ranking(queries.partner, gallery_size)
    if queries.nearest_of_class is not None and queries.tied_of_class is not None:
        found["class_hit"] = [class_hit(queries.nearest_of_class, queries.tied_of_class, k) for k in CUTOFFS]
    within, sizes = queries.partner_in_class, queries.class_size
    if within is not None and sizes is not None and (several := sizes > 1).any():
        found["within_class"] = ranking(Ranks(within.ahead[several], within.level[several]), sizes[several])
    return found


def oracle(classes: Indices) -> dict[str, Any]:
    """The ranking of one who knows only each partner's class."""
    sizes = np.bincount(classes)[classes]
    return ranking(Ranks(np.zeros_like(sizes), sizes), len(classes))


def nearest(queries: Matrix, gallery: Matrix, top: int) -> tuple[Indices, Matrix]:
    """Each query's `top` most similar rows, best first, and their similarities."""
    top, rows, values = min(top, len(gallery)), [], []
    for _, similarities in _blocks(queries, gallery):
        best = np.sort(np.argpartition(-similarities, top - 1, axis=1)[:, :top], axis=1)
        order = np.argsort(-np.take_along_axis(similarities, best, 1), axis=1, kind="stable")
        rows.append(np.take_along_axis(best, order, 1))
        values.append(np.take_along_axis(similarities, rows[-1], 1))
    return np.vstack(rows), np.vstack(values)
