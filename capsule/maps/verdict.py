"""The decision table, and the gate for maps."""

import math
from collections.abc import Sequence

CHANCE = 0.5
# An assignment is certified to this much a row, so closer objectives cannot be told apart.
GATE_TOLERANCE = 1e-3


def threshold(null_foscttm: Sequence[float], scored: int, margin: float, *, cross_fitted: bool) -> float:
    """The FOSCTTM to beat. Noise beats 99 nulls once in a hundred tries, hence the margin as well.

    Cross-fitting doubles the variance: two pairs in different folds each take part in scoring the other.
    """
    variance = (2 if cross_fitted else 1) * (scored + 1) / (12 * scored * (scored - 1))
    return min(*null_foscttm, CHANCE - margin * math.sqrt(variance))


def standing(blind: float, paired: float, to_beat: float) -> str:
    if blind >= to_beat:
        return "fails"
    return "beats" if CHANCE - blind >= (CHANCE - paired) / 2 else "partial"


def gate(from_pairs: float, blind: float) -> str:
    """How the optimum near the truth compares with the blind one, by their objectives."""
    if abs(from_pairs - blind) <= GATE_TOLERANCE:
        return "tied"
    return "deeper" if from_pairs > blind else "shallower"


def common(outcomes: Sequence[str], otherwise: str) -> str:
    return outcomes[0] if len(set(outcomes)) == 1 else otherwise


def decide(paired_beats: Sequence[bool], blind_standing: str) -> str:
    """Over all the seeds of one pairing of views."""
    if all(paired_beats):
        return "both work" if blind_standing == "beats" else "only paired works"
    return "neither works" if not any(paired_beats) and blind_standing == "fails" else "investigate"
