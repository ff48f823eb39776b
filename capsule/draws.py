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
