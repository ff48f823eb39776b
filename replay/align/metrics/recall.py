"""The chance that the partner is among the first k, with ties in a random order."""

from functools import partial

import numpy as np

from replay.align.metrics import CUTOFFS, Metric, Ranks
from replay.align.rows import Matrix


def recall(k: int, ranks: Ranks) -> Matrix:
    """(k - ahead) / (level - ahead), clipped to [0, 1], for each query."""
    return np.clip((k - ranks.ahead) / (ranks.level - ranks.ahead), 0, 1)


METRICS = {
    **{f"recall@{k}": Metric(partial(recall, k)) for k in CUTOFFS},
    **{f"recall_in_class@{k}": Metric(partial(recall, k), "partner in class") for k in CUTOFFS},
}
