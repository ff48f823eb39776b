"""What a caller of the Python API passes, as NumPy's arrays and Python's integers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from capsule.errors import InputError
from capsule.solvers.arrays import as_rows


def detached(given: Any) -> Any:
    """A torch tensor as an array, even one on a GPU, with a gradient or in bfloat16. Else it is unchanged."""
    if not type(given).__module__.startswith("torch"):
        return given
    tensor = given.detach().cpu().to_dense()
    is_short = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_short else tensor).numpy()


def matrix(given: ArrayLike, name: str) -> NDArray[Any]:
    """In its own type, since that is what a file of it would hold."""
    if hasattr(given, "toarray"):
        raise InputError(f"{name} is sparse. Pass {name}.toarray(), or its leading principal components.")
    if np.ma.is_masked(given):  # NumPy would drop the mask, and use what lies under it.
        raise InputError(f"{name} has masked entries. Fill them in, or remove their rows.")
    return as_rows(detached(given), name)


def real_matrix(given: ArrayLike, name: str) -> NDArray[Any]:
    """Ready for arithmetic, which would overflow in a small integer type."""
    rows = matrix(given, name)
    return rows if rows.dtype.kind == "f" else rows.astype(np.float64)


def integer(given: object, name: str, least: int = 0) -> int:
    if isinstance(given, bool) or not isinstance(given, int | np.integer) or given < least:
        raise InputError(f"{name} must be an integer, {least} or more, not {given!r}.")
    return int(given)
