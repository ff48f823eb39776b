"""A finished map, applied to new rows."""

from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike, NDArray

from capsule.data.arguments import real_matrix
from capsule.errors import InputError
from capsule.solvers.arrays import Matrix, product
from capsule.solvers.linear import SHORTEST_IMAGE, check_rows, prepare, unit


class FittedMap(NamedTuple):
    """A linear map from x's space to y's.

    Attributes
    ----------
    matrix : ndarray of shape (x_columns, y_columns)
    x_mean, y_mean : ndarray of shape (x_columns,) and (y_columns,)
        The mean of the fitted rows of each side, once they are scaled to unit length.
    """

    matrix: Matrix
    x_mean: Matrix
    y_mean: Matrix

    def transform(self, X: ArrayLike) -> Matrix:
        """Rows of x in y's centred space. Their dot products with `transform_y(Y)` are the similarities.

        Parameters
        ----------
        X : array-like of shape (rows, x_columns)

        Returns
        -------
        ndarray of shape (rows, y_columns)
            Rows of unit length.
        """
        return self.embed(real_matrix(X, "X"), "x", "X")

    def transform_y(self, Y: ArrayLike) -> Matrix:
        """Rows of y, centred and at unit length.

        Parameters
        ----------
        Y : array-like of shape (rows, y_columns)

        Returns
        -------
        ndarray of shape (rows, y_columns)
        """
        return self.embed(real_matrix(Y, "Y"), "y", "Y")

    def embed(self, rows: NDArray[Any], side: Literal["x", "y"], name: str) -> Matrix:
        """Either of the two, for rows that an error calls `name`."""
        check_rows(rows, name)
        mean = self.x_mean if side == "x" else self.y_mean
        if rows.shape[1] != len(mean):
            raise InputError(
                f"{name} has {rows.shape[1]:,} columns, but the map's {side} side has {len(mean):,}. "
                "Give rows from that side's encoder, or choose the other side."
            )
        prepared = prepare(rows, mean)
        return unit(product(prepared, self.matrix), SHORTEST_IMAGE) if side == "x" else prepared
