"""Plots as SVG text. Labels stay text, and the same numbers give the same bytes."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.figure import Figure

from capsule.report.content import Plot, shortened

INK, MUTED, RULE = "#22262b", "#646a72", "#d9d5cc"
BLIND, TRUTH, CONTROL, PALE = "#1d5c8a", "#b5501f", "#a9adb3", "#efede8"
HALF, THIRD = 4.6, 3.3  # Inches. Either is still legible across a phone.
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "capsule",
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 10,
    "axes.edgecolor": RULE,
    "axes.axisbelow": True,
    "axes.labelcolor": MUTED,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": PALE,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "legend.columnspacing": 1,
    "text.color": INK,
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": INK,
    "ytick.major.size": 0,
}
# Text is measured in the font that matplotlib ships, which is wider than any of these.
READERS_FONT = "text{font-family:'Helvetica Neue',Helvetica,Arial,sans-serif!important}"


class Canvas:
    def __init__(self, width: float, height: float, title: str, subtitle: str) -> None:
        self._title, self._subtitle = title, subtitle
        self.figure = Figure(figsize=(width, height))
        self.axes: Any = self.figure.subplots()
        self.figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - 0.5 / height))
        top: dict[str, Any] = {"x": 0.04 / width, "va": "top"}
        self.figure.text(s=shortened(title, int(width * 11)), y=1 - 0.05 / height, weight="bold", **top)
        self.figure.text(s=shortened(subtitle, 120), y=1 - 0.25 / height, color=MUTED, size=9, **top)

    def legend(self, columns: int) -> None:
        handles, labels = self.axes.get_legend_handles_labels()
        if once := dict(zip(labels, handles, strict=True)):
            self.figure.legend(once.values(), once.keys(), loc="outside lower center", ncols=columns)

    def plot(self, name: str) -> Plot:
        text = io.StringIO()
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        self.figure.savefig(text, format="svg", metadata=metadata)
        svg = text.getvalue().replace("</style>", f"{READERS_FONT}</style>", 1)
        return Plot(name, f"{self._title}. {self._subtitle}", svg[svg.index("<svg") :])


@contextmanager
def canvas(width: float, height: float, title: str, subtitle: str) -> Iterator[Canvas]:
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Canvas(width, height, title, subtitle)


class PlotRow(NamedTuple):
    label: str
    colour: str
    points: Sequence[float]
    centre: float
    interval: Sequence[float] | None = None
    role: str = ""  # For the legend.


def draw_rows(axes: Any, rows: Sequence[PlotRow], *, shares: bool) -> None:
    """For each row: a dot for each point, a stroke at its centre and a band for its interval."""
    for place, row in enumerate(rows):
        if row.interval:
            low, high = row.interval
            axes.barh(place, high - low, 0.42, low, color=row.colour, alpha=0.22, gid=f"interval-{place}")
        dots = {"markersize": 6 if len(row.points) < 20 else 3, "markeredgewidth": 0, "alpha": 0.75}
        axes.plot(
            row.points,
            [place] * len(row.points),
            "o",
            color=row.colour,
            gid=f"dots-{place}",
            label=row.role,
            **dots,
        )
        axes.plot([row.centre] * 2, [place - 0.3, place + 0.3], color=INK, linewidth=1.1, zorder=1.5)
    axes.use_sticky_edges = False
    axes.set_yticks(range(len(rows)), [shortened(row.label, 24) for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.9)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    if shares:
        axes.xaxis.set_major_formatter(lambda value, _: f"{value * 100:.4g}%")


def mark(axes: Any, value: float, label: str) -> None:
    """A line of reference, named at its top."""
    axes.axvline(value, color=MUTED, linewidth=0.8, dashes=(3, 3))
    axes.text(
        value, 1, label, transform=axes.get_xaxis_transform(), color=MUTED, size=9, ha="center", va="bottom"
    )
