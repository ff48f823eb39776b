"""Format 1 called one diagnostic by another name, and had no grades."""

from capsule.analyses.match.grades import RECOVERED, grade, overall
from capsule.analyses.match.manifest import MatchManifest
from capsule.study.manifest import Json

OLD, NEW = "threshold", "critical_correlation"

pinned_settings = MatchManifest.recorded_settings


def manifest(stored: Json) -> Json:
    return stored


def results(manifest: Json, stored: Json) -> Json:
    for cell in filter(_finished, stored["cells"]):
        cell["diagnostics"] = {NEW: cell["diagnostics"].pop(OLD)} | cell["diagnostics"]
        cell["diagnostics"] |= dict.fromkeys(("hub_pearson", "residual_pearson"))
        cell |= {"grade": cell["gate"] and grade(cell), "by_hubness": None, "same_features": None}
    return stored


def finer_verdict(results: Json) -> str:
    """Format 1 told only whether all, some or none were recovered. This is the verdict in today's words."""
    verdict, cells = results["summary"]["verdict"], results["cells"]
    recovered = [cell.get("grade") == RECOVERED for cell in cells]
    coarse = "recovered" if all(recovered) else "mixed" if any(recovered) else "not recovered"
    return overall(cells) if verdict == coarse else verdict


def with_released_keys(manifest: Json, results: Json) -> Json:
    def released(cell: Json) -> Json:
        return cell | {"diagnostics": cell["diagnostics"] | {OLD: cell["diagnostics"][NEW]}}

    return results | {"cells": [released(cell) if _finished(cell) else cell for cell in results["cells"]]}


def _finished(cell: Json) -> bool:
    return cell["status"] == "done"
