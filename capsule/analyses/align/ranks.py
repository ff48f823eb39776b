"""Where each query's target ranks in a gallery. Similarities are made a block at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from capsule.solvers.arrays import Array, Indices, Matrix, like, namespace, on_host
from capsule.solvers.linear import SHORTEST_IMAGE, factors, lengths

TIE = 1e-6
BLOCK = 2**22  # similarities

# A query's partner; the nearest row of its class; or its partner, among the rows of the partner's class.
Target = Literal["partner", "class", "partner in class"]


class Ranks(NamedTuple):
    """Counts of gallery rows, each of shape (queries,)."""

    ahead: Indices  # Those that beat the target.
    level: Indices  # Those that beat or tie it, itself included.
    hits: Indices  # Those of the tied ones that would do as well as it: 1 for a partner.
    gallery: Indices  # All that it is ranked among.


def cosine_factors(x: Array, y: Array, matrix: Matrix) -> tuple[Array, Array]:
    """Arrays whose rows' dot products are the cosines between mapped rows of x and rows of y."""
    left, right = factors(x, y, matrix)
    images = x @ like(matrix, x) if left is x else left
    return left / lengths(images, SHORTEST_IMAGE), right


def _blocks(queries: Array, gallery: Array) -> Iterator[tuple[slice, Array]]:
    height = max(1, BLOCK // len(gallery))
    for first in range(0, len(queries), height):
        yield slice(first, first + height), queries[first : first + height] @ gallery.T


def _count(similarities: Array, targets: Array) -> tuple[Indices, Indices]:
    above, not_below = similarities > targets[:, None] + TIE, similarities >= targets[:, None] - TIE
    return on_host(above.sum(1)), on_host(not_below.sum(1))


def count(
    queries: Array,
    gallery: Array,
    partners: Indices | None,
    classes: tuple[Indices, Indices] | None = None,
    offsets: Array | None = None,
) -> dict[Target, Ranks]:
    """Under the similarities Q G' + offsets, for queries Q of shape (q, d) and a gallery G of shape (g, d).

    `partners` has each query's row of the gallery, and `classes` those of the queries and of the gallery.
    A target that needs what is not given is left out, and so is a query whose partner is alone in its class.
    """
    xp, blocks = namespace(queries), defaultdict[Target, list[Indices]](list)
    for block, similarities in _blocks(queries, gallery):
        ones, whole = np.ones(len(similarities), int), np.full(len(similarities), len(gallery))
        if offsets is not None:
            similarities += offsets
        if partners is not None:
            targets = similarities[np.arange(len(similarities)), partners[block]]
            blocks["partner"].append(np.stack([*_count(similarities, targets), ones, whole]))
        if classes is None:
            continue
        own, theirs = classes[0][block], classes[1]
        of_class = _only(similarities, own, theirs)
        closest = xp.amax(of_class, 1).clip(-1e30)  # Finite, even if the gallery lacks the class.
        hits = _count(of_class, closest)[1]
        blocks["class"].append(np.stack([*_count(similarities, closest), hits, whole]))
        if partners is not None:
            if not np.array_equal(wanted := theirs[partners[block]], own):
                of_class = _only(similarities, wanted, theirs)
            sizes = np.bincount(theirs)[wanted]
            blocks["partner in class"].append(
                np.stack([*_count(of_class, targets), ones, sizes])[:, sizes > 1]
            )
    return {target: Ranks(*np.hstack(parts)) for target, parts in blocks.items()}


def by_class_alone(classes: Indices) -> Ranks:
    """The partners' ranks for an oracle that knows only their `classes`."""
    sizes = np.bincount(classes)[classes]
    return Ranks(np.zeros_like(sizes), sizes, np.ones_like(sizes), np.full_like(sizes, len(sizes)))


def _only(similarities: Array, wanted: Indices, classes: Indices) -> Array:
    same = like(wanted, similarities)[:, None] == like(classes, similarities)
    return namespace(similarities).where(same, similarities, -np.inf)


def nearest(queries: Matrix, gallery: Matrix, top: int) -> tuple[Indices, Matrix]:
    """Each query's `top` most similar rows, best first, and their similarities."""
    top, rows, values = min(top, len(gallery)), [], []
    for _, similarities in _blocks(queries, gallery):
        best = np.sort(np.argpartition(-similarities, top - 1, axis=1)[:, :top], axis=1)
        order = np.argsort(-np.take_along_axis(similarities, best, 1), axis=1, kind="stable")
        rows.append(np.take_along_axis(best, order, 1))
        values.append(np.take_along_axis(similarities, rows[-1], 1))
    return np.vstack(rows), np.vstack(values)
