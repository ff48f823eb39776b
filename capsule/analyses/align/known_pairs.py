"""What the known pairs did for a split's fits, for people. The cells are those of one view pair."""

from statistics import fmean
from typing import NamedTuple

from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.experiment import BLIND, PAIRS_ONLY, Experiment
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.rows.settings import SCORED
from capsule.record.display import columns
from capsule.study.analysis import ResultsTable
from capsule.study.manifest import Json
from capsule.terminal import counted

SHOWN = ("foscttm", "recall@1")


class CurvePoint(NamedTuple):
    """A count of known pairs, and the names of the fits that got so many."""

    pairs: int
    blind: str
    pairs_only: str | None


def seeds_of(cells: list[Json], fit: str, metric: str) -> list[float]:
    return [cell["fits"][fit]["scores"][SCORED]["x_to_y"][metric] for cell in cells]


def _text(cells: list[Json], fit: str | None, metric: str) -> str:
    return metrics()[metric].text(fmean(seeds_of(cells, fit, metric))) if fit else "-"


def _known(cells: list[Json], fit: str) -> int:
    return cells[0]["fits"][fit]["rows"]["known"]


def compared(experiment: Experiment, cells: list[Json]) -> list[str]:
    """The blind fit beside the pairs-only map, if there is one."""
    if not (experiment.split and PAIRS_ONLY in experiment.fits):
        return []
    blind, alone = (seeds_of(cells, fit, "foscttm") for fit in (BLIND, PAIRS_ONLY))
    better = sum(own < theirs for own, theirs in zip(blind, alone, strict=True))
    if not better:
        outcome = "The blind fit is no better, so the pairs alone explain whatever it gains"
    elif better < len(cells):
        outcome = f"The blind fit is better in {better} of {len(cells)} seeds"
    else:
        outcome = "The blind fit is better" + " in every seed" * (len(cells) > 1)
    return [
        f"Procrustes on the {counted(_known(cells, PAIRS_ONLY), 'known pair')} alone has a FOSCTTM of "
        f"{fmean(alone):.4f} and a Recall@1 of {_text(cells, PAIRS_ONLY, 'recall@1')}. {outcome}: it has "
        f"{fmean(blind):.4f} and {_text(cells, BLIND, 'recall@1')}."
    ]


def ignored(experiment: Experiment, cells: list[Json]) -> list[str]:
    """Names the baselines that compete without the known pairs."""
    if not (experiment.split and experiment.split.pairs):
        return []
    made = dict.fromkeys(name for cell in cells for name in cell["fits"])
    names = [name for name in made if aligners()[experiment.fits[name].aligner].ignores_pairs]
    return [f"Baselines that ignore the known pairs: {', '.join(names)}."] if names else []


def curve(experiment: Experiment, cells: list[Json]) -> list[CurvePoint]:
    """From the fewest pairs up. It is empty unless several counts were asked for."""
    fewer = {name: fit for name, fit in experiment.fits.items() if fit.known is not None}
    if not fewer:
        return []
    alone = {fit.known: name for name, fit in fewer.items() if fit.aligner == PAIRS_ONLY}
    points = [
        CurvePoint(_known(cells, name), name, alone.get(fit.known))
        for name, fit in fewer.items()
        if fit.aligner != PAIRS_ONLY
    ]
    return [*sorted(points), CurvePoint(_known(cells, BLIND), BLIND, PAIRS_ONLY)]


def curve_table(points: list[CurvePoint], cells: list[Json]) -> ResultsTable:
    header = [f"{fit} {metrics()[metric].title}" for metric in SHOWN for fit in (BLIND, PAIRS_ONLY)]
    rows = [
        [f"{pairs:,}", *(_text(cells, fit, metric) for metric in SHOWN for fit in fits)]
        for pairs, *fits in points
    ]
    return ResultsTable(["known pairs", *header], rows)


def curve_note(points: list[CurvePoint], cells: list[Json]) -> str:
    means = f", as means of {len(cells)} seeds" if cells[1:] else ""
    return (
        f"Each count of known pairs, on the same scored pairs from x to y{means}. "
        f"The verdict is about the fit with {points[-1].pairs:,}."
    )


def curve_lines(experiment: Experiment, cells: list[Json]) -> list[str]:
    points = curve(experiment, cells)
    return ["", curve_note(points, cells), columns(*curve_table(points, cells))] if points else []
