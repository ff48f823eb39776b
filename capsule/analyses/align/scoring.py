"""Scoring a fixed fit. Only this side of an experiment sees which rows are partners."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from capsule.analyses.align import probes, ranks
from capsule.analyses.align.experiment import Fit, Score
from capsule.analyses.align.fitted import FittedMap
from capsule.analyses.align.fitting import Features
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.ranks import Ranks, Target
from capsule.analyses.align.rows.sets import RowSets
from capsule.solvers.arrays import Array, Matrix, numbered, place
from capsule.solvers.linear import prepare
from capsule.study.manifest import Json, Side

WAYS: dict[str, Side] = {"x_to_y": "x", "y_to_x": "y"}  # And the side that asks.
EVERY_QUERY = slice(None)

Values = dict[str, Matrix]  # By metric, a value for each query.


def values_of(counted: Mapping[Target, Ranks], names: Sequence[str]) -> Values:
    """Of those metrics whose target was counted."""
    known = metrics()
    return {
        name: known[name].of(counted[known[name].target]) for name in names if known[name].target in counted
    }


def means_of(values: Values) -> dict[str, float]:
    return {name: float(each.mean()) for name, each in values.items() if len(each)}


def pooled(folds: Sequence[Values]) -> Values:
    return {name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]}


def foscttm(x: Array, y: Array, matrix: Matrix | None = None) -> float:
    """From x to y, for prepared rows that are paired in order. Without a map, they share a space."""
    x, y = (x, y) if matrix is None else ranks.cosine_factors(x, y, matrix)
    return means_of(values_of(ranks.count(x, y, np.arange(len(x))), ["foscttm"]))["foscttm"]


@dataclass
class Scorer:
    """Scores the fits of one cell."""

    metrics: Sequence[str]
    sets: RowSets
    features: Features
    device: str
    # By side: the last mean, and the sets that it prepared. Scores share galleries, and fits share means.
    _last: dict[Side, tuple[bytes, dict[str, Array]]] = field(default_factory=dict)

    def prepared(self, side: Side, name: str, mean: Matrix) -> Array:
        if side not in self._last or self._last[side][0] != mean.tobytes():
            self._last[side] = mean.tobytes(), {}
        sets = self._last[side][1]
        if name not in sets:
            sets[name] = place(prepare(self.features[side][self.sets.rows(side, name)], mean), self.device)
        return sets[name]

    def retrieved(self, fitted: FittedMap, score: Score, asked: slice = EVERY_QUERY) -> dict[str, Values]:
        """In each of the score's ways, for the queries that are `asked`."""
        found, factors = {}, {}
        for way, side in [*WAYS.items()][: 1 + score.both_ways]:
            x_set, y_set = (score.queries, score.gallery)[:: 1 if side == "x" else -1]
            if (x_set, y_set) not in factors:
                x, y = self.prepared("x", x_set, fitted.x_mean), self.prepared("y", y_set, fitted.y_mean)
                factors[x_set, y_set] = ranks.cosine_factors(x, y, fitted.matrix)
            queries, gallery = factors[x_set, y_set][:: 1 if side == "x" else -1]
            partners = self.sets.partners(side, score.queries, score.gallery)
            classes = self.sets.classes(side, score.queries, score.gallery)
            counted = ranks.count(
                queries[asked],
                gallery,
                None if partners is None else partners[asked],
                classes and (classes[0][asked], classes[1]),
            )
            found[way] = values_of(counted, self.metrics)
        return found

    def probed(self, fit: Fit, matrix: Matrix, mean: Matrix, score: Score) -> dict[str, Values]:
        """A probe's gallery is the classes that it was trained on."""
        [(side, trained_on)], title = fit.sets.items(), f"class {fit.classes}"
        trained, numbers = numbered(self.sets.column(title, side, trained_on) or ())
        truth = np.array(
            [numbers.get(name, -1) for name in self.sets.column(title, side, score.queries) or ()]
        )
        counted = ranks.count(
            self.prepared(side, score.queries, mean),
            place(matrix.T, self.device),
            None,
            (truth, np.arange(len(numbers))),
            place(probes.intercept(trained, priors=fit.priors), self.device),
        )
        return {side: values_of(counted, self.metrics)}

    def direction(self, fit: Fit, score: Score, values: Values) -> Json:
        """The means over all the queries, and over those of each group or class."""
        found: Json = means_of(values)
        of_all = {name: each for name, each in values.items() if not metrics()[name].within_class}
        for kind in score.by:
            title = f"class {fit.classes}" if kind == "class" and fit.classes else kind
            parts, names = numbered(self.sets.column(title, "x", score.queries) or ())
            found[f"by_{kind}"] = by = {}
            for name, number in names.items():
                some = np.flatnonzero(parts == number)
                by[name] = {"queries": len(some)} | means_of(
                    {key: each[some] for key, each in of_all.items()}
                )
        return found

    def oracle(self, score: Score) -> Json | None:
        """What one scores who knows only each partner's class."""
        found = {}
        for way, side in WAYS.items():
            if not (classes := self.sets.classes(side, score.queries, score.gallery)):
                return None
            found[way] = means_of(values_of({"partner": ranks.by_class_alone(classes[1])}, self.metrics))
        return found
