"""The plots of a `match` record."""

from statistics import fmean

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from capsule.analyses.match.maths.fields import Matrix, entries
from capsule.analyses.match.wording import UNPROVED, cheapest_shares, gates_of, missed_of
from capsule.report.content import Plot, shortened
from capsule.report.drawing import BLIND, CONTROL, HALF, INK, MUTED, RULE, THIRD, TRUTH, canvas
from capsule.study.manifest import Json

# Okabe and Ito's colours, each with its own marker for print.
GATE_STYLES = {
    "deeper": ("#0072B2", "o"),
    UNPROVED: ("#56B4E9", "o"),
    "tied": ("#E69F00", "s"),
    "shallower": ("#D55E00", "v"),
}
NEAR_TO_FAR = LinearSegmentedColormap.from_list("near to far", ["#123f61", "#6f9fc0", "#eaf0f4"])
MOST_LABELLED, MOST_WITH_VALUES = 12, 6


def field(name: str, title: str, distances: Matrix, labels: list[str]) -> Plot:
    n, low, high = len(distances), entries(distances).min(), entries(distances).max()
    with canvas(THIRD, THIRD + 0.2, title, f"From {low:.3g} (dark) to {high:.3g} (light)") as drawing:
        axes, shown = drawing.axes, np.ma.masked_array(distances, np.eye(n, dtype=bool))
        scale = {"cmap": NEAR_TO_FAR, "vmin": low, "vmax": high}
        if n > MOST_LABELLED:
            axes.imshow(shown, interpolation="none", **scale)
            axes.set_axis_off()
        else:
            axes.pcolormesh(range(n), range(n), shown, edgecolors="white", linewidth=1, **scale)
            ticks = [shortened(label, 14) for label in labels]
            axes.set_yticks(range(n), ticks, size=9)
            slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
            axes.set_xticks(range(n), ticks, size=9, **(slant if max(map(len, ticks)) > 2 else {}))
            axes.tick_params(length=0)
            axes.spines["bottom"].set_visible(False)
            axes.set(ylim=(n - 0.5, -0.5))
        if n <= MOST_WITH_VALUES:
            for (row, column), value in np.ma.ndenumerate(shown):
                colour = "white" if value - low <= 0.4 * (high - low) else INK
                text = format(value, ".2f" if 0.2 < high < 10 else ".3f" if 0.02 < high < 10 else ".2g")
                axes.text(column, row, text, color=colour, size=8, ha="center", va="center", in_layout=False)
        return drawing.plot(name)


def costs(cell: Json, title: str, population: Matrix, *, alone: bool) -> Plot:
    """`population` has the cost of every assignment, or of some that were drawn at random."""
    every = len(population) == cell["assignments"]
    subtitle = f"All {len(population):,} assignments" if every else f"{len(population):,} random assignments"
    marks = {"chosen": (cell["best_cost"], BLIND)}
    if cell["truth_cost"] is not None:
        rank = f", rank {cell['truth_rank']:,}" if cell["exhaustive"] else ""
        marks[f"truth{rank}"] = cell["truth_cost"], TRUTH
    values = [population.min(), population.max(), *(value for value, _ in marks.values())]
    low, high = min(values), max(values)
    if high - low <= 1e-9 * high:  # All tie, but for rounding.
        low, high = low - (low or 1) / 10, high + (high or 1) / 10
    with canvas(HALF if alone else THIRD, 2.8 if alone else 2.3, title, subtitle) as drawing:
        axes = drawing.axes
        counts, edges = np.histogram(population, 24 if every else 60, (low, high))
        axes.stairs(counts, edges, fill=True, color=CONTROL, alpha=0.55, linewidth=0, gid="costs")
        for level, (label, (value, colour)) in zip((1.32, 1.12), marks.items(), strict=False):
            top, to_left = level * counts.max(), value - low > 0.55 * (high - low)
            axes.plot([value] * 2, [0, top], color=colour, marker="o", markevery=[1], ms=4, gid=label[:5])
            place = {"xytext": (-6 if to_left else 6, 0), "ha": "right" if to_left else "left"}
            axes.annotate(label, (value, top), textcoords="offset points", va="center", color=colour, **place)
        axes.use_sticky_edges = False
        axes.set(yticks=[], ylim=(0, 1.42 * counts.max()), xlabel="cost")
        axes.locator_params(axis="x", nbins=6 if alone else 4)
        axes.tick_params(labelsize=9)
        return drawing.plot(f"costs-{cell['name']}")


