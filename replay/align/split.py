"""The row sets that a seed draws. A list of pairs has two columns: the stored row of x, and that of y."""

from hashlib import sha256
from typing import Any

import numpy as np

from replay.align.rows import Column, Indices, Matrix, RowSets
from replay.draws import shuffle
from replay.manifest import SIDES
from replay.record import Record
from replay.shapes import agree, require


class Split(RowSets):
    purpose, most_shuffled = "map", 2_048

    def __init__(self, record: Record, stored: dict[str, Matrix], seed: int) -> None:
        items, settings, paired = record.items, record.settings["split"], record.manifest["paired"]
        self.overlapping = settings["holdout"] == 0
        known = _listed_pairs(items, paired) if type(settings["pairs"]) is str else np.empty((0, 2), np.intp)
        free = [np.ones(len(view), bool) for view in stored.values()]  # Whether a row goes to the solver.
        free[0][known[:, 0]] = free[1][known[:, 1]] = False
        self._sets = {"scored": [np.arange(len(view)) for view in stored.values()]}
        self.scored_pairs = 0
        if paired:
            pairs = _true_pairs(items)
            pairs = pairs[free[0][pairs[:, 0]]]
            pairs = pairs[shuffle(len(pairs), seed, "map/split")]
            free[0][pairs[:, 0]] = free[1][pairs[:, 1]] = False
            pairs = pairs[
                first_copies(stored["x"], stored["y"], np.concatenate([known, pairs]))[len(known) :]
            ]
            if type(settings["pairs"]) is int:
                known, pairs = pairs[: settings["pairs"]], pairs[settings["pairs"] :]
            held = _held_out(pairs, settings["holdout"], items)
            fit, scored = pairs[~held], pairs if self.overlapping else pairs[held]
            require(len(scored) >= 5, "rows", "items.json", "at least 5 scored pairs", len(scored))
            require(len(fit) >= 2, "rows", "items.json", "at least 2 fit pairs", len(fit))
            half = len(fit) // 2
            free[0][fit[:half, 0]] = free[1][fit[half : 2 * half, 1]] = True
            self._sets = {"scored": list(scored.T), "training": list(np.concatenate([fit, known]).T)}
            self.scored_pairs = len(scored)
        self._sets["unpaired"] = [np.flatnonzero(mask) for mask in free]
        self.known = dict(zip(SIDES, known.T, strict=True))
        self.groups = {side: Column(np.zeros(len(view), np.int32), [""]) for side, view in stored.items()}
        self.classes = {}
        if "class" in items["x"]:
            both = Column.of(items["x"]["class"] + items["y"]["class"])
            self.classes["class"] = {"x": both[: len(stored["x"])], "y": both[len(stored["x"]) :]}

    def rows(self, name: str, side: str) -> Indices:
        return self._sets[name][SIDES.index(side)]


def first_copies(x: Matrix, y: Matrix, pairs: Indices) -> Matrix:
    """Whether each pair is the first to have its two rows' values."""
    # The rows' first entries tell most pairs apart, so only the others are read in whole.
    starts = x[pairs[:, 0], 0] + 1j * y[pairs[:, 1], 0]
    _, kinds, counts = np.unique(starts, return_inverse=True, return_counts=True)
    is_first, first = counts[kinds] == 1, dict[bytes, int]()
    for place in np.flatnonzero(~is_first).tolist():
        values = np.concatenate([x[pairs[place, 0]], y[pairs[place, 1]]]) + 0.0  # Which turns -0.0 into 0.0.
        is_first[place] = first.setdefault(sha256(values.tobytes()).digest(), place) == place
    return is_first


def _true_pairs(items: dict[str, Any]) -> Indices:
    partners = {name: row for row, name in enumerate(items["y"]["id"])}
    pairs = [(row, partners[name]) for row, name in enumerate(items["x"]["id"]) if name in partners]
    if "part" in items["x"]:
        for x, y in pairs:
            where = f"items.json, y, the part of {items['x']['id'][x]}"
            agree(items["y"]["part"][y], items["x"]["part"][x], "items", where)
    return np.array(pairs, np.intp).reshape(-1, 2)


def _held_out(pairs: Indices, holdout: Any, items: dict[str, Any]) -> Matrix:
    if type(holdout) is dict:
        return np.array([part == holdout["part"] for part in items["x"]["part"]], bool)[pairs[:, 0]]
    return np.arange(len(pairs)) < (len(pairs) // 5 if holdout == "fifth" else min(holdout, len(pairs)))


def _listed_pairs(items: dict[str, Any], paired: bool) -> Indices:
    count = max(1, sum(number is not None for number in items["x"]["pair"]))
    sides = []
    for side in SIDES:
        numbers = [number for number in items[side]["pair"] if number is not None]
        valid = all(type(number) is int for number in numbers) and sorted(numbers) == list(range(count))
        require(valid, "items", f"items.json, {side}, pair", f"each of 0 to {count - 1} once", numbers)
        rows = {number: row for row, number in enumerate(items[side]["pair"])}
        sides.append([rows[number] for number in range(count)])
    if paired:
        for number, (x, y) in enumerate(zip(*sides, strict=True)):
            agree(items["y"]["id"][y], items["x"]["id"][x], "items", f"items.json, the id of pair {number}")
    return np.array(sides, np.intp).T
