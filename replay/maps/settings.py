"""The settings of a `map` study, and the columns of items.json that they call for."""

from typing import Any

from replay.manifest import SIDES, views
from replay.record import Record
from replay.shapes import agree, conform, require

WHERE = "manifest.json, map"
CLUSTERS, COUNT, BATCH, STEPS = range(2, 251), range(1, 1_001), range(2, 100_001), range(10_001)
SETTINGS = {
    "method": ("paper", "search"),
    "holdout": object,
    "pairs": object,
    "labels": [str],
    "clusters": CLUSTERS,
    "restarts": COUNT,
    "batch": BATCH,
    "steps": STEPS,
    "effort": range(1, 10**9 + 1),
    "nulls": range(2, 1_000),
    "margin": float,
    "search": {
        "components": range(1, 10_001),
        "trials": COUNT,
        "clusters": [CLUSTERS],
        "restarts": COUNT,
        "batch": BATCH,
        "rounds": [{"batch": BATCH, "steps": STEPS, "keep": COUNT}],
    },
}


def check_settings(settings: dict[str, Any]) -> None:
    conform(settings, SETTINGS, WHERE)
    holdout, pairs, search = settings["holdout"], settings["pairs"], settings["search"]
    keeps = [entry["keep"] for entry in search["rounds"]]
    for key, holds, expected, found in (
        ("holdout", holdout == "fifth" or _is_count(holdout), "a count or 'fifth'", holdout),
        ("pairs", type(pairs) is str or _is_count(pairs), "a count or a file name", pairs),
        ("labels", len(settings["labels"]) <= 2, "at most two files", settings["labels"]),
        ("margin", 0 <= settings["margin"] <= 100, "a number from 0 to 100", settings["margin"]),
        ("search, clusters", len(search["clusters"]) in COUNT, "1 to 1,000 entries", search["clusters"]),
        ("search, rounds", len(keeps) <= 10 and keeps[-1:] == [1], "1 to 10, the last with keep 1", keeps),
    ):
        require(holds, "form", f"{WHERE}, {key}", expected, found)


def check_study(record: Record) -> None:
    """The rules that tie the settings to the rest of the manifest, and to the items."""
    pairs, paired = record.settings["pairs"], record.manifest["paired"]
    listed = type(pairs) is str
    require(paired or listed or pairs == 0, "form", f"{WHERE}, pairs", "0, as no truth is known", pairs)
    for side, name, view in views(record.manifest):
        require("distances" not in view, "form", f"manifest.json, {side}, {name}", "features", view)
    wanted = [column for column, given in (("class", record.settings["labels"]), ("pair", listed)) if given]
    for side in SIDES:
        present = [column for column in ("class", "pair") if column in record.items[side]]
        agree(present, wanted, "items", f"items.json, {side}, the columns that the settings call for")


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0
