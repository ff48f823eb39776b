"""The array namespace of the dense work: NumPy, or torch on some device.

Dense kernels use only what the two share, so there is one code path. Combinatorial kernels take NumPy arrays.
"""

import itertools
from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from capsule.errors import InputError
from capsule.parallel import blocks, each

Array: TypeAlias = Any  # a NumPy array or a torch tensor
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.integer[Any]]
Assignment: TypeAlias = NDArray[np.intp]  # A permutation p, which gives row i the partner p[i].

# A product of w multiplications is cut into about sqrt(w / this) tiles: larger ones get more, and larger.
SMALL_PRODUCT = 2**26
SHORTEST_CUT = 512  # BLAS is slow on narrow tiles.


def as_rows(given: ArrayLike, name: str) -> NDArray[Any]:
    """A caller's matrix, as NumPy's."""
    advice = f"{name} must be a dense matrix of real numbers, with a row for each item"
    try:
        rows = np.asarray(given)
        rows = rows.astype(np.float64) if rows.dtype == object and rows.ndim == 2 else rows
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{advice}: {error}") from None
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "biuf":
        raise InputError(
            f"{advice}. It is a {type(given).__name__} of shape {rows.shape} and type {rows.dtype}."
        )
    return rows


def place(array: NDArray[Any], device: str) -> Array:
    """On `cpu` an array stays NumPy's. `cuda` is torch's GPU, and `torch-cpu` runs that code without one."""
    if device == "cpu":
        return array
    import torch

    # Reduced-precision products would void the assignments' certificates.
    torch.set_float32_matmul_precision("highest")
    return torch.tensor(array, device=device.removeprefix("torch-"))


def namespace(array: Array) -> ModuleType:
    if isinstance(array, np.ndarray):
        return np
    import torch

    return torch


def like(array: NDArray[Any], other: Array) -> Array:
    """`array` with the library, device and type of `other`."""
    if isinstance(other, np.ndarray):
        return array.astype(other.dtype, copy=False)
    return other.new_tensor(array)


def on_host(array: Array) -> NDArray[Any]:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def single(array: Array) -> Array:
    """In float32."""
    xp = namespace(array)
    return xp.asarray(array, dtype=xp.float32)


def double(array: Array) -> Array:
    """In float64."""
    xp = namespace(array)
    return xp.asarray(array, dtype=xp.float64)


def looked_up(table: Array, places: Array) -> Array:
    """table[floor(places)], for places that are not negative. Those past the end get the last entry."""
    if isinstance(places, np.ndarray):
        return table.take(places.astype(np.intp), mode="clip")
    return table[places.clip(max=len(table) - 1).long()]


def product(left: Array, right: Array) -> Array:
    """`left @ right` for matrices, on all threads. The shapes alone decide the tiles, and so the rounding."""
    if not isinstance(left, np.ndarray):
        return left @ right
    result = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    tile, count = [max(side, 1) for side in result.shape], 1
    while count**2 * SMALL_PRODUCT < result.size * len(right) and max(tile) >= SHORTEST_CUT:
        tile[tile.index(max(tile))] = (max(tile) + 1) // 2
        count *= 2

    def fill(part: tuple[slice, ...]) -> None:
        np.matmul(left[part[0]], right[:, part[1]], out=result[part])

    each(fill, itertools.product(*map(blocks, result.shape, tile)))
    return result


def numbered(names: Sequence[str]) -> tuple[Indices, dict[str, int]]:
    """Each name as a number, in order of first appearance."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names]), numbers


def compact(indices: Indices) -> Indices:
    """In the smallest type that holds them, for storing."""
    return indices.astype(np.min_scalar_type(indices.max()))
