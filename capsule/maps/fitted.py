"""A finished map, applied to new rows."""

from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from capsule.errors import InputError
from capsule.solvers.arrays import Matrix
from capsule.solvers.linear import SHORTEST_IMAGE, prepare, unit


class FittedMap(NamedTuple):
    matrix: Matrix
    x_mean: Matrix
    y_mean: Matrix

    def embed(self, rows: NDArray[Any], side: Literal["x", "y"], name: str) -> Matrix:
        """Rows of either side in y's space, where dot products are the similarities."""
        mean = self.x_mean if side == "x" else self.y_mean
        if rows.shape[1] != len(mean):
            raise InputError(
                f"{name} has {rows.shape[1]:,} columns, but the map's {side} side has {len(mean):,}. "
                "Give rows from that side's encoder, or choose the other side."
            )
        prepared = prepare(rows, mean)
        return unit(prepared @ self.matrix, SHORTEST_IMAGE) if side == "x" else prepared
