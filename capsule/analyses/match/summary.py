"""The `summary` of a `match` record."""

from collections import Counter

from capsule.analyses.match.grades import overall
from capsule.analyses.match.manifest import MatchManifest
from capsule.study.manifest import Json

GATES = ("deeper", "tied", "shallower")


def summarise(manifest: MatchManifest, cells: list[Json]) -> Json:
    gates = Counter(cell.get("gate") for cell in cells)
    failed = sum(cell["status"] == "failed" for cell in cells)
    return {
        "cells": len(cells),
        "failed": failed,
        **{gate: gates[gate] for gate in GATES},
        "verdict": "withheld" if failed else overall(cells) if manifest.paired else "unscored",
    }
