"""Metrics of retrieval. To add one, add a file here that has a dictionary `METRICS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from capsule.analyses.align.ranks import Ranks, Target
from capsule.plugins import collected
from capsule.solvers.arrays import Matrix

CUTOFFS = (1, 5, 10)


@dataclass(frozen=True)
class Metric:
    """The mean over queries of a value for each. A query's `target` is what it looks for."""

    target: Target
    of: Callable[[Ranks], Matrix]
    title: str
    about: str  # A sentence, for the report.
    less_is_better: bool = False
    form: str = ".1%"
    in_table: bool = True

    @property
    def within_class(self) -> bool:
        """Such a metric skips some queries, so it is neither broken down nor estimated."""
        return self.target == "partner in class"

    def text(self, value: float, sign: str = "") -> str:
        return format(value, sign + self.form)


@cache
def metrics() -> dict[str, Metric]:
    return collected(__name__, "METRICS")
