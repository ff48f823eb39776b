"""The blind fit, in scikit-learn's manner."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from capsule import device as devices
from capsule.errors import InputError
from capsule.maps import blind, scoring, split
from capsule.maps.arrays import Indices, Matrix
from capsule.maps.fitted import FittedMap
from capsule.maps.linear import check_rows
from capsule.maps.settings import FitSettings
from capsule.study.mistakes import validated

_DEFAULT = FitSettings()


class Rosetta(TransformerMixin, BaseEstimator):
    """Learn a semi-orthogonal map from the space of X to that of Y, from rows that are not paired.

    The parameters are those of `capsule align`, and `docs/align.md` describes them. After `fit`, `map_` is
    the matrix, `x_mean_` and `y_mean_` the means of the unit rows, and `objective_` the blind objective.
    """

    def __init__(
        self,
        *,
        method: str = _DEFAULT.method,
        clusters: int = _DEFAULT.clusters,
        restarts: int = _DEFAULT.restarts,
        batch: int = _DEFAULT.batch,
        steps: int = _DEFAULT.steps,
        effort: int = _DEFAULT.effort,
        search: dict[str, Any] | None = None,
        random_state: int = 0,
        device: devices.Request = "auto",
    ) -> None:
        self.method = method
        self.clusters = clusters
        self.restarts = restarts
        self.batch = batch
        self.steps = steps
        self.effort = effort
        self.search = search
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, Y: ArrayLike, pairs: ArrayLike | None = None) -> Self:
        """The sides may differ in rows and in width. `pairs` lists any known (row of X, row of Y)."""
        given = {
            key: value.item() if isinstance(value, np.generic) else value
            for key, value in self.get_params().items()
        }
        seed, device = given.pop("random_state"), given.pop("device")
        if not isinstance(seed, int) or not 0 <= seed < 2**63:
            raise InputError(f"random_state must be an integer from 0 to 2^63 - 1, not {seed!r}.")
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}.")
        settings = validated(FitSettings, given | {"search": self.search or {}}, "Rosetta")
        x, y = _rows(X, "X"), _rows(Y, "Y")
        rows = split.unpaired(len(x), len(y), _known(pairs, len(x), len(y)), seed)
        blind.check_sizes(len(rows.x), len(rows.y), settings)
        problem, self.x_mean_, self.y_mean_ = blind.pose(x, y, rows, seed, devices.choose(device))
        fit = blind.fit(problem, settings)
        self.map_, self.objective_, self.n_features_in_ = fit.map, fit.objectives[fit.chosen], x.shape[1]
        return self

    def _fitted(self) -> FittedMap:
        check_is_fitted(self)
        return FittedMap(self.map_, self.x_mean_, self.y_mean_)

    def transform(self, X: ArrayLike) -> Matrix:
        """Rows of X in Y's space, at unit length. Compare them with `transform_y(Y)` by dot products."""
        return self._fitted().embed(_rows(X, "X"), "x", "X")

    def transform_y(self, Y: ArrayLike) -> Matrix:
        """Rows of Y, centred and at unit length."""
        return self._fitted().embed(_rows(Y, "Y"), "y", "Y")

    def score(self, X: ArrayLike, Y: ArrayLike) -> float:
        """1 - FOSCTTM, for rows that are paired in order. 1 is perfect and 0.5 is chance."""
        x, y = self.transform(X), self.transform_y(Y)
        if len(x) != len(y) or len(x) < 2:
            raise InputError(f"Scoring needs two or more pairs, but X has {len(x):,} rows and Y {len(y):,}.")
        return 1 - scoring.foscttm(x, y)


def _rows(given: ArrayLike, name: str) -> NDArray[Any]:
    try:
        rows = check_array(given, dtype=[np.float64, np.float32], input_name=name)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {str(error).splitlines()[0]}") from error
    check_rows(rows, name)
    return rows


def _known(pairs: ArrayLike | None, x_count: int, y_count: int) -> Indices:
    known = np.asarray([] if pairs is None else pairs)
    if not known.size:
        return split.NO_PAIRS
    if known.ndim != 2 or known.shape[1] != 2 or known.dtype.kind not in "iu":
        raise InputError("pairs must be a list of (row of X, row of Y), as integers.")
    if (known < 0).any() or (known >= (x_count, y_count)).any():
        raise InputError(f"pairs names a row that is not there: X has {x_count:,} rows and Y {y_count:,}.")
    if any(len(set(rows)) < len(rows) for rows in known.T):
        raise InputError("pairs names a row twice.")
    return known.astype(np.intp)
