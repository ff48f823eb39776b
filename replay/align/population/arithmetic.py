"""Whole numbers held in floats, so that no sum rounds.

The order of the operations on each entry is the page's, and changing it changes the bits.
"""

import numpy as np

from replay.align.rows import Matrix

FULL = 2.0**19  # F: the largest entry of a whole matrix.
LENGTH = 2.0**11  # L: the length of a row.
NORM = 2.0**12  # The Frobenius norm of a candidate.
LOG_SERIES = (2.88539, 0.961797, 0.577078, 0.45)


def single(array: Matrix) -> Matrix:
    """For a product marked (32)."""
    return array.astype(np.float32, copy=False)


def double(array: Matrix) -> Matrix:
    return array.astype(np.float64, copy=False)


def rounded(array: Matrix, divisor: float | Matrix) -> Matrix:
    """round(A / divisor). A is float32 only where the divisor is a power of two, so that nothing is lost."""
    quotient = array / divisor
    return np.rint(quotient, out=quotient)


def whole(matrices: Matrix, axis: int | tuple[int, int] = (-2, -1)) -> Matrix:
    """round(A / max|A| * F), for a matrix or each of a stack."""
    matrices = double(matrices)
    largest = np.maximum(matrices.max(axis, keepdims=True), -matrices.min(axis, keepdims=True))
    largest[largest == 0] = 1
    scaled = matrices / largest
    scaled *= FULL
    return np.rint(scaled, out=scaled)


def whole_rows(rows: Matrix) -> Matrix:
    return whole(rows, -1)


def unit(rows: Matrix, length: float) -> Matrix:
    """Whole rows of nearly this length. A row of zeros stays one."""
    rows = whole_rows(rows)
    rows /= np.sqrt(np.maximum(np.einsum("...i,...i->...", rows, rows), 1))[..., None]
    rows *= length
    return np.rint(rows, out=rows)


def normal(matrices: Matrix) -> Matrix:
    """Each of a stack as a candidate, in float32."""
    return single(unit(matrices.reshape(len(matrices), -1), NORM)).reshape(matrices.shape)


def dot(left: Matrix, right: Matrix) -> float:
    """The sum of the entries of A * B, in Python's integers and then rounded once."""
    return float(sum((left.astype(np.int64) * right.astype(np.int64)).sum(axis=1).tolist()))


def power(values: Matrix, sixteenths: int) -> Matrix:
    """v^(j / 16) by square roots and products, which IEEE 754 fixes, as it does not fix `pow`."""
    root, product = np.sqrt(np.sqrt(np.sqrt(np.sqrt(values)))), np.ones_like(values)
    for _ in range(sixteenths):
        product = product * root
    return product


def log2(values: Matrix) -> Matrix:
    """A short series, for the same reason."""
    mantissa, exponent = np.frexp(values)
    ratio = (mantissa - 1) / (mantissa + 1)
    square, (first, second, third, fourth) = ratio * ratio, LOG_SERIES
    return exponent + ratio * (first + square * (second + square * (third + square * fourth)))
