"""Conditions: controlled changes to a field D of shape (n, n)."""

import numpy as np

from capsule.analyses.match.maths.fields import (
    ROUNDING,
    Assignment,
    Field,
    Matrix,
    gram,
    mean_square,
    reordered,
    without_hubs,
)

# An eigenvalue below this share of the largest, plus what the entries' rounding adds up to, is zero.
NULL = 5e-13


def _changed(field: Field, distances: Matrix) -> Field:
    result = Field.of(distances)
    added = result.rounding + ROUNDING * mean_square(field.distances) ** 0.5
    return result._replace(rounding=field.rounding + added)


def leading_basis(field: Field, rank: int, order: Assignment) -> Matrix:
    """The Gram matrix's leading eigenvectors, as the columns of an (n, at most `rank`) matrix.

    The choice among tied ones follows the order of the rows, and stored order may be the true pairing. So
    it is made in `order`, this side's own shuffle.
    """
    values, vectors = np.linalg.eigh(gram(reordered(field.distances, order)))
    positive = np.count_nonzero(values > NULL * np.abs(values).max() + 5 * len(values) * field.rounding)
    return np.ascontiguousarray(vectors[np.argsort(order), ::-1][:, : min(rank, int(positive))])


def truncated(field: Field, basis: Matrix) -> Field:
    """Classical scaling: (K[i, i] + K[j, j]) / 2 - K[i, j], with K = BB' gram(D) BB' for a basis B (n, r)."""
    kept = basis @ (basis.T @ gram(field.distances) @ basis) @ basis.T
    return _changed(field, np.add.outer(kept.diagonal(), kept.diagonal()) / 2 - kept)


def noisy(field: Field, level: float, normals: Matrix) -> Field:
    """D[i, j] + level * spread * z[i, j]. `normals` has z for i < j, of shape (n (n - 1) / 2,)."""
    above = np.zeros_like(field.distances)
    above[~np.tri(len(above), dtype=bool)] = level * field.spread * normals
    return _changed(field, field.distances + (above + above.T))


def hubless(field: Field) -> Field:
    return _changed(field, without_hubs(field.distances))
