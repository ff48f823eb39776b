"""The population, and the sets that a design derives from it. A set is an increasing array of rows."""

from hashlib import sha256
from typing import Any

import numpy as np

from replay.align.rows import Column, Indices
from replay.draws import shuffle
from replay.errors import limit
from replay.record import check_columns
from replay.shapes import require

WHERE = "items.json, tables, population"
MOST_ROWS = 2_000_000
POPULATION = {"id": [str], "part?": [str], "group?": [str], "source?": [str], "classes?": {str: [str]}}


class Population:
    def __init__(self, columns: dict[str, Any], design: dict[str, Any]) -> None:
        self.ids: list[str] = columns["id"]
        limit(count := len(self.ids), MOST_ROWS, "rows", WHERE)
        require(count, "items", WHERE, "one or more rows", count)
        require(columns.get("classes") != {}, "items", f"{WHERE}, classes", "one or more columns", {})
        classes = columns.get("classes", {})
        plain = {name: column for name, column in columns.items() if name != "classes"}
        check_columns(plain | {f"classes, {name}": column for name, column in classes.items()}, WHERE)
        self.group = Column.of(columns.get("group", [""] * count))
        self.source = Column.of(columns.get("source", self.ids))
        self.classes = {name: Column.of(column) for name, column in classes.items()}
        self.seed, self.selection = design["seed"], design.get("selection", {})
        if self.selection:
            valid = "group" in columns and "part" not in columns
            require(valid, "selection", WHERE, "a group column and no part column", list(columns))
            self._salted = sha256(self.selection["salt"].encode(errors="surrogatepass"))
            self.parts = self._select()
        else:
            self.parts = Column.of(columns["part"]).among(np.arange(count)) if "part" in columns else {}

    def derive(self, name: str, steps: dict[str, Any], earlier: dict[str, Indices]) -> Indices:
        rows = earlier[steps["of"]] if "of" in steps else self.parts.get(steps["part"], np.empty(0, np.intp))
        if "without" in steps:
            rows = np.setdiff1d(rows, self.source.shared(rows, earlier[steps["without"]]), assume_unique=True)
        if "within" in steps:
            rows = self.source.shared(rows, earlier[steps["within"]])
        if "thin_to" in steps and len(rows):
            rows = self._thin(name, rows, len(earlier[steps["thin_to"]]))
        if "share" in steps and len(rows):
            rows = self._share(rows, steps["share"])
        if "sample" in steps:
            rows = np.sort(rows[shuffle(len(rows), self.seed, f"design/sample/{name}")[: steps["sample"]]])
        require(len(rows), "set", name, "one or more rows", 0)
        return rows

    def _hash(self, *words: str) -> bytes:
        """Bytes sort as their hex digits do."""
        digest = self._salted.copy()
        digest.update("|".join(["", *words]).encode(errors="surrogatepass"))
        return digest.digest()

    def _select(self) -> dict[str, Indices]:
        groups, wanted = self.group.among(np.arange(len(self.ids))), self.selection["parts"]
        needed = sum(part["groups"] for part in wanted.values())
        require(needed <= len(groups), "selection", WHERE, f"at least {needed} groups", len(groups))
        queue = iter(sorted(groups, key=lambda group: self._hash("participant", group)))
        parts = {}
        for name, part in wanted.items():
            taken = []
            for _ in range(part["groups"]):
                rows = sorted(groups[next(queue)].tolist(), key=lambda row: self._hash("row", self.ids[row]))
                taken += rows[: part["rows"]]
            parts[name] = np.sort(taken)
        return parts

    def _thin(self, name: str, rows: Indices, size: int) -> Indices:
        sources, kept, left = list(self.source.among(rows).values()), np.ones(len(rows), bool), len(rows)
        for index in shuffle(len(sources), self.seed, f"design/thin/{name}"):
            if left - len(sources[index]) >= size:
                left -= len(sources[index])
                kept[sources[index]] = False
        require(left == size, "set", name, f"{size} rows after thinning", left)
        return rows[kept]

    def _share(self, rows: Indices, side: str) -> Indices:
        shares: dict[str, list[int]] = {"x": [], "y": []}
        for group, places in self.group.among(rows).items():
            own, lead = rows[places], 0  # How many more of this group's rows x has than y.
            sources = self.source.among(own)
            for _, _, source in sorted(
                (-len(sources[s]), self._hash("role-video", group, s), s) for s in sources
            ):
                to_x = lead < 0 if lead else self._hash("role-tie", group, source)[-1] % 2 == 0
                shares["x" if to_x else "y"] += own[sources[source]].tolist()
                lead += len(sources[source]) * (1 if to_x else -1)
        return np.array(sorted(shares[side]), np.intp)
