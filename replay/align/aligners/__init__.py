"""The aligners of docs/aligner-format.md. Each module here lists its own by name, in `ALIGNERS`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from replay.align.chains import Run
from replay.align.rows import Matrix, Prepared
from replay.align.witnesses import Witnesses
from replay.shapes import require

LARGEST_ENTRY = 1e6
GATE_MARGIN = 1e-3


@dataclass(frozen=True)
class Given:
    """What an aligner was given, and what it left behind."""

    x: Prepared | Matrix  # Prepared rows: `x[:]` is all of them, as an array.
    y: Prepared | Matrix
    known: list[Prepared]  # Xp and Yp.
    widths: tuple[int, int]
    seed: int
    stream: tuple[int, str, int]  # That of a chance aligner.
    solver: dict[str, Any]
    witnesses: Witnesses
    details: Any  # As reported, and not yet checked.


@dataclass(frozen=True)
class Rebuilt:
    mapping: Matrix
    details: dict[str, Any] = field(default_factory=dict)  # The reported ones must agree with these.
    gate: Callable[[Prepared, Prepared], Run] | None = None  # From the training pairs, to the gate's end.


@dataclass(frozen=True)
class Aligner:
    role: Literal["blind", "supervised", "chance"]
    rebuild: Callable[[Given], Rebuilt]
    is_repeated: bool = False  # Whether no witness has a say in its map, which proves a blind fit blind.
    gate_margin: float = GATE_MARGIN  # Objectives that are this close are tied.


def _stored(given: Given) -> Rebuilt:
    mapping, where = given.witnesses.read("map", "float64", given.widths), given.witnesses.where("map.npy")
    largest = float(np.abs(mapping).max())
    require(largest <= LARGEST_ENTRY, "witness", where, f"no entry above {LARGEST_ENTRY:g} in size", largest)
    return Rebuilt(mapping)


UNKNOWN = Aligner("blind", _stored)  # Any other name.
