"""Which rows a solver sees, and which are scored. Pairs are arrays of (row of x, row of y)."""

from hashlib import sha256
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsule.draws import shuffle
from capsule.errors import InputError
from capsule.solvers.arrays import Indices

FEWEST_SCORED, FEWEST_FIT = 5, 2
NO_PAIRS = np.empty((0, 2), np.intp)


class Split(NamedTuple):
    x: Indices  # The solver's rows, in stored order.
    y: Indices
    known: Indices
    fit: Indices
    scored: Indices
    overlapping: bool  # Nothing is held out: the scored pairs are the fit pairs.

    @property
    def training(self) -> Indices:
        return np.vstack([self.fit, self.known])


def unpaired(x_count: int, y_count: int, known: Indices) -> Split:
    x, y = _solver_rows((x_count, y_count), known, NO_PAIRS)
    return Split(x, y, known, NO_PAIRS, NO_PAIRS, overlapping=False)


def paired(
    x_count: int,
    y_count: int,
    truth: Indices,
    known: Indices | int,
    holdout: int | Literal["fifth"] | NDArray[np.bool_],
    seed: int,
    arrays: tuple[NDArray[Any], NDArray[Any]] | None = None,
) -> Split:
    """Hold out some true pairs, and give the solver disjoint halves of the rest.

    `holdout` says how many, or marks the rows of x whose pairs they are. Given the two `arrays`, a pair
    that repeats another takes no part: it could be scored on its own copy.
    """
    pairs = truth if isinstance(known, int) else truth[~np.isin(truth[:, 0], known[:, 0])]
    pairs = pairs[shuffle(seed, "map/split", 0, len(pairs))]
    count = len(pairs)
    if arrays:
        pairs = _without_copies(pairs, NO_PAIRS if isinstance(known, int) else known, *arrays)
    copies = count - len(pairs)
    if isinstance(known, int):
        known, pairs = pairs[:known], pairs[known:]
    if isinstance(holdout, np.ndarray):
        held, overlapping = holdout[pairs[:, 0]], False
    else:
        held = np.arange(len(pairs)) < (len(pairs) // 5 if holdout == "fifth" else holdout)
        overlapping = holdout == 0
    fit, scored = pairs[~held], pairs if overlapping else pairs[held]
    if len(scored) < FEWEST_SCORED or len(fit) < FEWEST_FIT:
        raise InputError(
            f"Of {len(truth):,} true pairs, {f'{copies:,} only repeat others, ' if copies else ''}"
            f"{len(known):,} would be known, {len(scored):,} scored and "
            f"{len(fit):,} left to fit. At least {FEWEST_SCORED} must be scored and {FEWEST_FIT} left. "
            "Give more rows, or change the holdout; 0 scores on all rows."
        )
    half = len(fit) // 2
    halves = np.column_stack([fit[:half, 0], fit[half : 2 * half, 1]])
    x, y = _solver_rows((x_count, y_count), truth, halves)
    return Split(x, y, known, fit, scored, overlapping)


def _without_copies(pairs: Indices, known: Indices, x: NDArray[Any], y: NDArray[Any]) -> Indices:
    first: dict[bytes, int] = {}
    for place, (x_row, y_row) in enumerate(np.vstack([known, pairs]).tolist(), start=-len(known)):
        # Adding zero gives -0.0 the bytes of 0.0.
        first.setdefault(sha256((x[x_row] + 0).tobytes() + (y[y_row] + 0).tobytes()).digest(), place)
    return pairs[[place for place in first.values() if place >= 0]]


def _solver_rows(counts: tuple[int, int], hidden: Indices, shown: Indices) -> list[Indices]:
    """Each side's rows, less those of the `hidden` pairs that are not `shown`."""
    return [
        np.union1d(np.setdiff1d(np.arange(count), hidden[:, side]), shown[:, side])
        for side, count in enumerate(counts)
    ]
