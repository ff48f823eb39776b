"""Which rows of a population each set holds. Nothing here looks at a feature."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from capsule.analyses.align.rows.settings import Design, Selection, SetRule
from capsule.draws import shuffle
from capsule.errors import InputError, listed

Members = list[int]


class Population:
    """All that could have been chosen, as `items.json` holds it, and the design's sets of it."""

    def __init__(self, columns: dict[str, Any], design: Design) -> None:
        self.columns, self.design = columns, design
        self.ids: list[str] = columns["id"]
        self.groups: list[str] = columns.get("group", [""] * len(self.ids))
        self.sources: list[str] = columns.get("source", self.ids)
        self.classes: dict[str, list[str]] = columns.get("classes", {})
        self.parts = self._select(design.selection) if design.selection else columns.get("part", [])
        self.sets: dict[str, Members] = {}
        for name, rule in design.sets.items():
            self.sets[name] = self._gather(name, rule)

    def union(self, sets: Iterable[str]) -> Members:
        return sorted(set().union(*(self.sets[name] for name in sets)))

    def values(self, column: Sequence[str], *sets: str) -> set[str]:
        return {column[row] for name in sets for row in self.sets[name]}

    def _hash(self, *parts: str) -> str:
        assert self.design.selection
        return sha256("|".join([self.design.selection.salt, *parts]).encode()).hexdigest()

    def _by_group(self, rows: Iterable[int]) -> dict[str, Members]:
        members = defaultdict(list)
        for row in rows:
            members[self.groups[row]].append(row)
        return members

    def _select(self, selection: Selection) -> list[str | None]:
        members = self._by_group(range(len(self.ids)))
        needed = sum(part.groups for part in selection.parts.values())
        if "group" not in self.columns or len(members) < needed:
            found = len(members) if "group" in self.columns else "no column `group`"
            raise InputError(
                f"The selection takes {needed} groups, but the items have {found}. Lower its parts' `groups`."
            )
        waiting = sorted(members, key=lambda group: self._hash("participant", group))
        parts: list[str | None] = [None] * len(self.ids)
        for name, part in selection.parts.items():
            for group in waiting[: part.groups]:
                for row in sorted(members[group], key=lambda r: self._hash("row", self.ids[r]))[: part.rows]:
                    parts[row] = name
            del waiting[: part.groups]
        return parts

    def _gather(self, name: str, rule: SetRule) -> Members:
        rows = self.sets[rule.of] if rule.of else [r for r, p in enumerate(self.parts) if p == rule.part]
        if not rows:
            parts = listed(sorted(set(filter(None, self.parts)))) or "none, for want of a column `part`"
            raise InputError(
                f"The set {name} needs the part {rule.part!r}. The items' parts are: {parts}. "
                "Name one of them."
            )
        for other, wanted in ((rule.without, False), (rule.within, True)):
            if other:
                sources = self.values(self.sources, other)
                rows = [row for row in rows if (self.sources[row] in sources) == wanted]
        if rule.thin_to:
            rows = self._thin(name, rows, len(self.sets[rule.thin_to]))
        if rule.share:
            rows = self._share(rows, rule.share)
        if rule.sample:
            order = shuffle(self.design.seed, f"design/sample/{name}", 0, len(rows))
            rows = [rows[place] for place in sorted(order[: rule.sample])]
        if not rows:
            raise InputError(f"The set {name} has no rows left. Check the items, and that set's rules.")
        return rows

    def _thin(self, name: str, rows: Members, size: int) -> Members:
        counts = list(Counter(self.sources[row] for row in rows).items())
        excess, removed = len(rows) - size, set()
        for place in shuffle(self.design.seed, f"design/thin/{name}", 0, len(counts)):
            source, count = counts[place]
            if count <= excess:
                removed.add(source)
                excess -= count
        if excess:
            raise InputError(
                f"The set {name} cannot go from {len(rows):,} rows to exactly {size:,} by removing whole "
                "sources. Use `sample` in place of `thin_to`, or another seed for the design."
            )
        return [row for row in rows if self.sources[row] not in removed]

    def _share(self, rows: Members, side: str) -> Members:
        """Whole sources go to one side or the other, so that each group stays about evenly divided."""
        kept = set()
        for group, members in self._by_group(rows).items():
            counts, given = Counter(self.sources[row] for row in members), {"x": 0, "y": 0}
            for source in sorted(counts, key=lambda s: (-counts[s], self._hash("role-video", group, s))):
                if given["x"] == given["y"]:
                    taker = "xy"[int(self._hash("role-tie", group, source), 16) % 2]
                else:
                    taker = min(given, key=given.__getitem__)
                given[taker] += counts[source]
                if taker == side:
                    kept.add((group, source))
        return [row for row in rows if (self.groups[row], self.sources[row]) in kept]
