"""Orthogonal Procrustes on the known pairs alone."""

from replay.align.aligners import Aligner, Given, Rebuilt
from replay.align.certificates import cross, polar_within


def pairs_only(given: Given) -> Rebuilt:
    """W = polar(cross(Xp, Yp)). Its role is blind, so the solver rows have prepared those pairs."""
    x, y = (pairs[:] for pairs in given.known)
    return Rebuilt(polar_within([x], given.widths)(cross(x, y)))


ALIGNERS = {"pairs-only": Aligner("blind", pairs_only, is_repeated=True)}
