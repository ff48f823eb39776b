"""Rows of features, as every analysis that compares rows by their cosine reads them: `map` and `overlap`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.errors import limit
from replay.record import Record
from replay.shapes import require

MOST_COLUMNS = 8_192


def read_view(record: Record, side: str, name: str) -> NDArray[Any]:
    """The view's array as it is stored, (n, d), once every row is found to have a direction."""
    features, where = record.features(side, name), f"features/{side}/{name}.npy"
    limit(features.shape[1], MOST_COLUMNS, "columns", where)
    zero_rows = np.flatnonzero(~features.any(axis=1)).tolist()
    require(not zero_rows, "array", where, "no rows of zeros", zero_rows)
    return features


def unit_rows(stored: NDArray[Any]) -> NDArray[np.float64]:
    """v / |v| in float64, for each row v of an (n, d) array with no row of zeros."""
    rows = stored.astype(np.float64)
    if stored.dtype == np.float64:  # Squares of float32 values cannot leave float64's range.
        rows /= np.abs(rows).max(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, np.newaxis]
    return rows


def blocks(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size`, which cover 0 to `count` - 1."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
