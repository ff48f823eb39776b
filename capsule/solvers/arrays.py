"""The array namespace of the dense work: NumPy, or torch on some device.

Dense kernels use only what the two share, so there is one code path. Combinatorial kernels take NumPy arrays.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from capsule.errors import InputError

Array: TypeAlias = Any  # a NumPy array or a torch tensor
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.integer[Any]]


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
    xp = namespace(array)
    return xp.asarray(array, dtype=xp.float32)


def numbered(names: Sequence[str]) -> tuple[Indices, dict[str, int]]:
    """Each name as a number, in order of first appearance."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names]), numbers


def compact(indices: Indices) -> Indices:
    """In the smallest type that holds them, for storing."""
    return indices.astype(np.min_scalar_type(indices.max()))
