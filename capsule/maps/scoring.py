"""Scoring a map, and the controls that make its score readable. Only this side of the fit sees the truth."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule import draws
from capsule.maps import retrieval
from capsule.maps.blind import Subspace
from capsule.maps.retrieval import Queries
from capsule.maps.split import Split
from capsule.parallel import each
from capsule.solvers.arrays import Array, Indices, Matrix, on_host, place
from capsule.solvers.linear import cross, mean_direction, polar, prepare, random_map, ridge, spanned

Scores = dict[str, dict[str, Any]]

FOLDS = 5
PAIRS_AT_ONCE = 8_192
# The nulls only need to show what luck scores, and there are many of them.
NULL_TRAINING_PAIRS = 2_048
NULL_SCORED_PAIRS = 1_000


class Gallery(NamedTuple):
    """The scored rows of both sides. If `paired`, row i of x belongs to row i of y."""

    x: Array
    y: Array
    paired: bool
    x_classes: Indices | None = None
    y_classes: Indices | None = None

    def prepared(self, x_mean: Matrix, y_mean: Matrix, device: str) -> "Gallery":
        return self._replace(
            x=place(prepare(self.x, x_mean), device), y=place(prepare(self.y, y_mean), device)
        )


def prepared_pairs(
    x: NDArray[Any], y: NDArray[Any], pairs: Indices, x_mean: Matrix, y_mean: Matrix, device: str
) -> Iterator[tuple[Array, Array]]:
    for first in range(0, len(pairs), PAIRS_AT_ONCE):
        x_rows, y_rows = pairs[first : first + PAIRS_AT_ONCE].T
        yield place(prepare(x[x_rows], x_mean), device), place(prepare(y[y_rows], y_mean), device)


def moments(
    x: NDArray[Any], y: NDArray[Any], pairs: Indices, x_mean: Matrix, y_mean: Matrix, device: str
) -> tuple[Matrix, Matrix]:
    """X'X and X'Y of the prepared pairs."""
    gram, products = np.zeros((x.shape[1], x.shape[1])), np.zeros((x.shape[1], y.shape[1]))
    for x_block, y_block in prepared_pairs(x, y, pairs, x_mean, y_mean, device):
        gram += on_host(x_block.T @ x_block)
        products += on_host(x_block.T @ y_block)
    return gram, products


def _queries(gallery: Gallery, matrix: Matrix, asked: slice = slice(None)) -> list[Queries]:
    x, y = retrieval.cosine_factors(gallery.x, gallery.y, matrix)
    partners = np.arange(len(x))[asked] if gallery.paired else None
    sides = [(x, gallery.x_classes), (y, gallery.y_classes)]
    return [
        retrieval.count(queries[asked], others, partners, None if own is None else own[asked], theirs)
        for (queries, own), (others, theirs) in (sides, sides[::-1])
    ]


def _scores(gallery: Gallery, folds: list[list[Queries]]) -> Scores:
    forward, backward = map(retrieval.pooled, zip(*folds, strict=True))
    return {
        "x_to_y": retrieval.measures(forward, len(gallery.y)),
        "y_to_x": retrieval.measures(backward, len(gallery.x)),
    }


def score(gallery: Gallery, matrix: Matrix) -> Scores:
    return _scores(gallery, [_queries(gallery, matrix)])


def foscttm(x: Array, y: Array, matrix: Matrix | None = None) -> float:
    """From x to y, for prepared rows that are paired in order. Without a map, they share a space."""
    x, y = (x, y) if matrix is None else retrieval.cosine_factors(x, y, matrix)
    ranks = retrieval.count(x, y, np.arange(len(x))).partner
    assert ranks is not None
    return retrieval.foscttm(ranks, len(y))


def paired_controls(
    x: NDArray[Any], y: NDArray[Any], split: Split, gallery: Gallery, device: str
) -> dict[str, Scores]:
    """Procrustes and ridge on true pairs. No query is scored by a map that was trained on it."""
    stride = FOLDS if split.overlapping else 1
    found: dict[str, list[list[Queries]]] = {"paired": [], "ridge": []}
    for asked in (slice(fold, None, stride) for fold in range(stride)):
        training = split.training[~np.isin(split.training[:, 0], split.scored[asked, 0])]
        means = mean_direction(x[training[:, 0]]), mean_direction(y[training[:, 1]])
        gram, products = moments(x, y, training, *means, device)
        prepared = gallery.prepared(*means, device)
        found["paired"].append(_queries(prepared, polar(products / len(training)), asked))
        found["ridge"].append(_queries(prepared, ridge(gram, products), asked))
    return {name: _scores(gallery, folds) for name, folds in found.items()}


def null_controls(
    x: NDArray[Any], y: NDArray[Any], split: Split, gallery: Gallery, count: int, seed: int, device: str
) -> tuple[dict[str, Scores], list[float]]:
    """Maps that know nothing: the first two scored in full, and the FOSCTTM of all."""
    x_rows, y_rows = split.training.T
    means = mean_direction(x[x_rows]), mean_direction(y[y_rows])
    [(paired_x, paired_y)] = prepared_pairs(x, y, split.training[:NULL_TRAINING_PAIRS], *means, device)
    gallery = gallery.prepared(*means, device)
    (x_basis, short_x), (y_basis, short_y) = map(spanned, (on_host(paired_x), on_host(paired_y)))

    def null(index: int) -> Matrix:
        if index % 2:
            return random_map(seed, "map/random", index, x.shape[1], y.shape[1])
        # One cycle through all the pairs, so that none keeps its partner.
        order = draws.shuffle(seed, "map/shuffled", index, len(paired_x))
        return Subspace(x_basis, y_basis).lift(polar(cross(short_x[order], short_y[np.roll(order, -1)])))

    few_x, few_y = gallery.x[:NULL_SCORED_PAIRS], gallery.y[:NULL_SCORED_PAIRS]
    luck = each(lambda index: foscttm(few_x, few_y, null(index)), range(count))
    return {"shuffled": score(gallery, null(0)), "random": score(gallery, null(1))}, luck
