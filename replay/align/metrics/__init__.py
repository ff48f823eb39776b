"""The metrics of docs/map-format.md. Each module here lists its own by name, in `METRICS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from replay.align.rows import Matrix

Target = Literal["partner", "class", "partner in class"]
CUTOFFS = (1, 5, 10)


class Ranks(NamedTuple):
    """Where a target similarity stands in the gallery. Each is an array of integers, one for each query."""

    ahead: Matrix
    level: Matrix
    hits: Matrix  # c: how many of the level - ahead tied rows are sought. For a partner, 1.
    size: Matrix  # Of the query's gallery.


@dataclass(frozen=True)
class Metric:
    """The mean of a value for each query. The band needs it to move one way as `ahead` and `level` grow."""

    value: Callable[[Ranks], Matrix]
    target: Target = "partner"
    less_is_better: bool = False

    @property
    def is_within_class(self) -> bool:
        return self.target == "partner in class"
