"""Linear algebra that gives the same bits on every processor, BLAS and GPU.

Sums round differently in different orders, unless they do not round at all. So whatever is summed here is a
whole number, and small enough for its type. The rest is arithmetic on single entries, which IEEE 754 fixes.
`docs/population-format.md` defines each function, and shows that the sums are small enough.
"""

import numpy as np

from capsule import draws
from capsule.solvers.arrays import Array, Matrix, double, namespace, product

FINE = 2.0**19  # 2^14 products of such numbers can be summed in float64.
WEAKEST_PIVOT = 1e-7
FAINTEST_AXIS = 1e-5
SETTLING_STEPS = 3


def largest(rows: Array) -> Array:
    """The largest magnitude in each of the rows (..., d), of shape (..., 1). It is 1 for a row of zeros."""
    found = namespace(rows).amax(abs(rows), -1)[..., None]
    return found + (found == 0)


def whole_rows(rows: Array) -> Array:
    """Each of the rows (..., d), scaled so that its largest entry is `FINE`, and rounded."""
    rows = double(rows)
    return (rows / largest(rows) * FINE).round()


def whole(matrices: Array) -> Array:
    """The same for each of the matrices (..., r, s)."""
    return whole_rows(matrices.reshape(*matrices.shape[:-2], -1)).reshape(matrices.shape)


def unit(rows: Array, length: float) -> Array:
    """Each of the rows (..., d), scaled to a length that is a power of two, and rounded."""
    rows = whole_rows(rows)
    lengths = namespace(rows).sqrt((rows * rows).sum(-1).clip(1))
    return (rows / lengths[..., None] * length).round()


def dot(first: Matrix, second: Matrix) -> float:
    """The sum of the entries' products, for whole matrices. It may pass 2^53, so it is taken in integers."""
    return float(sum((first.astype(np.int64) * second.astype(np.int64)).sum(-1).tolist()))


def noise(seed: int, purpose: str, index: int, *shape: int) -> Matrix:
    """Whole numbers from -2^11 to 2^11 - 1, evenly."""
    words = draws.words(seed, purpose, index, int(np.prod(shape)))
    return (words >> np.uint64(52)).reshape(shape) - 2.0**11


def log2(values: Matrix) -> Matrix:
    """Within 2e-5, for positive values. Libraries' logarithms differ in their last bits."""
    mantissa, exponent = np.frexp(values)
    z = (mantissa - 1) / (mantissa + 1)
    square = z * z
    return exponent + z * (2.88539 + square * (0.961797 + square * (0.577078 + square * 0.45)))


def power(values: Matrix, sixteenths: int) -> Matrix:
    """values^(sixteenths / 16), from square roots and products."""
    root, result = np.sqrt(np.sqrt(np.sqrt(np.sqrt(values)))), np.ones_like(values)
    for _ in range(sixteenths):
        result = result * root
    return result


def whitener(gram: Matrix) -> Matrix:
    """A triangular T with T G T' = I, for a symmetric G (r, r): the inverse of its Cholesky factor.

    Where a pivot is negligible or negative, T has a row of zeros.
    """
    count, least = len(gram), WEAKEST_PIVOT * abs(gram).max()
    work = np.hstack([gram, np.eye(count)])
    for i in range(count):
        pivot = work[i, i : count + i + 1]
        if pivot[0] > least:
            work[i + 1 :, i : count + i + 1] -= (pivot[1 : count - i] / pivot[0])[:, None] * pivot
            pivot /= np.sqrt(pivot[0])
        else:
            work[i] = 0
    return work[:, count:]


def orthonormal(rows: Matrix) -> Matrix:
    """Gram-Schmidt on the rows (r, d) in turn, to the length `FINE`. One that adds nothing is dropped."""
    rows = unit(rows, FINE)
    rows = unit(whole_rows(whitener(rows @ rows.T)) @ rows, FINE)
    return rows[rows.any(1)] if rows.any() else rows[:1]


def leading_axes(matrix: Matrix, start: Matrix, steps: int) -> tuple[Matrix, Matrix]:
    """Nearly the leading axes of a covariance (d, d), as rows, and their variances over the largest.

    It is orthogonal iteration from the whole rows `start`, (r, d). Axes that are only rounding go.
    """
    matrix, axes = whole(matrix), start
    for _ in range(steps):
        axes = orthonormal(product(axes, matrix))
    values = ((product(axes, matrix) / FINE).round() * axes).sum(1)
    shares = values / max(values.max(), 1)
    kept = max(np.count_nonzero(shares > FAINTEST_AXIS), 1)
    return axes[:kept], shares[:kept].clip(0)


def polar(matrix: Array, steps: int) -> Array:
    """Nearly the polar factor of a matrix (r, s), times `FINE`, by Newton and Schulz's iteration.

    Each step about doubles the small singular values. The last few settle all others at 1.
    """
    if len(matrix) > matrix.shape[1]:
        return polar(matrix.T, steps).T
    rough = (whole(matrix) * 2.0**-4).round()
    square = (product(rough, rough.T) * 2.0**-22).round()
    # The fourth root of the sum of the singular values' fourth powers is a little over the largest.
    bound = np.sqrt(np.sqrt(max(float((square * square).sum()), 1.0))) * 2.0**11
    factor = (rough * (FINE / bound)).round()
    for step in range(steps):
        cube = product((product(factor, factor.T) * (1 / FINE)).round(), factor) * (1 / FINE)
        grow, pull = (2.25, 1.5) if step < steps - SETTLING_STEPS else (1.5, 0.5)
        factor = (grow * factor - pull * cube).round()
    return factor
