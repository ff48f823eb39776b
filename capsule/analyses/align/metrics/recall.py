"""How often the true partner is among the first k."""

from functools import partial

from capsule.analyses.align.metrics import CUTOFFS, Metric
from capsule.analyses.align.ranks import Ranks
from capsule.solvers.arrays import Matrix


def recall(ranks: Ranks, k: int) -> Matrix:
    """(k - ahead) / (level - ahead), clipped to [0, 1]: its chance, if tied rows are in random order."""
    return ((k - ranks.ahead) / (ranks.level - ranks.ahead)).clip(0, 1)


METRICS = {}
for k in CUTOFFS:
    about = f"How often the true partner {'comes first' if k == 1 else f'is among the first {k}'}"
    METRICS[f"recall@{k}"] = Metric("partner", partial(recall, k=k), f"R@{k}", f"{about}.")
    METRICS[f"recall_in_class@{k}"] = Metric(
        "partner in class", partial(recall, k=k), f"R@{k} in class", f"{about} in its class.", in_table=False
    )
