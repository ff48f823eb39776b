"""The blind fit, in scikit-learn's manner."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from capsule import device as devices
from capsule.analyses.align import scoring
from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.fitted import FittedMap
from capsule.analyses.align.fitting import blind_problem
from capsule.analyses.align.manifest import MapSettings
from capsule.analyses.align.rows import split
from capsule.data.arguments import detached
from capsule.errors import InputError
from capsule.parallel import repeatable
from capsule.solvers.arrays import Indices, Matrix
from capsule.solvers.linear import check_rows
from capsule.strict import plain, validated
from capsule.terminal import say

_DEFAULT = MapSettings()


class Rosetta(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn a semi-orthogonal map from the space of X to that of Y, from rows that are not paired.

    It is the blind fit of `capsule.align`, with no controls and no record.

    Parameters
    ----------
    method : {"population", "paper", "search"}, optional
        The population search; or the Rosetta paper's method, alone or beside a challenger. By default it is
        "population", or "search" if you change one of the parameters from `clusters` to `search`.
    clusters, restarts : int, default=30
        Clusters on each side, and how many matchings of them are averaged.
    batch : int, default=10000
        Rows in one assignment.
    steps : int, default=100
        Steps of refinement.
    effort : int, default=80000
        Tabu steps for each matching of clusters.
    search : dict, optional
        The challenger's settings, as under `[map.search]` in a manifest.
    population : dict, optional
        The population search's settings, as under `[map.population]`.
    random_state : int, RandomState or None, default=0
    device : {"auto", "cpu", "cuda"}, default="auto"

    Attributes
    ----------
    map_ : ndarray of shape (x_columns, y_columns)
    x_mean_, y_mean_ : ndarray of shape (x_columns,) and (y_columns,)
        The mean of each side's rows, once they are scaled to unit length.
    objective_ : float
        The method's blind objective. Wrong maps reach nearly the same.
    """

    def __init__(
        self,
        *,
        method: str | None = None,
        clusters: int = _DEFAULT.clusters,
        restarts: int = _DEFAULT.restarts,
        batch: int = _DEFAULT.batch,
        steps: int = _DEFAULT.steps,
        effort: int = _DEFAULT.effort,
        search: dict[str, Any] | None = None,
        population: dict[str, Any] | None = None,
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
        self.population = population
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike, pairs: ArrayLike | None = None) -> Self:
        """Fit the map.

        Parameters
        ----------
        X : array-like of shape (x_rows, x_columns)
        y : array-like of shape (y_rows, y_columns)
            The other side. Its rows need not correspond to those of X, in order or in number.
        pairs : array-like of shape (pairs, 2), optional
            Known pairs, as (row of X, row of Y).

        Returns
        -------
        self
        """
        given = plain(self.get_params())
        seed, device = given.pop("random_state", None), given.pop("device", None)
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = int(check_random_state(seed).randint(2**31))
        if not isinstance(seed, int) or not 0 <= seed < 2**63:
            raise InputError(f"random_state must be an integer from 0 to 2^63 - 1, not {seed!r}.")
        settings = validated(MapSettings, given, "Rosetta")
        if remark := settings.remark({settings.aligner}):
            say(remark)
        x_rows, y_rows, aligner = _rows(X, "X"), _rows(y, "Y"), aligners()[settings.aligner]
        rows = split.unpaired(len(x_rows), len(y_rows), _known(pairs, len(x_rows), len(y_rows)))
        aligner.check((len(rows.x), x_rows.shape[1]), (len(rows.y), y_rows.shape[1]), settings)
        problem, self.x_mean_, self.y_mean_ = blind_problem(
            {"x": x_rows, "y": y_rows},
            {"x": rows.x, "y": rows.y},
            rows.known,
            seed,
            devices.choose(device),
            aligner,
        )
        with repeatable():
            found = aligner.align(problem, settings)
        self.map_, self.objective_ = found.map, found.details["objectives"][found.details["chosen"]]
        self._n_features_out = found.map.shape[1]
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
        rows = check_array(detached(given), dtype=[np.float64, np.float32], input_name=name)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {str(error).splitlines()[0].rstrip(':.')}.") from error
    check_rows(rows, name)
    return rows


def _known(pairs: ArrayLike | None, x_count: int, y_count: int) -> Indices:
    try:
        known = np.asarray([] if pairs is None else detached(pairs))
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
