"""Aligners. To add one, add a file here that has a dictionary `ALIGNERS`.

Reading a manifest imports them all, so each imports its heavy libraries only when it runs.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from capsule.analyses.align.solver_settings import SolverSettings
from capsule.plugins import collected
from capsule.solvers.arrays import Array, Matrix
from capsule.solvers.linear import cross

Witnesses = dict[str, NDArray[Any]]
Shape = tuple[int, int]  # Rows and columns.


@dataclass(frozen=True)
class Problem:
    """All that an aligner sees: prepared rows with no ids, any known pairs, and a seed.

    `x` is (n, a) and `y` is (m, d). Row i of `known_x`, (p, a), belongs to row i of `known_y`, (p, d).
    """

    x: Array
    y: Array
    known_x: Array
    known_y: Array
    seed: int
    stream: str = "map"  # With `draw`, it names the random numbers of a control.
    draw: int = 0
    device: str = "cpu"
    begin: Callable[[str], None] = lambda stage: None  # Tells a waiting user which stage begins.

    @cached_property
    def known(self) -> Matrix:
        """The known pairs' cross-covariance."""
        return cross(self.known_x, self.known_y)

    def size(self, *limits: int) -> int:
        return min(len(self.x), len(self.y), *limits)


@dataclass(frozen=True)
class Alignment:
    """A map of shape (a, d), what replay needs to rebuild it, and the numbers that the record reports."""

    map: Matrix
    witnesses: Witnesses = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


class Gate(NamedTuple):
    """The optimum that an aligner's own steps reach from the true pairs, and how it compares."""

    map: Matrix
    objective: float
    state: str
    witnesses: Witnesses

    @classmethod
    def against(
        cls, blind: Alignment, matrix: Matrix, objective: float, tolerance: float, witnesses: Witnesses
    ) -> "Gate":
        lead = objective - blind.details["objectives"][blind.details["chosen"]]
        state = "tied" if abs(lead) <= tolerance else "deeper" if lead > 0 else "shallower"
        return cls(matrix, objective, state, witnesses)


@dataclass(frozen=True)
class Aligner:
    """A `blind` one gets shuffled rows, a `supervised` one gets pairs, and `chance` looks at no row."""

    role: Literal["blind", "supervised", "chance"]
    align: Callable[[Problem, SolverSettings], Alignment]
    about: str  # A sentence, for the report.
    # Whether `replay/` rebuilds the map. If not, it checks only the scores, and no decision may rest on it.
    replayed: bool = False
    # Whether a blind one gets its rows as they are stored, on the host, since preparing them rounds.
    stored_rows: bool = False
    ignores_pairs: bool = False  # A blind one that has no use for known pairs. The verdict says so.
    most_witnesses: Callable[[SolverSettings], int] = lambda settings: 0
    # Refuses sides that it cannot work on. It is also asked before extraction, with no columns.
    check: Callable[[Shape, Shape, SolverSettings], None] = lambda x, y, settings: None
    # It is given the true pairs, like its other rows but in blocks, once the alignment is fixed.
    gate: Callable[[Problem, SolverSettings, Alignment, Iterable[tuple[Array, Array]]], Gate] | None = None


@cache
def aligners() -> dict[str, Aligner]:
    return collected(__name__, "ALIGNERS")
