"""What a run needs of the `match` analysis."""

from collections import Counter

from capsule.analyses.match import wording
from capsule.analyses.match.cell import run_cell
from capsule.analyses.match.checks import check_items, check_view
from capsule.analyses.match.manifest import MatchManifest
from capsule.study.analysis import Analysis
from capsule.study.manifest import Json

GATES = ("deeper", "tied", "shallower")


def summarise(manifest: MatchManifest, cells: list[Json]) -> Json:
    gates = Counter(cell.get("gate") for cell in cells)
    failed = sum(cell["status"] == "failed" for cell in cells)
    if failed or not manifest.paired:
        outcome = "withheld" if failed else "unscored"
    else:
        recovered = [cell["gate"] == "deeper" and cell["correct"] == cell["n"] for cell in cells]
        outcome = "recovered" if all(recovered) else "mixed" if any(recovered) else "not recovered"
    return {
        "cells": len(cells),
        "failed": failed,
        **{gate: gates[gate] for gate in GATES},
        "verdict": outcome,
    }


ANALYSIS = Analysis(
    check_items=check_items,
    check_view=check_view,
    run_cell=run_cell,
    summarise=summarise,
    table=wording.table,
    verdict=wording.verdict,
    changes=wording.changes,
)
