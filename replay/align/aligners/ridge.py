"""Ridge regression."""

import numpy as np

from replay.align.aligners import Aligner, Given, Rebuilt
from replay.align.rows import in_blocks


def ridge(given: Given) -> Rebuilt:
    """W = (A'A + I)^-1 A'D, for k pairs A (k, a) and D (k, b)."""
    gram, product = np.eye(given.widths[0]), np.zeros(given.widths)
    for a, d in in_blocks(given.x, given.y):
        gram += a.T @ a
        product += a.T @ d
    return Rebuilt(np.linalg.solve(gram, product))


ALIGNERS = {"ridge": Aligner("supervised", ridge)}
