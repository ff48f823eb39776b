"""The fraction of samples closer than the true match."""

from capsule.analyses.align.metrics import Metric
from capsule.analyses.align.ranks import Ranks
from capsule.solvers.arrays import Matrix

CHANCE = 0.5


def foscttm(ranks: Ranks) -> Matrix:
    """(midrank - 1) / (gallery size - 1), for each query."""
    return (ranks.ahead + ranks.level - 1) / 2 / (ranks.gallery - 1)


METRICS = {
    "foscttm": Metric(
        "partner",
        foscttm,
        "FOSCTTM",
        "The share of wrong partners ranked ahead of the true one. 0 is perfect; 0.5 is chance.",
        less_is_better=True,
        form=".4f",
    ),
    "foscttm_in_class": Metric(
        "partner in class",
        foscttm,
        "FOSCTTM in class",
        "FOSCTTM among partners of the right class only.",
        less_is_better=True,
        form=".3f",
    ),
}
