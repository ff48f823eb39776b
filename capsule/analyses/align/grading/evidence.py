"""The numbers that a blind fit's grade rests on."""

from capsule.analyses.align import ranks
from capsule.analyses.align.fitted import FittedMap
from capsule.analyses.align.grading import kin
from capsule.analyses.align.grading.groups import group_geometry
from capsule.analyses.align.rows.copies import PairCopies
from capsule.analyses.align.rows.split import FEWEST_SCORED, NO_PAIRS
from capsule.analyses.align.scoring import foscttm
from capsule.solvers.arrays import Indices
from capsule.solvers.linear import directions, mean_direction, prepare
from capsule.study.manifest import Json

MOST_PAIRS = 1_000
CLOSEST_SHARES = (3, 12)


class Grader:
    """The graded pairs, and all that can be said of them before any map is known."""

    def __init__(self, pairs: Indices, copies: PairCopies, seed: int) -> None:
        """`pairs` are in random order. Near-copies among them would count one comparison many times."""
        pairs = pairs[:MOST_PAIRS]
        pairs = pairs[copies.distinct(pairs, NO_PAIRS)]
        self._x, self._y = (features[rows] for features, rows in zip(copies.features, pairs.T, strict=True))
        self._facts: Json | None = None
        if len(pairs) >= FEWEST_SCORED:
            x, y = (prepare(rows, mean_direction(rows)) for rows in (self._x, self._y))
            self._kin = kin.kin_of(x, y)
            self._closest = [kin.closest(self._kin, x, y, share) for share in CLOSEST_SHARES]
            self._facts = {
                "pairs": len(pairs),
                "comparisons": int(self._kin.sum()) // 2,
                "standard_error": kin.standard_error(self._kin),
                "closest_standard_error": [*map(kin.standard_error, self._closest)],
                **group_geometry(directions(self._x), directions(self._y), seed)._asdict(),
                "unmapped_foscttm": foscttm(x, y) if x.shape == y.shape else None,
            }

    def evidence(self, fitted: FittedMap) -> Json | None:
        """None if too few of the pairs are distinct."""
        if self._facts is None:
            return None
        x, y = ranks.cosine_factors(
            prepare(self._x, fitted.x_mean), prepare(self._y, fitted.y_mean), fitted.matrix
        )
        similarities = x @ y.T
        swapped, *closest = (kin.swapped(own, similarities) for own in (self._kin, *self._closest))
        return {"swapped": swapped, "closest_swapped": closest, **self._facts}
