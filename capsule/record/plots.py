"""Figures of a `match` record, each from its results to SVG text. Labels stay text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any

from capsule.analyses import Json
from capsule.analyses.match.findings import UNPROVED, cheapest_shares, gates_of, missed_of, rungs
from capsule.errors import InputError

# Okabe and Ito's colours, each with its own marker for print.
GATE_STYLES = {
    "deeper": ("#0072B2", "o"),
    UNPROVED: ("#56B4E9", "o"),
    "tied": ("#E69F00", "s"),
    "shallower": ("#D55E00", "v"),
}
# A fixed salt makes the same results give the same bytes.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "capsule", "text.parse_math": False, "font.size": 9}
MOST_RUNGS = 500


def ladders(results: Json) -> str:
    """A row for each rung. Rungs whose labels start with the same word form one ladder."""
    groups = rungs(_scored(results))
    if len(groups) > MOST_RUNGS:
        raise InputError(f"The study has {len(groups):,} rungs; a figure holds at most {MOST_RUNGS}.")
    with _axes(8, 1.3 + 0.22 * len(groups)) as axes:
        previous = None
        for row, (label, cells) in enumerate(groups.items()):
            if previous not in (None, label.partition("-")[0]):
                axes.axhline(row - 0.5, color="0.8", linewidth=0.6)
            previous = label.partition("-")[0]
            recovery = [cell["correct"] / cell["n"] for cell in cells]
            axes.barh(
                row, fmean(recovery), 0.6, color="#A9CCE3", label="Blind recovery", gid=f"recovery-{row}"
            )
            axes.plot(recovery, [row] * len(cells), "|", color="#0072B2", label="Each seed")
            if cheapest := cheapest_shares(cells):
                axes.plot(fmean(cheapest), row, "o", color="black", fillstyle="none", label="Cheapest known")
            if known := [cell["truth_pearson"] for cell in cells if cell["truth_pearson"] is not None]:
                axes.plot(fmean(known), row, "D", color="#D55E00", markersize=4, label="Correlation")
        axes.set_yticks(range(len(groups)), list(groups))
        axes.set(ylim=(len(groups) - 0.5, -0.5), xlabel="Share of items right; correlation at the truth")
        axes.set_xlim(min(-0.02, axes.get_xlim()[0]), 1.02)
        gates = axes.secondary_yaxis("right")
        gates.set_yticks(range(len(groups)), [_outcome(cells) for cells in groups.values()])
        return _svg(axes, results)


def recovery_by_correlation(results: Json) -> str:
    """A point for each cell, marked by its gate, and hollow if the search missed a cheaper assignment."""
    with _axes(6, 4) as axes:
        for cell in _scored(results):
            if cell["truth_pearson"] is not None:
                colour, marker = GATE_STYLES[gate := gates_of([cell])]
                point = cell["truth_pearson"], cell["correct"] / cell["n"]
                fill, label = ("none", f"{gate}, missed") if cell["search_missed"] else ("full", gate)
                axes.plot(*point, marker, color=colour, fillstyle=fill, alpha=0.8, label=label)
        axes.set(xlabel="Correlation at the truth", ylabel="Blind recovery", ylim=(-0.03, 1.03))
        return _svg(axes, results)


def _outcome(cells: list[Json]) -> str:
    missed = any(cell["search_missed"] for cell in cells)
    return gates_of(cells) + (f"; missed {missed_of(cells)}" if missed else "")


def _scored(results: Json) -> list[Json]:
    if results["analysis"] != "match":
        raise InputError(f"These figures are for `match` records, and this one is `{results['analysis']}`.")
    if not (cells := [cell for cell in results["cells"] if cell.get("gate")]):
        raise InputError(
            "The record has no cell that was scored against a truth, so there is nothing to draw."
        )
    return cells


@contextmanager
def _axes(width: float, height: float) -> Iterator[Any]:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", STYLE]):
        yield Figure(figsize=(width, height), layout="constrained").subplots()


def _svg(axes: Any, results: Json) -> str:
    handles, labels = axes.get_legend_handles_labels()
    if once := dict(zip(labels, handles, strict=True)):
        axes.figure.legend(once.values(), once.keys(), loc="outside lower center", ncols=4, frameon=False)
    unproved = any(cell.get("proved") is False for cell in results["cells"])
    axes.set_title(results["study"] + (f" ({UNPROVED}: not a proof)" if unproved else ""))
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()
