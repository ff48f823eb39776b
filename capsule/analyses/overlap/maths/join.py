"""The join of source ids to splits. `docs/overlap-format.md` defines its terms."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


class Join:
    """`sources` has an id for each row, and so has each split. Every list made from them is of distinct ids,
    in the order in which they first appear."""

    def __init__(
        self,
        sources: Sequence[str],
        splits: Mapping[str, Sequence[str]],
        mapping: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._rows = Counter(sources)
        self._splits = {name: Counter(ids) for name, ids in splits.items()}
        self._mapping = mapping
        targets = {source: targets_of(source, mapping) for source in self._rows}
        reached = {target for found in targets.values() for target in found}
        self.excluded = {
            name: [source for source, found in targets.items() if not ids.keys().isdisjoint(found)]
            for name, ids in self._splits.items()
        }
        self.exposed = {name: [id for id in ids if id in reached] for name, ids in self._splits.items()}
        self._matched = {source for found in self.excluded.values() for source in found}
        self.unmatched = [source for source in self._rows if source not in self._matched]

    def counts(self) -> dict[str, Any]:
        rows, mapping = self._rows, self._mapping
        counts = {
            "all": tally(rows, rows),
            "splits": {
                name: {
                    "all": tally(ids, ids),
                    "matched": tally(self.excluded[name], rows),
                    "exposed": tally(self.exposed[name], ids),
                }
                for name, ids in self._splits.items()
            },
            "matched": tally(self._matched, rows),
            "unmatched": tally(self.unmatched, rows),
        }
        if mapping is None:
            return counts | dict.fromkeys(["unlisted", "unmapped", "coincidences"])
        namesakes = {source for ids in self._splits.values() for source in ids.keys() & rows.keys()}
        return counts | {
            "unlisted": tally((source for source in rows if source not in mapping), rows),
            "unmapped": tally((source for source in rows if source in mapping and not mapping[source]), rows),
            "coincidences": tally((id for id in namesakes if id not in mapping.get(id, ())), rows),
        }


def targets_of(source: str, mapping: Mapping[str, Sequence[str]] | None) -> Sequence[str]:
    """With a mapping a source never stands for itself: both collections may use the same numbers."""
    return [source] if mapping is None else mapping.get(source, ())


def tally(ids: Iterable[str], rows: Counter[str]) -> dict[str, int]:
    """How many `ids` there are, and how many rows they have in all."""
    counts = [rows[id] for id in ids]
    return {"rows": sum(counts), "sources": len(counts)}
