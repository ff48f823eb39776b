"""Random draws that a replayer can repeat on any machine, as `docs/record-format.md` defines them.

NumPy's generators may change between versions, and stored indices could be cherry-picked.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray


def words(seed: int, purpose: str, index: int, count: int) -> NDArray[np.uint64]:
    """The first `count` 64-bit words of the stream named by (seed, purpose, index)."""
    name = f"rosetta-capsule|{seed}|{purpose}|{index}"
    return np.frombuffer(hashlib.shake_256(name.encode()).digest(8 * count), dtype="<u8")


def shuffle(seed: int, purpose: str, index: int, count: int) -> NDArray[np.intp]:
    """0 .. count - 1 in the order of their words."""
    return np.argsort(words(seed, purpose, index, count), kind="stable")


def uniform(seed: int, purpose: str, index: int, count: int) -> NDArray[np.float64]:
    """Numbers in [0, 1), from each word's top 53 bits."""
    return (words(seed, purpose, index, count) >> np.uint64(11)) * 2.0**-53


def normal(seed: int, purpose: str, index: int, count: int) -> NDArray[np.float64]:
    """Standard normal numbers by Box and Muller's transform, each from two uniform ones."""
    radius, angle = uniform(seed, purpose, index, 2 * count).reshape(count, 2).T
    return np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle)
