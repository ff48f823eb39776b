"""The join and identical files, by the algebra of sets. Each gives its key of the cell, once that agrees."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from replay.manifest import SIDES
from replay.overlap.lists import check_list, check_sheet
from replay.record import Record
from replay.shapes import agree


def join(record: Record, where: str) -> dict[str, Any] | None:
    tables, found = record.tables, record.cells[0].reported["join"]
    if "sources" not in tables:
        return None
    rows, mapping = Counter(tables["sources"]), tables.get("mapping")
    origins: dict[str, list[str]] = {}  # The mapping reversed: from a target to its sources.
    for source in rows:
        for target in [source] if mapping is None else mapping.get(source, []):
            origins.setdefault(target, []).append(source)
    splits, lists, matched, known = {}, {}, set[str](), set[str]()
    for name, ids in tables["splits"].items():
        record.deadline.check()
        own = Counter(ids)
        lists[f"exposed-{name}"] = exposed = [target for target in own if target in origins]
        meeting = {source for target in exposed for source in origins[target]}
        lists[f"exclude-{name}"] = [source for source in rows if source in meeting]
        splits[name] = {
            "all": _tally(own, own),
            "matched": _tally(rows, meeting),
            "exposed": _tally(own, exposed),
        }
        matched |= meeting
        known |= own.keys() & rows.keys()
    lists["unmatched"] = unmatched = [source for source in rows if source not in matched]
    keys: dict[str, Any] = {"all": _tally(rows, rows), "splits": splits, "matched": _tally(rows, matched)}
    keys |= {"unmatched": _tally(rows, unmatched), "unlisted": None, "unmapped": None, "coincidences": None}
    if mapping is not None:
        keys["unlisted"] = _tally(rows, rows.keys() - mapping.keys())
        keys["unmapped"] = _tally(rows, [source for source in mapping if not mapping[source]])
        keys["coincidences"] = _tally(
            rows, [source for source in known if source not in mapping.get(source, [])]
        )
    agree(found, keys, "join", where)
    agree(list(found["splits"]), list(splits), "join.splits", f"{where}, its order")
    for name, lines in lists.items():
        check_list(record, f"{name}.txt", lines)
    return keys


def _tally(rows: Counter[str], sources: Collection[str]) -> dict[str, int]:
    return {"rows": sum(rows[source] for source in sources), "sources": len(sources)}


def identical_files(record: Record, where: str) -> dict[str, Any] | None:
    if (files := record.tables.get("files")) is None:
        return None
    contents = set(files["x"].values()) & set(files["y"].values())
    copied = {side: [path for path, digest in files[side].items() if digest in contents] for side in SIDES}
    keys: dict[str, Any] = {side: {"all": len(files[side]), "copied": len(copied[side])} for side in SIDES}
    keys["contents"] = len(contents)
    agree(record.cells[0].reported["files"], keys, "files", where)
    for side in SIDES:
        check_list(record, f"identical-{side}.txt", copied[side])
    first = {files["y"][path]: path for path in reversed(copied["y"])}
    check_sheet(record, "identical.csv", [SIDES, *((path, first[files["x"][path]]) for path in copied["x"])])
    return keys
