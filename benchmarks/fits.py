"""One aligner's fit on the capsule's own split, with no controls and no record."""

import time

import numpy as np

import capsule
from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.fitted import FittedMap
from capsule.analyses.align.fitting import blind_problem, paired_problem
from capsule.analyses.align.rows import split
from capsule.analyses.align.rows.copies import PairCopies
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.parallel import repeatable

SETTINGS = SolverSettings()


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


class Trial:
    """Two arrays that are paired by row, and one seed's split of them."""

    def __init__(self, x, y, seed, *, pairs=0, holdout="fifth", near_copies=True):
        self.features, self.seed = {"x": x, "y": y}, seed
        truth, copies = np.column_stack([np.arange(len(x))] * 2), PairCopies(x, y) if near_copies else None
        self.split = split.paired(len(x), len(y), truth, pairs, holdout, seed, (x, y), copies)

    def prepared(self, aligner):
        rows = {"x": self.split.x, "y": self.split.y}
        return blind_problem(self.features, rows, self.split.known, self.seed, "cpu", aligners()[aligner])

    def fit(self, aligner, prepared=None):
        with repeatable():
            prepared = prepared or self.prepared(aligner)
            return prepared.fitted(aligners()[aligner].align(prepared.problem, SETTINGS).map)

    def embedded(self, fitted):
        fitted, (x, y) = FittedMap(*fitted), self.split.scored.T
        return fitted.transform(self.features["x"][x]), fitted.transform_y(self.features["y"][y])

    def scores(self, fitted):
        return capsule.retrieval_metrics(*self.embedded(fitted))

    def paired(self):
        """The FOSCTTM of Procrustes on the true pairs."""
        rows = dict(zip("xy", self.split.training.T, strict=True))
        return self.scores(self.fit("procrustes", paired_problem(self.features, rows, self.seed, "cpu")))[
            "foscttm"
        ]
