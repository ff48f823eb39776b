"""The form and the range of every setting."""

from typing import Any

from replay.manifest import VIEW_NAME, views
from replay.shapes import conform, require

WHERE = "manifest.json, match"
SETTINGS = {
    "distance": ("cosine", "euclidean", "other"),
    "zscore": bool,
    "exhaustive_up_to": range(3, 14),
    "search": ("strong", "spectral"),
    "effort": float,
    "factors": dict,
    "conditions": dict,
}
CONDITION = {"items?": int, "omit?": [str], "rank?": int, "noise?": float, "remove_hubs?": (True,)}


def check_settings(manifest: dict[str, Any]) -> None:
    """What remains to be checked once the settings have the shape `SETTINGS`."""
    settings = manifest["match"]
    supplied = all("distances" in view for _, _, view in views(manifest))
    rules = [
        ("distance", settings["distance"] != "other" or supplied, "'cosine' or 'euclidean' for features"),
        ("effort", settings["effort"] > 0, "a positive number"),
    ]
    _enforce(rules, settings, WHERE)
    for name, columns in settings["factors"].items():
        conform(name, VIEW_NAME, f"{WHERE}, factors")
        conform(columns, [int], where := f"{WHERE}, factors, {name}")
        ordered = len(columns) == 2 and 0 <= columns[0] < columns[1]
        require(ordered, "form", where, "[first, end] with 0 <= first < end", columns)
    for name, condition in settings["conditions"].items():
        _check_condition(condition, manifest, f"{WHERE}, conditions, {name}")


def _check_condition(condition: Any, manifest: dict[str, Any], where: str) -> None:
    conform(condition, CONDITION, where)
    omitted, factors = set(condition.get("omit", [])), manifest["match"]["factors"].keys()
    has_columns = not any("distances" in view for view in manifest["y"].values())
    rules = [
        ("items", manifest["paired"], "no such key unless `paired` is true"),
        ("items", condition.get("items", 0) >= 3, "at least 3"),
        ("omit", omitted and omitted <= factors, "one or more names from `factors`"),
        ("omit", has_columns, "no such key if a y view is of distances"),
        ("rank", condition.get("rank", 0) >= 1, "at least 1"),
        ("noise", 0 < condition.get("noise", 0) <= 10, "a number above 0 and at most 10"),
    ]
    _enforce(rules, condition, where)


def _enforce(rules: list[tuple[str, Any, str]], values: dict[str, Any], where: str) -> None:
    """A rule is a key, whether its value is allowed, and what would be. An absent key breaks none."""
    for key, holds, expected in rules:
        require(holds or key not in values, "form", f"{where}, {key}", expected, values.get(key))
