"""Blind searches, for more items than can be enumerated."""

from capsule.draws import shuffle
from capsule.match.descent import descend
from capsule.match.fields import Assignment, Matrix, centred, cost


def strong(a: Matrix, b: Matrix, tolerance: float, *, seed: int, effort: float = 1) -> list[Assignment]:
    a, b = centred(a), centred(b)
    found = [descend(a, b, shuffle(seed, "match/start", run, len(a)), tolerance) for run in range(100)]
    return sorted(found, key=lambda state: cost(a, b, state))


spectral = strong
