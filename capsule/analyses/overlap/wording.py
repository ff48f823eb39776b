"""An overlap's results in plain words."""

from capsule.study.analysis import ResultsTable
from capsule.study.manifest import Json
from capsule.terminal import counted


def _tally(tally: Json) -> str:
    return f"{counted(tally['rows'], 'row')} from {counted(tally['sources'], 'source')}"


def table(cells: list[Json]) -> ResultsTable:
    [cell] = cells
    rows = []

    def add(label: str, part: int, whole: int, *distinct: int) -> None:
        more = [*(f"{count:,}" for count in distinct), "", ""]
        rows.append([label, f"{part:,}", f"{part / whole:.1%}", *more[:2]])

    if join := cell["join"]:
        total = join["all"]["rows"]
        add("all of x", total, total, join["all"]["sources"])
        for name, split in join["splits"].items():
            matched = split["matched"]
            add(f"also in {name}", matched["rows"], total, matched["sources"], split["exposed"]["sources"])
        add("unmatched", join["unmatched"]["rows"], total, join["unmatched"]["sources"])
    for side in "xy" if (files := cell["files"]) else "":
        add(f"identical files in {side}", files[side]["copied"], files[side]["all"])
    for side in "xy" if (near := cell["near_duplicates"]) else "":
        add(f"near-duplicates in {side}", len(near[side]["rows"]), near[side]["all"])
    header = ["", "Rows", "Share", "Sources in x", "Sources in y"] if join else ["", "Count", "Share"]
    return ResultsTable(header, [row[: len(header)] for row in rows])


def verdict(manifest: Json, results: Json) -> str:
    [cell] = results["cells"]
    parts = {"join": _of_join, "files": _of_files, "near_duplicates": _of_features}
    lines = [line for key, words in parts.items() if cell[key] for line in words(cell[key])]
    if cell["join"]:
        lines.append(
            '"Source-disjoint" speaks of known ids only: an unmatched source may still be in y, '
            "under another id."
        )
    headline = (
        "The two sides overlap." if results["summary"]["verdict"] == "overlap" else "No overlap was found."
    )
    return "\n".join([headline, *lines])


def _of_join(join: Json) -> list[str]:
    lines = [
        f"{name} is the source of {counted(split['matched']['rows'], 'row')} of x, through "
        f"{split['exposed']['sources']:,} of its {counted(split['all']['sources'], 'id')}."
        if split["matched"]["rows"]
        else f"No row of x has a known source in {name}."
        for name, split in join["splits"].items()
    ]
    if join["matched"]["rows"]:
        lines.append("To make x source-disjoint from a split, remove the sources in lists/exclude-SPLIT.txt.")
    if join["coincidences"] is None:
        return [*lines, "Ids were compared directly. If the sides number things differently, give a mapping."]
    for key, state in (("unmapped", "gives no id for"), ("unlisted", "does not list")):
        if join[key]["rows"]:
            lines.append(f"The mapping {state} {_tally(join[key])}, counted as unmatched.")
    if false := join["coincidences"]["sources"]:
        lines.append(f"Without the mapping, {counted(false, 'source')} would have matched falsely.")
    return lines


def _of_files(files: Json) -> list[str]:
    if not files["contents"]:
        return ["No file is in both folders, byte for byte. A resized or re-saved copy would not show here."]
    x, y = (counted(files[side]["copied"], "file") for side in "xy")
    return [f"Identical to a file on the other side: {x} of x, and {y} of y. See lists/identical.csv."]


def _of_features(near: Json) -> list[str]:
    close = f"at a cosine of {near['threshold']:g} or more"
    if not any(near[side]["rows"] for side in "xy"):
        return [f"No row has a near-duplicate on the other side, {close}."]
    x, y = (counted(len(near[side]["rows"]), "row") for side in "xy")
    line = f"Near-duplicates of a row on the other side, {close}: {x} of x, and {y} of y. See lists/near.csv."
    if all(2 * len(near[side]["rows"]) > near[side]["all"] for side in "xy"):
        line += " That is most rows: look at a few, since this encoder may need a higher threshold."
    return [line]
