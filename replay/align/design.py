"""A design's sets, once they are all that its fits and scores ask, and the sides hold exactly their rows."""

from copy import copy
from typing import Any

import numpy as np

from replay.align.design_population import Population
from replay.align.near_copies import NearCopies, Views
from replay.align.rows import Column, Indices, RowSets
from replay.align.settings import WHERE, Experiment
from replay.errors import Disagreement, differences, limit
from replay.manifest import SIDES
from replay.record import Record
from replay.shapes import agree, conform, require

MOST_BOOTSTRAP_WORDS = 20_000_000
NO_ROWS = np.empty(0, np.intp)


class Design(RowSets):
    purpose = "design"

    def __init__(self, record: Record, experiment: Experiment) -> None:
        self._experiment, columns = experiment, record.tables["population"]
        self._population = population = Population(columns, experiment.design)
        self._has = {"group": "group" in columns, "class": "classes" in columns}
        self._sets: dict[str, Indices] = {}  # Of the population's rows.
        for name, steps in experiment.design["sets"].items():
            record.deadline.check()
            self._sets[name] = rows = population.derive(name, steps, self._sets)
            for key, count in (("size", len(rows)), ("sources", population.source.count(rows))):
                if key in steps and "stand_in" not in record.manifest:
                    agree(count, steps[key], "set", f"{name}, {key}")
        for name, fit in experiment.fits.items():
            self._check_fit(name, fit)
        names = {side: [fit[side] for fit in experiment.fits.values() if side in fit] for side in SIDES}
        self._fitted = {side: self._union(names[side]) for side in SIDES}
        fitted = np.union1d(*self._fitted.values())
        for name, score in experiment.scores.items():
            self._check_score(f"score {name}", score, fitted)
            names["x"].append(score["gallery" if score["both_ways"] else "queries"])
            names["y"].append(score["gallery"])
        if experiment.decision and experiment.metrics[experiment.decision["metric"]].target == "class":
            require(population.classes, "form", f"{WHERE}, decision, metric", "classes to be hit", None)
        self._used = {side: self._union(names[side]) for side in SIDES}
        for side, rows in self._used.items():
            wanted, found = [population.ids[row] for row in rows], record.items[side]["id"]
            if found != wanted:
                problem = differences(extra=set(found) - set(wanted), missing=set(wanted) - set(found))
                problem = f"expected the rows that the design uses, found {problem or 'another order'}"
                raise Disagreement("sides", f"items.json, {side}, id", problem)
        self.known = dict.fromkeys(SIDES, NO_ROWS)
        self.groups = self._by_side(population.group)
        self.classes = {name: self._by_side(column) for name, column in population.classes.items()}
        self._left_out, self.near_copies = NO_ROWS, 0
        self._copied: dict[tuple[str, str], Indices] = {}  # By side and view.

    def for_views(self, views: Views) -> "Design":
        """The design less the queries that, in these views, are near-copies of what a fit gets."""
        if not self._experiment.keeps_copies_apart:
            return self
        design = copy(self)
        design._left_out = np.union1d(*(self._copied_queries(side, views[side]) for side in SIDES))
        design.near_copies = len(design._left_out)
        for name, score in self._experiment.scores.items():
            queries, where = design._remaining(score), f"score {name}"
            require(len(queries), "near_copies", where, "a query that is no near-copy of a fitted row", 0)
            if score["weigh_groups"]:
                groups = self._population.group.count(queries)
                require(groups >= 5, "near_copies", where, "5 groups or more that keep a query", groups)
        return design

    def rows(self, name: str, side: str) -> Indices:
        return np.searchsorted(self._used[side], self._sets[name])

    def queries(self, score: dict[str, Any], side: str) -> Indices:
        return np.searchsorted(self._used[side], self._remaining(score))

    def count_sources(self, fit: dict[str, Any]) -> dict[str, Any]:
        """A fit's keys `sources` and `exposed`."""
        source = self._population.source
        x, y = (self._sets[fit[side]] if side in fit else NO_ROWS for side in SIDES)
        sources = {"x": source.count(x), "y": source.count(y), "shared": source.count(source.shared(x, y))}
        exposed = {
            name: len(source.shared(self._sets[score["queries"]], np.concatenate([x, y])))
            for name, score in self._experiment.scores.items()
        }
        return {"sources": sources, "exposed": exposed}

    def _remaining(self, score: dict[str, Any]) -> Indices:
        return np.setdiff1d(self._sets[score["queries"]], self._left_out, assume_unique=True)

    def _copied_queries(self, side: str, view: NearCopies) -> Indices:
        if (side, view.name) not in self._copied:
            queries = self._union([score["queries"] for score in self._experiment.scores.values()])
            asked, fitted = (
                np.searchsorted(self._used[side], rows) for rows in (queries, self._fitted[side])
            )
            self._copied[side, view.name] = queries[view.count(asked, fitted) > 0]
        return self._copied[side, view.name]

    def _union(self, names: list[str]) -> Indices:
        return np.unique(np.concatenate([NO_ROWS, *(self._sets[name] for name in set(names))]))

    def _by_side(self, column: Column) -> dict[str, Column]:
        return {side: column[rows] for side, rows in self._used.items()}

    def _check_fit(self, name: str, fit: dict[str, Any]) -> None:
        population = self._population
        if fit["aligner"] == "probe":
            conform(fit["classes"], tuple(population.classes), f"{WHERE}, fits, {name}, classes")
        if fit["apart"]:
            x, y = (self._sets[fit[side]] for side in SIDES)
            _apart(population.source, x, y, f"fit {name}", "source in x and y")
        if fit["shuffled"]:
            groups = population.group.among(self._sets[fit["x"]])
            lone = [group for group in groups if len(groups[group]) < 2]
            require(not lone, "shuffled", f"fit {name}", "no group of one row", lone)

    def _check_score(self, where: str, score: dict[str, Any], fitted: Indices) -> None:
        population = self._population
        queries, gallery = self._sets[score["queries"]], self._sets[score["gallery"]]
        require(len(gallery) >= 2, "gallery", where, "2 rows or more", len(gallery))
        for rows, expected in (
            (np.setdiff1d(queries, gallery), "no query outside it"),
            (np.intersect1d(gallery, fitted), "no row that a fit gets"),
        ):
            require(not len(rows), "gallery", where, expected, [population.ids[row] for row in rows])
        if kind := score.get("apart"):
            column = population.group if kind == "group" else population.source
            _apart(column, gallery, fitted, where, f"{kind} in the gallery and a fit")
        require(all(map(self._has.get, score["by"])), "by", where, "the population's columns", score["by"])
        if score["weigh_groups"]:
            groups, draws = population.group.count(queries), self._experiment.design["bootstrap"]
            require(groups >= 5, "weigh_groups", where, "5 groups or more", groups)
            limit(groups * draws, MOST_BOOTSTRAP_WORDS, "groups times draws", where)


def _apart(column: Column, first: Indices, second: Indices, where: str, both: str) -> None:
    shared = [column.names[code] for code in np.intersect1d(column.codes[first], column.codes[second])]
    require(not shared, "apart", where, f"no {both} alike", shared)
