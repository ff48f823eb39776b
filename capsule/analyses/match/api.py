"""`capsule.match`."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from capsule.api import Given, Location, Result, Rows
from capsule.data.arguments import integer
from capsule.errors import InputError


class MatchResult(Result):
    """A `match` record. `cells` has each cell's costs, `correct`, `gate` and diagnostics."""

    def assignment(self, cell: str | None = None) -> NDArray[np.intp]:
        """The blind answer.

        Parameters
        ----------
        cell : str, optional
            The cell's name. It is needed only if there are several.

        Returns
        -------
        ndarray of shape (x_rows,)
            The row of Y for each row of X, or -1 for one that took no part.
        """
        return np.array([-1 if row is None else row for row in self.cell(cell)["assignment"]], np.intp)


def match(
    X: Rows,
    Y: Rows,
    *,
    distances: bool = False,
    metric: Literal["cosine", "euclidean"] | None = None,
    zscore: bool = False,
    exhaustive_up_to: int = 12,
    search: Literal["strong", "spectral"] = "strong",
    effort: float = 1,
    paired: bool = True,
    by_row: bool = False,
    seed: int = 0,
    out: Location | None = None,
) -> MatchResult:
    """Pair the rows of X and Y by their distances alone, and then score the answer against the truth.

    It minimises the mean over i < j of (A[i, j] - B[p(i), p(j)])^2 over the permutations p, where A and B
    hold each side's distances. The solver gets both sides in shuffled order.

    Parameters
    ----------
    X, Y : array-like of shape (rows, columns), or path
        A row for each item; the widths may differ. Row i of X belongs to row i of Y, unless both are files
        with ids. A file is as for the command, and "FILE:KEY" picks one of several arrays.
    distances : bool, default=False
        X and Y are square matrices of distances already.
    metric : {"cosine", "euclidean"}, default="cosine"
        How features become distances.
    zscore : bool, default=False
        Standardise each side's distances.
    exhaustive_up_to : int, default=12
        Try every assignment of up to this many items. At most 13.
    search : {"strong", "spectral"}, default="strong"
        The search for more items than that.
    effort : float, default=1
        Multiplies the search's steps and retries.
    paired : bool, default=True
        False if no true pairing is known. Nothing is then scored.
    by_row : bool, default=False
        Pair by row even though both files have ids.
    seed : int, default=0
    out : path, optional
        The record's folder. Without it, the record is removed along with the result, unless you `save` it.

    Returns
    -------
    MatchResult

    Raises
    ------
    CapsuleError
        For input that cannot be used, with the cause.
    """
    if distances and metric:
        raise InputError(
            "--metric is for features, but --distances says that these are distances already. "
            "Leave one of them out."
        )
    kind = "distances" if distances else "features"
    settings = {
        "distance": "other" if distances else metric or "cosine",
        "zscore": zscore,
        "exhaustive_up_to": exhaustive_up_to,
        "search": search,
        "effort": effort,
    }
    with Given() as given:
        manifest = {
            "analysis": "match",
            "seeds": [integer(seed, "seed")],
            "paired": paired,
            "match": settings,
        }
        return given.run(manifest | given.sides(X, Y, by_row=by_row, kind=kind), out)


RESULT = MatchResult
