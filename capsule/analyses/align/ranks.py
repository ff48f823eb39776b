"""Where each query's target ranks in a gallery. Similarities are made a block at a time."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from capsule.parallel import blocks, each
from capsule.solvers.arrays import Array, Indices, Matrix, like, namespace, on_host, product
from capsule.solvers.linear import SHORTEST_IMAGE, factors, lengths

Result = TypeVar("Result")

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
    images = product(x, like(matrix, x)) if left is x else left
    return left / lengths(images, SHORTEST_IMAGE), right


def _by_block(function: Callable[[slice, Array], Result], queries: Array, gallery: Array) -> list[Result]:
    """`function` of each block of queries, and its similarities."""
    return each(
        lambda block: function(block, product(queries[block], gallery.T)),
        blocks(len(queries), max(1, BLOCK // len(gallery))),
        spread=isinstance(queries, np.ndarray),  # A GPU is kept busy by one.
    )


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
    xp = namespace(queries)

    def counts(block: slice, similarities: Array) -> dict[Target, Indices]:
        found: dict[Target, Indices] = {}
        ones, whole = np.ones(len(similarities), int), np.full(len(similarities), len(gallery))
        if offsets is not None:
            similarities += offsets
        if partners is not None:
            targets = similarities[np.arange(len(similarities)), partners[block]]
            found["partner"] = np.stack([*_count(similarities, targets), ones, whole])
        if classes is None:
            return found
        own, theirs = classes[0][block], classes[1]
        of_class = _only(similarities, own, theirs)
        closest = xp.amax(of_class, 1).clip(-1e30)  # Finite, even if the gallery lacks the class.
        hits = _count(of_class, closest)[1]
        found["class"] = np.stack([*_count(similarities, closest), hits, whole])
        if partners is not None:
            if not np.array_equal(wanted := theirs[partners[block]], own):
                of_class = _only(similarities, wanted, theirs)
            sizes = np.bincount(theirs)[wanted]
            found["partner in class"] = np.stack([*_count(of_class, targets), ones, sizes])[:, sizes > 1]
        return found

    parts = _by_block(counts, queries, gallery)
    targets = parts[0] if parts else {}
    return {target: Ranks(*np.hstack([part[target] for part in parts])) for target in targets}


def by_class_alone(classes: Indices) -> Ranks:
    """The partners' ranks for an oracle that knows only their `classes`."""
    sizes = np.bincount(classes)[classes]
    return Ranks(np.zeros_like(sizes), sizes, np.ones_like(sizes), np.full_like(sizes, len(sizes)))


def _only(similarities: Array, wanted: Indices, classes: Indices) -> Array:
    same = like(wanted, similarities)[:, None] == like(classes, similarities)
    return namespace(similarities).where(same, similarities, -np.inf)


def nearest(queries: Matrix, gallery: Matrix, top: int) -> tuple[Indices, Matrix]:
    """Each query's `top` most similar rows, best first, and their similarities."""
    top = min(top, len(gallery))

    def best_of(block: slice, similarities: Matrix) -> tuple[Indices, Matrix]:
        best = np.sort(np.argpartition(-similarities, top - 1, axis=1)[:, :top], axis=1)
        order = np.argsort(-np.take_along_axis(similarities, best, 1), axis=1, kind="stable")
        rows = np.take_along_axis(best, order, 1)
        return rows, np.take_along_axis(similarities, rows, 1)

    rows, values = zip(*_by_block(best_of, queries, gallery), strict=True)
    return np.vstack(rows), np.vstack(values)
