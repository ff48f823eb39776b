"""Factorizations from exact products, since LAPACK's differ in their last bits between machines."""

from math import sqrt

import numpy as np

from replay.align.population.arithmetic import FULL, rounded, unit, whole, whole_rows
from replay.align.rows import Matrix
from replay.deadline import Deadline

LEAST_PIVOT = 1e-7
LEAST_VARIANCE = 1e-5
SIGN_STEPS = 7 * [(2.25, 1.5)] + 3 * [(1.5, 0.5)]


def whitener(gram: Matrix) -> Matrix:
    """The inverse of the Cholesky factor of G (r, r), with a row of zeros for each small pivot."""
    size, least = len(gram), LEAST_PIVOT * np.abs(gram).max()
    tableau = np.hstack([gram, np.eye(size)])
    for i, row in enumerate(tableau):
        if (pivot := row[i]) > least:
            live = slice(i + 1, size + i + 1)  # No earlier column is read again, and the row's later are 0.
            tableau[i + 1 :, live] -= (row[i + 1 : size, None] / pivot) * row[live]
            row /= sqrt(pivot)
        else:
            row[:] = 0
    return tableau[:, size:]


def orthonormal(rows: Matrix) -> Matrix:
    """Gram-Schmidt, to rows of length F."""
    rows = unit(rows, FULL)
    rows = unit(whole_rows(whitener(rows @ rows.T)) @ rows, FULL)
    return rows[rows.any(axis=1)] if rows.any() else rows[:1]


def axes(gram: Matrix, rows: Matrix, steps: int, deadline: Deadline) -> tuple[Matrix, Matrix]:
    """The leading eigenvectors of a G that is whole already, and their eigenvalues over the largest."""
    for _ in range(steps):
        deadline.check()
        rows = orthonormal(rows @ gram)
    variances = (rounded(rows @ gram, FULL) * rows).sum(axis=1)
    variances /= max(variances.max(), 1)
    count = max(int(np.count_nonzero(variances > LEAST_VARIANCE)), 1)
    return rows[:count], np.maximum(variances[:count], 0)


def sign(matrix: Matrix) -> Matrix:
    """Nearly F times the polar factor, by Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return sign(matrix.T).T
    coarse = rounded(whole(matrix), 16)
    gram = rounded(coarse @ coarse.T, 2**22)
    bound = sqrt(sqrt(max((gram * gram).sum(), 1))) * 2**11  # On the largest singular value.
    factor = np.rint(coarse * (FULL / bound))
    for linear, cubic in SIGN_STEPS:
        cube = rounded(factor @ factor.T, FULL) @ factor / FULL
        factor = np.rint(linear * factor - cubic * cube)
    return factor
