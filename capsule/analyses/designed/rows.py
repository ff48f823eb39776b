"""A design's sets, as rows of the stored arrays."""

import numpy as np

from capsule.design.sets import Population
from capsule.solvers.arrays import Indices
from capsule.study.items import Items
from capsule.study.manifest import SIDES, Manifest, Side


class StoredSets(Population):
    def __init__(self, manifest: Manifest, items: Items) -> None:
        assert manifest.map.design
        super().__init__(items.tables["population"], manifest.map.design)
        self._used = {side: np.array(self.used(side)) for side in SIDES}

    def stored(self, side: Side, name: str) -> Indices:
        return np.searchsorted(self._used[side], self.sets[name])

    def column(self, column: list[str], name: str) -> list[str]:
        return [column[row] for row in self.sets[name]]
