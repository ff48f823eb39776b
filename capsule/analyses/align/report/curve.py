"""How the scores change with the number of known pairs."""

from statistics import fmean

from capsule.analyses.align import known_pairs
from capsule.analyses.align.experiment import BLIND, PAIRS_ONLY, Experiment
from capsule.analyses.align.known_pairs import CurvePoint
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.report.plots import COLOURS, MOST_PLOTS, caption_of
from capsule.analyses.align.rows.settings import SCORED
from capsule.report.content import Panels, Plot, Section, Sheet, first_of
from capsule.report.drawing import HALF, canvas
from capsule.study.manifest import Json, by_view_pair, view_pair_of

MOST_LEVEL_LABELS = 8


def sections(experiment: Experiment, results: Json) -> list[Section]:
    groups = by_view_pair(results["cells"])
    first = next(iter(groups.values()))
    if not (points := known_pairs.curve(experiment, first)):
        return []
    tables = {label: known_pairs.curve_table(points, cells) for label, cells in groups.items()}
    header, rows = next(iter(tables.values()))
    if len(groups) > 1:
        header = ["views", *header]
        rows = [[label, *row] for label, table in tables.items() for row in table.rows]
    wanted = [(cells, metric) for cells in groups.values() for metric in known_pairs.SHOWN]
    plots = [_plot(experiment, points, cells, metric) for cells, metric in wanted[:MOST_PLOTS]]
    note = (
        f"{known_pairs.curve_note(points, first)} Each set of known pairs holds the smaller ones, and the "
        "pairs-only map is Procrustes on them alone. A dot is one seed, and the counts are evenly spaced."
    )
    note += first_of(MOST_PLOTS, len(wanted), "plots")
    return [Section("How many known pairs it takes", [Panels(note, plots, 2, Sheet("curve", header, rows))])]


def _plot(experiment: Experiment, points: list[CurvePoint], cells: list[Json], metric: str) -> Plot:
    lines: dict[str, list[str | None]] = {
        BLIND: [point.blind for point in points],
        PAIRS_ONLY: [point.pairs_only for point in points],
    }
    with canvas(HALF, 3.2, view_pair_of(cells[0]), caption_of(experiment, "fits", SCORED, metric)) as drawing:
        axes = drawing.axes
        for label, fits in lines.items():
            seeds = {place: known_pairs.seeds_of(cells, fit, metric) for place, fit in enumerate(fits) if fit}
            dots = [(place, value) for place, values in seeds.items() for value in values]
            axes.plot([*seeds], [*map(fmean, seeds.values())], color=COLOURS[label], label=label, gid=label)
            axes.plot(*zip(*dots, strict=True), "o", color=COLOURS[label], markersize=4, alpha=0.75)
        paired = fmean(known_pairs.seeds_of(cells, "paired", metric))
        axes.axhline(paired, color=COLOURS["paired"], linewidth=0.8, dashes=(3, 3), label="paired")
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        counts = [f"{point.pairs:,}" for point in points]
        axes.set_xticks(range(len(points)), counts, rotation=90 * (len(points) > MOST_LEVEL_LABELS))
        axes.set_xlabel("known pairs")
        axes.grid(axis="y")
        if metrics()[metric].form.endswith("%"):
            axes.yaxis.set_major_formatter(lambda value, _: f"{value * 100:.4g}%")
        drawing.legend(3)
        return drawing.plot(f"curve-{cells[0]['x']}__{cells[0]['y']}__{metric}")
