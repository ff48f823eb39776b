"""Format 1 called one diagnostic by another name."""

from capsule.analyses.match.manifest import MatchManifest
from capsule.study.manifest import Json

OLD, NEW = "threshold", "critical_correlation"

pinned_settings = MatchManifest.recorded_settings


def manifest(stored: Json) -> Json:
    return stored


def results(manifest: Json, stored: Json) -> Json:
    for cell in filter(_finished, stored["cells"]):
        cell["diagnostics"] = {NEW: cell["diagnostics"].pop(OLD)} | cell["diagnostics"]
    return stored


def with_released_keys(manifest: Json, results: Json) -> Json:
    def released(cell: Json) -> Json:
        return cell | {"diagnostics": cell["diagnostics"] | {OLD: cell["diagnostics"][NEW]}}

    return results | {"cells": [released(cell) if _finished(cell) else cell for cell in results["cells"]]}


def _finished(cell: Json) -> bool:
    return cell["status"] == "done"
