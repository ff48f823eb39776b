"""A blind aligner's rows, reduced or not, and the cluster starts and chains that run on them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from replay.align import certificates
from replay.align.certificates import check_assignment, check_clusters, check_matching, cross
from replay.align.rows import Indices, Matrix
from replay.align.witnesses import Assignments, Witnesses
from replay.draws import stream
from replay.manifest import SIDES


@dataclass(frozen=True)
class Run:
    """The end of a chain."""

    mapping: Matrix
    objective: float


def batch_indices(words: Matrix, size: int) -> Indices:
    """The first `size` entries of the words' shuffle, sorted. A selection finds them without shuffling."""
    last = np.partition(words, size - 1)[size - 1]
    taken = words < last
    taken[np.flatnonzero(words == last)[: size - np.count_nonzero(taken)]] = True
    return np.flatnonzero(taken)


@dataclass(frozen=True)
class Starts:
    """The witnesses of a stage's cluster starts."""

    stage: str
    size: int
    labels: list[Matrix]  # Of x and of y. The last axis is a batch.


@dataclass
class Space:
    rows: list[Matrix]  # X and Y.
    known: list[Matrix]  # Xp and Yp.
    seed: int
    witnesses: Witnesses
    drawn: dict[tuple[str, int], Indices] = field(default_factory=dict)  # Chains of one stage share batches.

    @cached_property
    def pull(self) -> Matrix:
        """P = cross(Xp, Yp)."""
        return cross(*self.known)

    @cached_property
    def polar(self) -> Callable[[Matrix], Matrix]:
        """For every matrix that these rows give."""
        return certificates.polar_within([self.rows[0], self.known[0]], self.pull.shape)

    def sizes(self, size: int) -> list[int]:
        """How many rows a batch of this size has, on each side."""
        return [min(size, len(rows)) for rows in self.rows]

    def batches(self, stage: str, index: int, size: int) -> list[Matrix]:
        batches = []
        for side, rows in zip(SIDES, self.rows, strict=True):
            if size < len(rows):
                key = (f"map/{stage}/{side}", index)
                if key not in self.drawn:
                    self.drawn[key] = batch_indices(stream(self.seed, *key, len(rows)), size)
                rows = rows.take(self.drawn[key], axis=0)
            batches.append(rows)
        return batches

    def starts(self, stage: str, shape: tuple[int, ...], size: int) -> Starts:
        labels = [
            self.witnesses.read(f"{stage}-{side}-labels", "integers", (*shape, rows), rows - 1)
            for side, rows in zip(SIDES, self.sizes(size), strict=True)
        ]
        return Starts(stage, size, labels)

    def cluster_start(self, starts: Starts, place: tuple[int, ...], count: int, weighted: bool) -> Matrix:
        """cross(E, F), or cross(E*, F*) if weighted, for the `count` centres at this place in `starts`."""
        self.witnesses.count("starts")
        stage, labels = starts.stage, starts.labels
        batches = self.batches(stage, int(np.ravel_multi_index(place, labels[0].shape[:-1])), starts.size)
        centres, compared, known = [], [], []
        for side, rows, own, pairs in zip(SIDES, batches, labels, self.known, strict=True):
            where = self.witnesses.where(f"{stage}-{side}-labels{list(place)}")
            means, shares = check_clusters(rows, own[place].astype(np.intp), count, where)
            if weighted:
                means *= np.sqrt(count * shares)[:, None]
            origin = 0.0 if weighted else np.concatenate([means, pairs]).mean(axis=0)
            centres.append(means)
            compared.append(means - origin)
            known.append(pairs - origin)
        where = self.witnesses.where(f"{stage}{list(place)}")
        check_matching(compared[0], compared[1], known[0], known[1], where)
        return cross(*centres)

    def assignment(self, witness: Assignments, batches: list[Matrix], mapping: Matrix) -> Matrix:
        """cross of the matched rows, for one certified assignment between batches A and D under a map."""
        self.witnesses.count("assignments")
        columns = witness.columns.astype(np.intp)
        return check_assignment(batches[0], batches[1], mapping, columns, witness.prices, witness.where)

    def chain(self, witness: Assignments, stage: str, size: int, mapping: Matrix) -> Run:
        """W_(t+1) = polar(K_t + P), with K_t from assignment t. The objective is the last sum((K + P) * W).

        So the steps climb the mean of x W y' over the matched rows, plus that mean over the known pairs.
        """
        length = len(witness.columns)
        for step in range(length):
            target = self.assignment(witness[step], self.batches(stage, step, size), mapping) + self.pull
            if step < length - 1:
                mapping = self.polar(target)
        return Run(mapping, float(np.vdot(target, mapping)))
