"""What a condition does to one side: the omitted columns, then truncation, noise and hub removal."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.draws import normal
from replay.match.fields import ROUNDING, Field, Floats, entries_of, root_mean_square
from replay.shapes import require

ORTHONORMAL = 1e-12
SLACK, EQUAL_EIGENVALUES = 1e-12, 1e-6  # Times L.


def omit_factors(array: NDArray[Any], factors: dict[str, list[int]], where: str) -> NDArray[Any]:
    kept = np.ones(array.shape[1], dtype=bool)
    for name, (first, end) in factors.items():
        expected = f"the factor {name} within {len(kept)} columns"
        require(end <= len(kept), "omit", where, expected, [first, end])
        kept[first:end] = False
    require(kept.any(), "omit", where, "a column that remains", 0)
    return array.compress(kept, axis=1)


def truncate(field: Field, rank: int, basis: NDArray[Any], where: str) -> tuple[Field, bool]:
    """The field (T[i, i] + T[j, j]) / 2 - T[i, j], with T = Q Q' G Q Q'; and whether Q was a free choice.

    The basis Q, (n, c), is the record's. Only eigenvalues are recomputed, to show that it is a leading one.
    """
    n, most = field.n, min(rank, field.n)
    fits = basis.dtype == np.float64 and basis.ndim == 2 and len(basis) == n and basis.shape[1] <= most
    expected = f"float64, {n} rows and at most {most} columns"
    require(fits, "basis", where, expected, f"{basis.dtype} {basis.shape}")

    def require_small(values: Any, bound: float, what: str) -> None:
        worst = float(np.max(values, initial=0))
        require(worst <= bound, "basis", where, f"{what} (within {bound:.1e})", worst)

    columns = basis.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):  # Huge entries fail this without a warning.
        require_small(np.abs(basis.T @ basis - np.eye(columns)), ORTHONORMAL, "orthonormal columns")
    gram = field.gram()
    eigenvalues = np.linalg.eigvalsh(gram)[::-1]
    largest = np.abs(eigenvalues).max()
    slack = SLACK * largest + 10 * n * field.rounding
    image = gram @ basis
    core = basis.T @ image
    require_small(np.abs(image - basis @ core), slack, "a space of eigenvectors, with no residual")
    kept = np.linalg.eigvalsh(core)[::-1]
    require_small(np.abs(kept - eigenvalues[:columns]), slack, "no difference from the leading eigenvalues")
    require_small(-kept, slack, "no negative eigenvalue kept")
    require_small(eigenvalues[columns:most], slack, f"no positive eigenvalue left out below rank {most}")

    truncated = basis @ core @ basis.T
    halves = truncated.diagonal() / 2
    following = eigenvalues[columns] if columns < n else 0
    free = following > slack and kept[-1] - following <= EQUAL_EIGENVALUES * largest
    return _after_step(field, entries_of(np.add.outer(halves, halves)) - entries_of(truncated)), bool(free)


def add_noise(field: Field, amount: float, seed: int, side: str) -> Field:
    """Each entry plus `amount` times s times a normal draw."""
    draws = normal(len(field.entries), seed, f"match/noise/{side}")
    return _after_step(field, field.entries + amount * field.spread * draws)


def remove_hubs(field: Field) -> Field:
    return _after_step(field, field.without_hubs())


def _after_step(field: Field, entries: Floats) -> Field:
    return Field(field.n, entries, field.rounding + ROUNDING * (field.size + root_mean_square(entries)))
