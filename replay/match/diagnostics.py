"""A cell's diagnostics: three readings of each, and the reported value against them."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from replay.errors import quote
from replay.match import measures
from replay.match.fields import STRETCHES, Field, Floats, correlation, entries_of, root_mean_square
from replay.shapes import agree, is_number, require, require_keys

MEASURED = (
    *("effective_rank_x", "effective_rank_y", "directions_x", "directions_y", "hubness_x", "hubness_y"),
    *("hubless_pearson", "cka", "shared_directions", "shared_null", "shared_dimension", "neighbour_overlap"),
    *("hub_pearson", "residual_pearson"),
)
SHIFTS = [0, -1, 1]  # Which way 0.7 moves in the reading of each stretch.
COARSEST, LEAST_RESIDUAL, LEAST_SQUARED_SPREAD, SHARED_COSINE = 1e-10, 1e-3, 1e-6, 0.7
LEAST_HUBS, LEAST_HUB_PRODUCT = 1e-3, 1e-3
FEWEST_ROWS_FOR_THIRDS = 12

Readings = dict[str, list[Any]]  # For each diagnostic, its three readings.


def check_diagnostics(
    reported: Any,
    x: Field,
    y: Field,
    paired: bool,
    squared: bool,
    seed: int,
    where: str,
    absent: Collection[str] = (),
) -> tuple[dict[str, Any], bool]:
    """The diagnostics as defined, and whether any is borderline. The record's format lacks the `absent`."""
    keys = [key for key in MEASURED if key not in absent]
    require_keys(reported, ["critical_correlation", *keys], where := f"{where}, diagnostics")
    critical = math.sqrt(4 * math.log(x.n) / x.n)
    agree(reported["critical_correlation"], critical, "critical_correlation", where, 1e-12)
    readings, margin = take_readings(x, y, paired, squared, seed)
    disagreements = [_check_one(reported[key], readings[key], margin, key, where) for key in keys]
    defined = {key: readings[key][0] for key in keys}
    return {"critical_correlation": critical} | defined, any(disagreements)


def take_readings(x: Field, y: Field, paired: bool, squared: bool, seed: int) -> tuple[Readings, float]:
    """The readings and their relative margin. If paired, y's rows are in the order of their partners."""
    coarseness = [x.coarseness, y.coarseness]
    fine = [max(coarseness) <= stretch * COARSEST for stretch in STRETCHES]
    margin = 1e-6 + 1e7 * sum(coarseness)
    readings = _read(x, y, paired, squared, seed, margin) if any(fine) else {}
    return {key: _null_unless(fine, readings.get(key, [None] * 3)) for key in MEASURED}, margin


def _check_one(found: Any, readings: list[Any], margin: float, key: str, where: str) -> bool:
    """Whether the readings disagree, once the reported value is found to fit them."""
    numbers = [reading for reading in readings if reading is not None]
    if not numbers:
        agree(found, None, key, where)
        return False
    low, high = min(numbers), max(numbers)
    whole = type(low) is int
    margin = 0 if whole else margin * max(1, abs(low), abs(high))
    typed = type(found) is int if whole else is_number(found)
    fits = None in readings if found is None else typed and low - margin <= found <= high + margin
    expected = " or ".join(map(quote, dict.fromkeys(readings))) + ("" if whole else f" (within {margin:.1e})")
    require(fits, key, where, expected, found)
    return None in readings or high - low > margin


def _read(x: Field, y: Field, paired: bool, squared: bool, seed: int, margin: float) -> Readings:
    readings: Readings = {}
    leading = {}
    for side, field in {"x": x, "y": y}.items():
        eigenvalues, vectors = np.linalg.eigh(field.gram())
        counts = [measures.directions(eigenvalues[::-1], stretch) for stretch in STRETCHES]
        leading[side] = vectors[:, ::-1][:, : max(counts)].copy()
        del vectors  # To make room for the other side's.
        readings[f"directions_{side}"] = counts
        readings[f"effective_rank_{side}"] = [measures.effective_rank(eigenvalues)] * 3
        readings[f"hubness_{side}"] = [1 - (root_mean_square(_residual(field)) / field.spread) ** 2] * 3
    if paired:
        readings["hubless_pearson"] = _hubless_pearson(x, y)
        readings["cka"] = _euclidean_cka(x, y) if squared else readings["hubless_pearson"]
        readings |= _hubs_and_rests(x, y)
        readings["neighbour_overlap"] = measures.neighbour_overlaps(x, y)
        sizes = list(zip(readings["directions_x"], readings["directions_y"], strict=True))
        readings |= _shared(leading["x"], leading["y"], sizes, seed, margin)
    return readings


