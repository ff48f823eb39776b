"""How often the first k hold a row of the query's class."""

from functools import partial

import numpy as np

from capsule.analyses.align.metrics import CUTOFFS, Metric
from capsule.analyses.align.ranks import Ranks
from capsule.solvers.arrays import Matrix


def class_hit(ranks: Ranks, k: int) -> Matrix:
    """1 - prod_i (g - c - i) / (g - i), over the draws i < k - ahead from g tied rows, c of them hits."""
    tied, miss = ranks.level - ranks.ahead, np.ones(len(ranks.ahead))
    for draw in range(k):
        others = ((tied - ranks.hits - draw) / np.maximum(tied - draw, 1)).clip(0)
        miss *= np.where(draw < np.minimum(k - ranks.ahead, tied), others, 1)
    return 1 - miss


METRICS = {
    f"class_hit@{k}": Metric(
        "class",
        partial(class_hit, k=k),
        f"class@{k}",
        f"How often {'the first partner' if k == 1 else f'one of the first {k}'} is of the right class.",
        in_table=k == 1,
    )
    for k in CUTOFFS
}
