"""Departures, grades and standing, from docs/chronology-format.md. These are functions of plain values.

Departures come from joining two tables of paths. A grade or a standing is the first row of a table of
rules whose condition holds.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

JsonPath = tuple[str, ...]
Changes = dict[JsonPath, str]  # The departures in order: what happened at each path.

HARMLESS = {("manifest", "title"), ("manifest", "credit"), ("manifest", "items", "thumbnails")}
GRADE_WORDS = {
    "locked": "locked before capture",
    "documented": "documented training data older than the items",
    "unknown": "unknown",
}


def _flatten(value: Any, path: JsonPath) -> Iterator[tuple[JsonPath, list[str] | str]]:
    """Every path in increasing order, with the keys of the object there or the JSON text of anything else."""
    if isinstance(value, dict):
        yield path, list(value)
        for key in sorted(value):
            yield from _flatten(value[key], (*path, sys.intern(key)))  # So that long keys compare at once.
    else:
        yield path, json.dumps(value)


def changes_between(registered: Any, found: Any, root: str) -> Changes:
    old, new = dict(_flatten(registered, (root,))), dict(_flatten(found, (root,)))
    objects = {path for path in old if type(old[path]) is type(new.get(path)) is list}
    changes = {}
    for path in sorted(old | new):
        if len(path) > 1 and path[:-1] not in objects:
            continue  # It lies within something that was added, removed or changed as a whole.
        if path in objects:
            old_order = [key for key in old[path] if (*path, key) in new]
            if old_order != [key for key in new[path] if (*path, key) in old]:
                changes[path] = "reordered"
        elif old.get(path) != new.get(path):
            changes[path] = "added" if path not in old else "removed" if path not in new else "changed"
    return changes


def period_end(period: str) -> str:
    """The instant at which a year, month or day has ended everywhere. An invalid one is a ValueError."""
    unit: Any = "YMD"[period.count("-")]
    following = np.datetime64(period) + np.timedelta64(1, unit)
    return f"{following.astype('datetime64[D]')}T12:00:00Z"


@dataclass(frozen=True)
class Facts:
    """All that the rules ask about. Instants are texts, which sort in the order of time."""

    views: dict[str, dict[str, Any]]  # The manifest's, under <side>/<view>.
    registration: dict[str, Any] | None
    changes: Changes
    precedes_capture: bool
    earliest: str | None  # Of the attestation, if there is one.
    training_ends: dict[str, str]

    def grades(self) -> dict[str, str]:
        # What departed, cut to the length of the paths that name a model.
        departed = {path[: 2 if path[0] == "encoders" else 3] for path in self.changes}
        departed -= {
            ("manifest", side) for side in "xy" if self.changes.get(("manifest", side)) == "reordered"
        }
        return {name: self._grade(name, departed) for name, view in self.views.items() if "world" not in view}

    def _grade(self, name: str, departed: set[JsonPath]) -> str:
        side, view = name.split("/")
        own_paths = {("encoders", name), ("manifest", side, view), ("manifest", side)}
        end = self.training_ends.get(name)
        rules = [
            ("unknown", "encoder" not in self.views[name]),
            ("locked", self.precedes_capture and not own_paths & departed),
            ("documented", end and self.earliest and end <= self.earliest),
            ("unknown", True),
        ]
        return next(grade for grade, holds in rules if holds)

    def standing(self) -> tuple[str, str]:
        """The standing, and the same in words."""
        registration = self.registration or {}
        before_features = registration.get("before_features")
        supplied = any("features" in view or "distances" in view for view in self.views.values())
        rules = [
            ("exploratory", "exploratory (not registered)", not registration),
            ("exploratory", "exploratory (a material departure)", self.changes.keys() - HARMLESS),
            ("exploratory", "exploratory (not registered before features)", not before_features),
            ("exploratory", "exploratory (a view is a supplied array)", supplied),
            ("before-capture", "registered before capture", self.precedes_capture),
            ("exploratory", "exploratory (no views)", not self.views),
            ("before-features", "registered after capture but before features", registration.get("items")),
            ("before-features", "registered before features and not shown to be before capture", True),
        ]
        return next((standing, words) for standing, words, holds in rules if holds)