def ladders(rungs: dict[str, list[Json]], *, narrow: bool) -> Plot:
    """A row for each rung. Rungs whose labels start with the same word form one ladder."""
    height = (1.7 if narrow else 1.4) + 0.25 * len(rungs)
    title, subtitle = "Recovery at each rung", f"Means over the seeds. {UNPROVED} is not a proof"
    with canvas(HALF if narrow else 9.8, height, title, subtitle) as drawing:
        axes, previous = drawing.axes, None
        for row, (label, cells) in enumerate(rungs.items()):
            if previous not in (None, label.partition("-")[0]):
                axes.axhline(row - 0.5, color=RULE, linewidth=0.6)
            previous = label.partition("-")[0]
            recovery = [cell["correct"] / cell["n"] for cell in cells]
            axes.barh(row, fmean(recovery), 0.6, color="#bcd3e3", label="Blind recovery", gid=f"rung-{row}")
            axes.plot(recovery, [row] * len(cells), "|", color=BLIND, label="Each seed")
            if cheapest := cheapest_shares(cells):
                axes.plot(fmean(cheapest), row, "o", color=INK, fillstyle="none", label="Cheapest known")
            if known := [cell["truth_pearson"] for cell in cells if cell["truth_pearson"] is not None]:
                axes.plot(fmean(known), row, "D", color=TRUTH, markersize=4, label="Correlation")
        axes.set_yticks(range(len(rungs)), [shortened(label, 24 if narrow else 48) for label in rungs])
        axes.set(ylim=(len(rungs) - 0.5, -0.5), xlabel="share right; correlation at the truth")
        axes.set_xlim(min(-0.02, axes.get_xlim()[0]), 1.03)
        if not narrow:
            gates = axes.secondary_yaxis("right")
            gates.spines["right"].set_visible(False)
            gates.set_yticks(range(len(rungs)), [_outcome(cells) for cells in rungs.values()], color=MUTED)
        drawing.legend(2 if narrow else 4)
        return drawing.plot("ladders")


def _outcome(cells: list[Json]) -> str:
    missed = any(cell["search_missed"] for cell in cells)
    return gates_of(cells) + (f"; missed {missed_of(cells)}" if missed else "")


def recovery_by_correlation(cells: list[Json]) -> Plot:
    subtitle = "Hollow if the search missed a cheaper assignment"
    points: dict[tuple[str, bool], list[tuple[float, float]]] = {}
    for cell in cells:
        if cell["truth_pearson"] is not None:
            point = cell["truth_pearson"], cell["correct"] / cell["n"]
            points.setdefault((gates_of([cell]), cell["search_missed"]), []).append(point)
    with canvas(HALF, 4, "Recovery against correlation", subtitle) as drawing:
        for (gate, missed), group in sorted(points.items()):
            colour, marker = GATE_STYLES[gate]
            fill, label = ("none", f"{gate}, missed") if missed else ("full", gate)
            drawing.axes.plot(
                *np.transpose(group), marker, color=colour, fillstyle=fill, alpha=0.8, label=label
            )
        drawing.axes.set(xlabel="correlation at the truth", ylabel="blind recovery", ylim=(-0.04, 1.04))
        drawing.axes.grid(axis="y")
        drawing.legend(3)
        return drawing.plot("correlation")
