"""Records of format 1, read as format 2. Written from docs/format-1.md."""

from typing import Any

from replay.errors import Disagreement


def settings(analysis_name: str, settings: dict[str, Any], manifest: dict[str, Any]) -> dict[str, Any]:
    return settings


def match_cell(reported: dict[str, Any]) -> dict[str, Any]:
    """The cell with its diagnostic `threshold` called `critical_correlation`."""
    diagnostics = reported.get("diagnostics")
    if not isinstance(diagnostics, dict):
        return reported
    if "critical_correlation" in diagnostics:
        raise Disagreement("keys", "results.json, diagnostics", "extra: critical_correlation")
    names = {"threshold": "critical_correlation"}
    return reported | {"diagnostics": {names.get(key, key): value for key, value in diagnostics.items()}}
