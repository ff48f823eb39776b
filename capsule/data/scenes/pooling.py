"""Sets of vectors to one vector each. Everything here is fitted within one modality, never on pairs."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh

from capsule.errors import InputError
from capsule.solvers.arrays import Matrix
from capsule.solvers.linear import unit

# Added to the within-scene scatter, as a share of its mean variance: it has few members for its width.
SHRINKAGE = 0.1


def pool(sets: Sequence[Matrix], width: int | None, discriminant: float | None) -> Matrix:
    """The mean of each set's centred, projected unit vectors.

    The inner product of two results is the set kernel: the mean cosine over all pairs of members.
    """
    sets = [unit(members) for members in sets]
    centre = np.concatenate(sets).mean(axis=0)
    sets = [members - centre for members in sets]
    if width and width > len(centre):
        raise InputError(
            f"sets.width is {width}, but the encoder's vectors have only {len(centre)} values. Lower it."
        )
    if width or discriminant is not None:
        directions = _principal(sets) if discriminant is None else _discriminant(sets, discriminant)
        sets = [members @ directions[:, ::-1][:, :width] for members in sets]
    return np.array([unit(members).mean(axis=0) for members in sets])


def _principal(sets: Sequence[Matrix]) -> Matrix:
    members = np.concatenate(sets)
    return eigh(members.T @ members)[1]


def _discriminant(sets: Sequence[Matrix], power: float) -> Matrix:
    """Fisher's directions, with each scene as a class, each scaled by its eigenvalue to `power`."""
    means = np.array([members.mean(axis=0) for members in sets])
    deviations = np.concatenate([members - mean for members, mean in zip(sets, means, strict=True)])
    within = deviations.T @ deviations / len(deviations)
    if within.trace() < 1e-12:
        raise InputError(
            "sets.discriminant needs scenes with several different segments or descriptions. "
            "Give more of them, or leave it out."
        )
    within += SHRINKAGE * within.trace() / len(within) * np.eye(len(within))
    values, directions = eigh(means.T @ means / len(means), within)
    # Directions in which the scenes do not differ are arbitrary, so they get no weight at any power.
    return directions * np.where(values > 1e-10 * values.max(), np.abs(values) ** power, 0)
