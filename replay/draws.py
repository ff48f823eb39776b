"""The hash streams from which every draw comes."""

from hashlib import shake_256

import numpy as np
from numpy.typing import NDArray


def stream(seed: int, purpose: str, index: int, words: int) -> NDArray[np.uint64]:
    """The first words of SHAKE-256("rosetta-capsule|seed|purpose|index")."""
    text = f"rosetta-capsule|{seed}|{purpose}|{index}"
    return np.frombuffer(shake_256(text.encode()).digest(8 * words), "<u8")


def shuffle(n: int, seed: int, purpose: str, index: int = 0) -> NDArray[np.intp]:
    """0 to n - 1, in increasing order of their words."""
    return np.argsort(stream(seed, purpose, index, n), kind="stable")


def normal(count: int, seed: int, purpose: str, index: int = 0) -> NDArray[np.float64]:
    """z_k = sqrt(-2 ln(1 - v_2k)) cos(2 pi v_(2k+1)), where v is a word's top 53 bits as a fraction."""
    words = stream(seed, purpose, index, 2 * count)
    radii, turns = ((half >> np.uint64(11)) / 2.0**53 for half in (words[0::2], words[1::2]))
    return np.sqrt(-2 * np.log1p(-radii)) * np.cos(2 * np.pi * turns)
