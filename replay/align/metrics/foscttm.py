"""The fraction of samples closer than the true match."""

from replay.align.metrics import Metric, Ranks
from replay.align.rows import Matrix


def foscttm(ranks: Ranks) -> Matrix:
    """(ahead + level - 1) / 2 / (gallery size - 1), for each query."""
    return (ranks.ahead + ranks.level - 1) / 2 / (ranks.size - 1)


METRICS = {
    "foscttm": Metric(foscttm, less_is_better=True),
    "foscttm_in_class": Metric(foscttm, "partner in class", less_is_better=True),
}
