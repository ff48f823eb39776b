"""The manifest: its format, its views and the cells that it prescribes."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from replay.errors import CannotCheck, limit, quote
from replay.shapes import conform, require

FORMATS = (1, 2)
MOST_CELLS = 10_000
SIDES = ("x", "y")
WHERE = "manifest.json"
VIEW_NAME = re.compile(r"(?!.{256})[a-z0-9]+([-_.][a-z0-9]+)*")  # Bounded, since every cell repeats it.
VIEWS = {
    "encoder": {"encoder": object, "sets?": dict},
    "world": {"world": ("pixels", "captions")},
    "features": {"features": str, "key?": str},
    "distances": {"distances": str, "key?": str},
}
MANIFEST = {
    "format": FORMATS,
    "name": str,
    "title": str,
    "credit": str,
    "stand_in?": str,
    "follows?": re.compile("[0-9a-f]{64}"),
    "analysis": str,
    "seeds": [int],
    "paired": bool,
    "items": {
        "thumbnails": bool,
        "skip_absent?": bool,
        "files?": [str],
        **dict.fromkeys(["world?", "collection?", "coco?"], dict),
        **dict.fromkeys(["table?", "layout?", "text_column?", "pair_by?"], str),
    },
    "x": dict,
    "y": dict,
}


def analysis_name(manifest: Any) -> str:
    """Read before anything else, since what is newer than this replayer must not be called malformed."""
    conform(manifest, dict, WHERE)
    version = manifest.get("format")
    if type(version) is int and version > FORMATS[-1]:
        problem = f"this replayer knows formats up to {FORMATS[-1]}, not {quote(version)}; get a newer one"
        raise CannotCheck("format", WHERE, problem)
    conform(manifest.get("analysis"), str, f"{WHERE}, analysis")
    return manifest["analysis"]


def check_manifest(manifest: dict[str, Any]) -> None:
    conform(manifest, MANIFEST | {manifest["analysis"]: dict}, WHERE)
    seeds = manifest["seeds"]
    valid = 0 < len(seeds) == len(set(seeds)) and all(0 <= seed < 2**63 for seed in seeds)
    require(valid, "form", f"{WHERE}, seeds", "one or more distinct integers from 0 to 2^63 - 1", seeds)
    viewless = manifest["analysis"] == "overlap" and not any(manifest[side] for side in SIDES)
    for side in SIDES:
        require(manifest[side] or viewless, "form", f"{WHERE}, {side}", "one or more views", manifest[side])
        for name, view in manifest[side].items():
            conform(name, VIEW_NAME, f"{WHERE}, {side}")
            where = f"{WHERE}, {side}, {name}"
            conform(view, dict, where)
            conform(view, next((VIEWS[kind] for kind in VIEWS if kind in view), VIEWS["encoder"]), where)
            if "encoder" in view:
                require(type(view["encoder"]) in (str, dict), "form", where, "a name or an object", view)


def views(manifest: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The side, name and value of every view."""
    return ((side, name, view) for side in SIDES for name, view in manifest[side].items())


def prescribed_cells(manifest: dict[str, Any], axis: dict[str, bool]) -> list[dict[str, Any]]:
    seeds = manifest["seeds"]
    if not manifest["x"]:
        return [{"name": "join", "x": "", "y": "", "seed": seeds[0]}]
    counts = {f"__{name}": len(seeds) if seeded else 1 for name, seeded in axis.items()} or {"": len(seeds)}
    limit(len(manifest["x"]) * len(manifest["y"]) * sum(counts.values()), MOST_CELLS, "cells", WHERE)
    return [
        {"name": f"{x}__{y}{suffix}" + (f"__seed{seed}" if count > 1 else ""), "x": x, "y": y, "seed": seed}
        for x, y, (suffix, count) in product(manifest["x"], manifest["y"], counts.items())
        for seed in seeds[:count]
    ]
