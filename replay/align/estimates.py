"""Grids, and their estimates."""

from typing import Any

import numpy as np

from replay.align.rows import Matrix
from replay.deadline import Deadline
from replay.draws import stream


class Estimator:
    def __init__(self, design: dict[str, Any], deadline: Deadline) -> None:
        self.design, self.deadline = design, deadline
        self._weights: dict[int, Matrix] = {}

    def estimate(self, grid: Matrix) -> dict[str, Any]:
        """Of a grid (seeds, G). It has one column exactly if groups are not weighed."""
        self.deadline.check()
        columns, interval = grid.mean(axis=0), None
        if len(columns) > 1:
            ends = [self.design["bootstrap"] // 40, -1 - self.design["bootstrap"] // 40]
            interval = np.partition(self._shares(len(columns)) @ columns, ends)[ends].tolist()
        return {"seeds": grid.mean(axis=1).tolist(), "mean": float(columns.mean()), "interval": interval}

    def _shares(self, groups: int) -> Matrix:
        """(D, G): each group's share of each draw, so that one product makes all the draws of an estimate."""
        if groups not in self._weights:
            size = self.design["bootstrap"] * groups
            picks = stream(self.design["seed"], "design/bootstrap", 0, size) % np.uint64(groups)
            places = picks.astype(np.intp).reshape(-1, groups) + np.arange(0, size, groups)[:, None]
            self._weights[groups] = np.bincount(places.ravel(), minlength=size).reshape(-1, groups) / groups
        return self._weights[groups]
