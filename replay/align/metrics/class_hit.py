"""The chance that a row of the query's class is among the first k, with ties in a random order."""

from functools import partial

import numpy as np

from replay.align.metrics import CUTOFFS, Metric, Ranks
from replay.align.rows import Matrix


def class_hit(k: int, ranks: Ranks) -> Matrix:
    """For each query, the sum over draws i < k - ahead of P(no hit before i) c / (g - i).

    The g = level - ahead tied rows are drawn one by one, and c of them are of the query's class.
    """
    hit = np.zeros(len(ranks.hits))
    for draw in range(k):
        left = np.maximum(ranks.level - ranks.ahead - draw, np.maximum(ranks.hits, 1))
        hit += np.where(ranks.ahead + draw < k, (1 - hit) * ranks.hits / left, 0)
    return hit


METRICS = {f"class_hit@{k}": Metric(partial(class_hit, k), "class") for k in CUTOFFS}
