"""Orthogonal Procrustes."""

import numpy as np

from replay.align.aligners import Aligner, Given, Rebuilt
from replay.align.certificates import polar_within
from replay.align.rows import in_blocks


def procrustes(given: Given) -> Rebuilt:
    """W = polar(A'D / k), for k pairs A (k, a) and D (k, b)."""
    product = sum((a.T @ d for a, d in in_blocks(given.x, given.y)), np.zeros(given.widths))
    return Rebuilt(polar_within([given.x], given.widths)(product / len(given.x)))


ALIGNERS = {"procrustes": Aligner("supervised", procrustes)}
