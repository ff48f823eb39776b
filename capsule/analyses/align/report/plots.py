"""Each fit's or effect's seeds, mean and interval, in one plot for each view pair, score and metric."""

from itertools import islice
from statistics import fmean
from typing import NamedTuple

from capsule.analyses.align import wording
from capsule.analyses.align.experiment import PAIRS_ONLY, Experiment
from capsule.analyses.align.manifest import USUAL_METRICS
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.metrics.foscttm import CHANCE
from capsule.report.content import Plot, first_of
from capsule.report.drawing import BLIND, CONTROL, HALF, INK, TRUTH, PlotRow, canvas, draw_rows, mark
from capsule.study.manifest import Json, by_view_pair, view_pair_of

MOST_PLOTS, MOST_ROWS, MOST_NULLS_DOTTED = 12, 30, 500
COLOURS = {"blind": BLIND, "paired": TRUTH, "control": CONTROL, "probe": "#4d8468", PAIRS_ONLY: "#8a6d1d"}


class Panel(NamedTuple):
    view_pair: Json
    score: str
    metric: str
    rows: list[PlotRow]
    scored_pairs: int | None  # A split's.


def caption_of(experiment: Experiment, kind: str, score: str, metric: str) -> str:
    what = metrics()[metric].title + (f" on {score}" if experiment.design else " from x to y")
    if kind == "effects":
        return f"The difference in {what}"
    return f"{what}: {'lower' if metrics()[metric].less_is_better else 'higher'} is better"


def plots_of(experiment: Experiment, results: Json, kind: str) -> tuple[str, list[Plot]]:
    """`kind` is `fits` or `effects`. Returns a note on how to read the plots as well."""
    pairs, cells = results["summary"]["view_pairs"], by_view_pair(results["cells"])
    first, leading = wording.leading(experiment, pairs[0])
    # One score leaves room for a second metric, and one that a study asked for is always shown.
    second = ["recall@1"] if experiment.split else []
    shown = dict.fromkeys(
        [leading, *second, *(name for name in experiment.metrics if name not in USUAL_METRICS)]
    )
    wanted = [
        Panel(pair, score, metric, rows, cells[view_pair_of(pair)][0]["scored_pairs"])
        for score in dict.fromkeys([first, *experiment.scores])
        for pair in pairs
        for metric in shown
        if (rows := _rows(experiment, kind, pair, cells[view_pair_of(pair)], score, metric))
    ]
    panels = wanted[:MOST_PLOTS]
    note = "A dot is one seed, and a stroke is their mean."
    if (rule := experiment.decision) and rule.nulls:
        note += (
            " The paired and ridge maps are given all the true fit pairs; the blind map is not. The shuffled "
            "and random maps know nothing. For FOSCTTM each is drawn many times, as the nulls: a dot is one "
            "of those, and the band is their whole range, not a confidence interval."
        )
    elif any(row.interval for panel in panels for row in panel.rows):
        note += (
            " A band is the mean's 95% interval from resampling the groups, which have equal weights. It "
            "leaves out the spread of the seeds."
        )
    if any(row.role == "probe" for panel in panels for row in panel.rows):
        note += " A probe predicts its own classes from one side alone."
    note += first_of(MOST_PLOTS, len(wanted), "plots") + first_of(MOST_ROWS, len(pairs[0][kind]), kind)
    return note, [_plot(experiment, kind, panel, panels) for panel in panels]


def _rows(
    experiment: Experiment, kind: str, pair: Json, cells: list[Json], score: str, metric: str
) -> list[PlotRow]:
    rows, rule = [], experiment.decision
    for name, scores in islice(pair[kind].items(), MOST_ROWS):
        if not (found := wording.estimate_of(scores, score, metric)):
            continue
        part = experiment.fits[name].part if kind == "fits" else ""
        part = PAIRS_ONLY if part and experiment.fits[name].aligner == PAIRS_ONLY else part
        row = PlotRow(name, COLOURS.get(part, INK), found["seeds"], found["mean"], found["interval"], part)
        if rule and rule.nulls and metric == rule.metric and name in rule.controls:
            draws = slice(experiment.draw_of(name), None, len(rule.controls))
            nulls = [value for cell in cells for value in cell["decision"]["null_foscttm"][draws]]
            dots = nulls if len(nulls) <= MOST_NULLS_DOTTED else []
            row = row._replace(points=dots, centre=fmean(nulls), interval=(min(nulls), max(nulls)))
        rows.append(row)
    return rows


def _plot(experiment: Experiment, kind: str, panel: Panel, panels: list[Panel]) -> Plot:
    pair, score, metric, rows, scored_pairs = panel
    title = [view_pair_of(pair)] if experiment.split or any(p.view_pair is not pair for p in panels) else []
    title += [score] if experiment.design else []
    # One scale for each metric, or a fit at chance would look as far from its controls as one that works.
    alike = [row for other in panels if other.metric == metric for row in other.rows]
    span = [0, *(value for row in alike for value in (*row.points, *(row.interval or ())))]
    caption, chance = caption_of(experiment, kind, score, metric), CHANCE if metric == "foscttm" else None
    if metric == "recall@1" and scored_pairs:
        caption = f"The true partner comes first of {scored_pairs:,}: higher is better"
        chance = 1 / scored_pairs
    with canvas(HALF, 1.4 + 0.27 * len(rows), ": ".join(title), caption) as drawing:
        drawing.axes.update_datalim([(min(span), 0), (max(span), 0)])
        draw_rows(drawing.axes, rows, shares=metrics()[metric].form.endswith("%"))
        if kind == "effects":
            mark(drawing.axes, 0, "no effect")
        elif chance:
            mark(drawing.axes, chance, "chance")
        if len({row.role for row in rows}) > 1:
            drawing.legend(4)
        return drawing.plot(f"{kind}-{pair['x']}__{pair['y']}__{score}__{metric}")
