"""The report of an `overlap` record."""

import numpy as np

from capsule.analyses.overlap import wording
from capsule.record.reading import Record
from capsule.report.cells import figures
from capsule.report.content import (
    Evidence,
    Finding,
    Highlight,
    Panels,
    Plot,
    Section,
    Sheet,
    first_of,
    shortened,
)
from capsule.report.drawing import HALF, MUTED, PALE, TRUTH, canvas
from capsule.study.manifest import SIDES, Json

MOST_BARS, MOST_PAIRS = 24, 15
# For each part of an overlap: what was compared, and what that leaves open.
PARTS = {
    "join": ("source ids", "That an unmatched source is new. The same thing may occur under another id."),
    "files": ("files", "That no picture is shared. A resized or re-saved copy has other bytes."),
    "near_duplicates": (
        "features",
        "That a near-duplicate is a copy, or that the threshold suits this encoder.",
    ),
}


def _shares(cell: Json) -> dict[str, tuple[int, int]]:
    """Each way in which one side touches the other: how many rows, of how many."""
    shares = {}
    if join := cell["join"]:
        for name, split in join["splits"].items():
            shares[f"x, also in {name}"] = split["matched"]["rows"], join["all"]["rows"]
        for name, split in join["splits"].items():
            shares[f"{name}, exposed by x"] = split["exposed"]["rows"], split["all"]["rows"]
    if files := cell["files"]:
        shares |= {
            f"identical files in {side}": (files[side]["copied"], files[side]["all"]) for side in SIDES
        }
    if near := cell["near_duplicates"]:
        shares |= {
            f"near-duplicates in {side}": (len(near[side]["rows"]), near[side]["all"]) for side in SIDES
        }
    return shares


def finding(record: Record) -> Finding:
    [cell] = record.results["cells"]
    headline, *paragraphs = wording.verdict(record.manifest, record.results).splitlines()
    parts = [words for key, words in PARTS.items() if cell[key]]
    compared, cannot = " and ".join(what for what, _ in parts), [doubt for _, doubt in parts]
    can = [f"Comparing {compared} shows nothing that the two sides share."]
    if record.results["summary"]["verdict"] == "overlap":
        can = [f"Comparing {compared} finds the overlap that is counted above. The record's lists say where."]
        cannot.insert(
            0, "What the overlap does to any result, or that a model was told which items are pairs."
        )
    scores = {
        label: Highlight(f"{part / whole:.1%}", f"{part:,} of {whole:,}")
        for label, (part, whole) in [*_shares(cell).items()][:4]
    }
    return Finding(headline, paragraphs, can, cannot, figures("The share of the rows", scores))


def evidence(record: Record, cells: list[Json]) -> Evidence:
    [cell] = cells
    header, rows = wording.table(cells)
    shares = _shares(cell)
    note = "Each bar is all of a side's rows, and its dark part is those that also occur on the other side."
    counts = Sheet("results", ["part", *(title.lower() for title in header[1:])], rows)
    bars = Panels(note + first_of(MOST_BARS, len(shares), "shares"), [_bars(shares)], 2, counts)
    results = [Section("How much is shared", [bars])]
    if (near := cell["near_duplicates"]) and near["x"]["rows"]:
        results.append(_near(record, near))
    lists = [
        [path, format(record.read(path).count(b"\n") - path.endswith(".csv"), ",")]
        for path in record.hashes
        if path.startswith("lists/")
    ]
    note = "These files are in the record, ready for filtering a data set."
    return Evidence(results, [Section("The lists", [note, Sheet("lists", ["file", "entries"], lists)])])


def _bars(shares: dict[str, tuple[int, int]]) -> Plot:
    shown = [*shares.items()][:MOST_BARS]
    with canvas(HALF, 0.6 + 0.52 * len(shown), "The overlap", "As a share of each side's rows") as drawing:
        axes = drawing.axes
        for row, (label, (part, whole)) in enumerate(shown):
            axes.barh(row, 1, 0.3, color=PALE)
            axes.barh(row, part / whole, 0.3, color=TRUTH, gid=f"share-{row}")
            axes.text(0, row - 0.27, shortened(label, 36))
            axes.text(1, row - 0.27, f"{part:,} of {whole:,}", ha="right", color=MUTED)
        axes.set(xlim=(0, 1), ylim=(len(shown) - 0.7, -0.6))
        axes.set_axis_off()
        return drawing.plot("overlap")


def _near(record: Record, near: Json) -> Section:
    found, ids = near["x"], {side: record.items[side]["id"] for side in SIDES}
    with canvas(
        HALF, 2.6, "Near-duplicates", "Rows of x, by the cosine of their nearest row of y"
    ) as drawing:
        counts, edges = np.histogram(np.minimum(found["cosines"], 1), 30, (near["threshold"], 1))
        drawing.axes.stairs(counts, edges, fill=True, color=TRUTH, linewidth=0)
        drawing.axes.set(xlabel="cosine")
        drawing.axes.locator_params(axis="y", integer=True, nbins=4)
        drawing.axes.locator_params(axis="x", nbins=5)
        drawing.axes.grid(axis="y")
        plot = drawing.plot("near-duplicates")
    pairs = sorted(
        zip(found["cosines"], found["rows"], found["nearest"], strict=True), key=lambda pair: -pair[0]
    )
    rows = [[ids["x"][x], ids["y"][y], f"{cosine:.6f}"] for cosine, x, y in pairs]
    note = f"Only rows at or above the threshold, {near['threshold']:g}, are kept. The closest come first."
    sheet = Sheet(
        "near-duplicates", ["row of x", "nearest row of y", "cosine"], rows, most=MOST_PAIRS, labels=2
    )
    return Section("Near-duplicates", [Panels(note, [plot], 2, sheet)])
