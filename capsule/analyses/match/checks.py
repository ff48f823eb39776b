"""Which rows take part, and what is refused before any cell runs."""

import numpy as np

from capsule.analyses.match.manifest import FEWEST_ITEMS, MOST_ITEMS, Condition, MatchManifest
from capsule.analyses.match.maths.fields import Assignment
from capsule.draws import shuffle
from capsule.errors import InputError, listed
from capsule.study.items import Array, Items
from capsule.study.manifest import Side

SMALLEST, LARGEST = 1e-100, 1e100
# Distances computed in float32 miss symmetry and a zero diagonal by up to this share of the largest.
FLOAT32_SLACK = 2e-3


def rows_of(
    manifest: MatchManifest, items: Items, count: int | None = None, seed: int = 0
) -> dict[Side, Assignment]:
    """The stored rows that take part, or `count` of them; if a truth is known, pair by pair."""
    if not manifest.paired:
        return {"x": np.arange(len(items.ids("x"))), "y": np.arange(len(items.ids("y")))}
    x_rows, y_rows = items.partners()
    drawn = np.sort(shuffle(seed, "match/items", 0, len(x_rows))[:count])
    return {"x": x_rows[drawn], "y": y_rows[drawn]}


def check_items(manifest: MatchManifest, items: Items) -> None:
    n, other = map(len, rows_of(manifest, items).values())
    if n != other:
        raise InputError(
            f"Matching is one to one, but x has {n:,} rows and y has {other:,}. "
            "Give equally many, or fit a map with `capsule align`."
        )
    if n < FEWEST_ITEMS:
        raise InputError(
            f"Matching needs at least {FEWEST_ITEMS} items to tell anything apart; there are {n}. "
            "Give more, and check that the sides' ids agree."
        )
    for name, condition in (manifest.match.conditions or {"": Condition()}).items():
        if condition.items and condition.items > n:
            raise InputError(
                f"The condition {name} draws {condition.items:,} items, but there are {n:,}. "
                "Lower its `items`."
            )
        if not condition.items and n > MOST_ITEMS:
            raise InputError(
                f"Matching holds every distance in memory, so it takes at most {MOST_ITEMS:,} items; there "
                f"are {n:,}. Choose fewer, or fit a map with `capsule align`."
            )


def check_view(manifest: MatchManifest, items: Items, side: Side, name: str, array: Array) -> None:
    view, settings = getattr(manifest, side)[name], manifest.match
    source, rows = view.file or f"{side}.{name}", np.sort(rows_of(manifest, items)[side])
    ids = np.array(items.ids(side), dtype=object)[rows]
    if view.distances:
        matrix = array[np.ix_(rows, rows)]
        _check_sizes(matrix, source, ids, needs_length=False)
        _check_distances(matrix, source, [*ids], settings.distance)
        return
    _check_sizes(array[rows], source, ids, needs_length=settings.distance == "cosine")
    width = array.shape[1]
    for condition in settings.conditions.values():
        if side == "y" and condition.omit:
            for factor in condition.omit:
                if (end := settings.factors[factor][1]) > width:
                    raise InputError(
                        f"{source} has {width} columns, but the factor {factor} ends at {end}. "
                        "Correct it under [match.factors]."
                    )
            without = f"{source} without {listed(condition.omit)}"
            if not (kept := settings.kept_columns(condition, width)):
                raise InputError(f"{without} has no column left. Omit fewer factors.")
            _check_sizes(array[rows][:, kept], without, ids, needs_length=settings.distance == "cosine")


def _check_sizes(values: Array, source: str, ids: Array, *, needs_length: bool) -> None:
    sizes = np.abs(values).max(axis=1).astype(np.float64)
    if (extreme := (sizes > LARGEST) | ((sizes > 0) & (sizes < SMALLEST))).any():
        raise InputError(f"{source}: rescale it. Values of row {listed([*ids[extreme]])} are beyond 1e±100.")
    if needs_length and not sizes.all():
        raise InputError(
            f"{source}: row {listed([*ids[sizes == 0]])} is all zeros, so it has no cosine distance. "
            "Remove it, or use Euclidean distance."
        )


def _check_distances(matrix: Array, source: str, ids: list[str], kind: str) -> None:
    slack = FLOAT32_SLACK * np.abs(matrix).max()
    faults = {
        "the diagonal must be zero (for similarities, give 1 minus them)": np.diag(
            abs(matrix.diagonal()) > slack
        ),
        "distances cannot be negative": matrix < -slack,
        "the matrix must be symmetric": np.abs(matrix - matrix.T) > slack,
        "a cosine distance is at most 2": (matrix > 2 + slack) & (kind == "cosine"),
    }
    for rule, broken in faults.items():
        for row, column in np.argwhere(broken)[:1]:
            raise InputError(
                f"{source}: {rule}, but row {ids[row]}, column {ids[column]} is {matrix[row, column]}. "
                "Correct the matrix, or give the features instead."
            )
