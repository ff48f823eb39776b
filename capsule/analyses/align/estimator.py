"""The blind fit, in scikit-learn's manner."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from capsule import device as devices
from capsule.errors import InputError
from capsule.maps import blind, scoring, split
from capsule.maps.fitted import FittedMap
from capsule.maps.settings import FitSettings
from capsule.solvers.arrays import Indices, Matrix
from capsule.solvers.linear import check_rows
from capsule.strict import validated

_DEFAULT = FitSettings()


class Rosetta(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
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
        random_state: int | np.random.RandomState | None = 0,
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

    def fit(self, X: ArrayLike, y: ArrayLike, pairs: ArrayLike | None = None) -> Self:
        """The sides may differ in rows and in width. `pairs` lists any known (row of X, row of Y)."""
        given = {
            key: value.item() if isinstance(value, np.generic) else value
            for key, value in self.get_params().items()
        }
        seed, device = given.pop("random_state"), given.pop("device")
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = int(check_random_state(seed).randint(2**31))
        if not isinstance(seed, int) or not 0 <= seed < 2**63:
            raise InputError(f"random_state must be an integer from 0 to 2^63 - 1, not {seed!r}.")
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}.")
        settings = validated(FitSettings, given | {"search": self.search or {}}, "Rosetta")
        sides = _rows(X, "X"), _rows(y, "Y")
        counts = len(sides[0]), len(sides[1])
        rows = split.unpaired(*counts, _known(pairs, *counts), seed)
        blind.check_sizes(len(rows.x), len(rows.y), settings)
        problem, self.x_mean_, self.y_mean_ = blind.pose(*sides, rows, seed, devices.choose(device))
        fit = blind.fit(problem, settings)
        self.map_, self.objective_ = fit.map, fit.objectives[fit.chosen]
        self._n_features_out = fit.map.shape[1]
        # scikit-learn remembers one side's column names, so Y's need an estimator of their own.
        self._y_columns = BaseEstimator()
        validate_data(self, X, skip_check_array=True)
        validate_data(self._y_columns, y, skip_check_array=True)
        return self

    def _embed(self, given: ArrayLike, side: Literal["x", "y"]) -> Matrix:
        check_is_fitted(self)
        name = side.upper()
        rows = FittedMap(self.map_, self.x_mean_, self.y_mean_).embed(_rows(given, name), side, name)
        validate_data(self if side == "x" else self._y_columns, given, reset=False, skip_check_array=True)
        return rows

    def transform(self, X: ArrayLike) -> Matrix:
        """Rows of X in Y's space, at unit length. Compare them with `transform_y(Y)` by dot products."""
        return self._embed(X, "x")

    def transform_y(self, Y: ArrayLike) -> Matrix:
        """Rows of Y, centred and at unit length."""
        return self._embed(Y, "y")

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """1 - FOSCTTM, for rows that are paired in order. 1 is perfect and 0.5 is chance."""
        a, b = self._embed(X, "x"), self._embed(y, "y")
        if len(a) != len(b) or len(a) < 2:
            raise InputError(
                f"Scoring needs two or more pairs, but X has {len(a):,} rows and Y {len(b):,}. "
                "Give equally many, with row i of X belonging to row i of Y."
            )
        return 1 - scoring.foscttm(a, b)


def _rows(given: ArrayLike, name: str) -> NDArray[Any]:
    try:
        rows = check_array(given, dtype=[np.float64, np.float32], input_name=name)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {str(error).splitlines()[0].rstrip(':.')}.") from error
    check_rows(rows, name)
    return rows


def _known(pairs: ArrayLike | None, x_count: int, y_count: int) -> Indices:
    try:
        known = np.asarray([] if pairs is None else pairs)
    except ValueError:
        raise InputError("Each of the pairs must be one row of X and one of Y.") from None
    if not known.size:
        return split.NO_PAIRS
    if known.ndim != 2 or known.shape[1] != 2 or known.dtype.kind not in "iu":
        raise InputError("pairs must be a list of (row of X, row of Y), as integers.")
    if (known < 0).any() or (known >= (x_count, y_count)).any():
        raise InputError(
            f"pairs names a row that is not there: X has {x_count:,} rows and Y {y_count:,}. "
            "Count rows from 0."
        )
    if any(len(set(rows)) < len(rows) for rows in known.T):
        raise InputError("pairs names a row twice. Keep one pair for each row.")
    return known.astype(np.intp)