def _residual(field: Field) -> Floats:
    """D[i, j] - h_i - h_j - the mean entry, as entries."""
    return field.without_hubs() - field.entries.mean()


def _null_unless(defined: list[bool], readings: list[Any]) -> list[Any]:
    return [reading if kept else None for reading, kept in zip(readings, defined, strict=True)]


def _exceed(cutoff: float, sizes: list[tuple[float, float]]) -> list[bool]:
    """For each reading, whether every size is above the cut-off times its unit."""
    return [all(size > stretch * cutoff * unit for size, unit in sizes) for stretch in STRETCHES]


def _hubless_pearson(x: Field, y: Field) -> list[float | None]:
    return _cosine(_residual(x), _residual(y), x, y)


def _cosine(first: Floats, second: Floats, x: Field, y: Field) -> list[float | None]:
    """The readings of the cosine between two sets of entries of mean 0, which are parts of `x` and of `y`."""
    sizes = [(root_mean_square(first), x.spread), (root_mean_square(second), y.spread)]
    defined = _exceed(LEAST_RESIDUAL, sizes)
    return _null_unless(defined, [correlation(first, second) if any(defined) else None] * 3)


def _hubs_and_rests(x: Field, y: Field) -> Readings:
    defined = _exceed(LEAST_HUBS, [(root_mean_square(field.hubs), field.spread) for field in (x, y)])
    if not any(defined):
        return {}
    rests = zip(_rests(x), _rests(y), strict=True)
    cosines = [_cosine(first, second, x, y)[index] for index, (first, second) in enumerate(rests)]
    return {
        "hub_pearson": _null_unless(defined, [correlation(x.hubs, y.hubs)] * 3),
        "residual_pearson": _null_unless(defined, cosines),
    }


def _rests(field: Field) -> list[Floats]:
    """For each reading, the entries R - T <R, T> / <T, T>, or R if T is too small.

    R is the field's residual and T that of g g', for the hub terms g (n,) at a root mean square of 1.
    """
    scaled = field.hubs / root_mean_square(field.hubs)
    product = _residual(Field(field.n, entries_of(np.outer(scaled, scaled)), 0.0))
    residual, size = _residual(field), root_mean_square(product)
    projected = _exceed(LEAST_HUB_PRODUCT, [(size, 1.0)])
    rest = residual - np.mean(residual * product) / size**2 * product if any(projected) else residual
    return [rest if taken else residual for taken in projected]


def _euclidean_cka(x: Field, y: Field) -> list[float | None]:
    """`hubless_pearson` of the squared entries. Those get squared again, so they are scaled first."""
    squares = [Field(field.n, (field.entries / field.size) ** 2, 0.0) for field in (x, y)]
    defined = _exceed(LEAST_SQUARED_SPREAD, [(field.spread, field.entries.mean()) for field in squares])
    return _null_unless(defined, _hubless_pearson(*squares) if any(defined) else [None] * 3)


def _shared(u: Floats, v: Floats, sizes: list[tuple[int, int]], seed: int, margin: float) -> Readings:
    """`sizes` has, for each reading, how many columns of `u` and of `v` are the leading spaces."""
    readings: Readings = {"shared_directions": [], "shared_null": [], "shared_dimension": []}
    for (x_columns, y_columns), shift in zip(sizes, SHIFTS, strict=True):
        spaces = u[:, :x_columns], v[:, :y_columns]
        counts = np.sum(measures.principal_cosines(*spaces, seed) > SHARED_COSINE + shift * margin, axis=1)
        dimension = measures.shared_dimension(*spaces, seed) if len(u) >= FEWEST_ROWS_FOR_THIRDS else None
        readings["shared_directions"].append(int(counts[0]))
        readings["shared_null"].append(float(counts[1:].mean()))
        readings["shared_dimension"].append(dimension)
    return readings
