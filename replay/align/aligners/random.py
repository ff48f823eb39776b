"""A random orthogonal map."""

from replay.align.aligners import Aligner, Given, Rebuilt
from replay.align.certificates import polar
from replay.draws import normal


def random(given: Given) -> Rebuilt:
    """W = polar(Z), for Z (a, b) of standard normal draws."""
    a, b = given.widths
    return Rebuilt(polar(normal(a * b, *given.stream).reshape(a, b)))


ALIGNERS = {"random": Aligner("chance", random)}
