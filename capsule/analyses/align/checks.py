"""What is refused, or pointed out, before any cell runs."""

from hashlib import sha256

from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.experiment import PROBE, Experiment
from capsule.analyses.align.manifest import MapManifest
from capsule.analyses.align.rows.population import Population
from capsule.analyses.align.rows.sets import DesignSets, RowSets, row_sets
from capsule.errors import listed
from capsule.solvers.linear import check_rows, check_spread
from capsule.study.items import Array, Items
from capsule.study.manifest import SIDES, Side
from capsule.terminal import say


def check_items(manifest: MapManifest, items: Items) -> None:
    sets = row_sets(manifest.experiment, items, manifest.paired, manifest.seeds[0])
    if isinstance(sets, DesignSets):
        _point_out_copies(manifest.experiment, sets.population, items)
    check_fits(manifest.experiment, sets, (0, 0))
    if remark := manifest.map.remark({fit.aligner for fit in manifest.experiment.fits.values()}):
        say(remark)


def check_fits(experiment: Experiment, sets: RowSets, widths: tuple[int, int]) -> None:
    for fit in experiment.fits_for(widths).values():
        if fit.aligner != PROBE:
            x, y = (len(sets.rows(side, name)) for side, name in fit.sets.items())
            aligners()[fit.aligner].check((x, widths[0]), (y, widths[1]), experiment.solver)


def check_view(manifest: MapManifest, items: Items, side: Side, name: str, array: Array) -> None:
    source = getattr(manifest, side)[name].file or f"{side}.{name}"
    check_rows(array, source, items.ids(side))
    check_spread(array, source)


def _point_out_copies(experiment: Experiment, population: Population, items: Items) -> None:
    """Ids cannot see a scored item that is a fitted one under another name. Texts alone may well repeat."""
    contents: dict[str, list[object]] = {
        name: [p.content for p in own] for name, own in items.pictures.items()
    }
    if not contents and {side for side, _ in items.supplied} == set(SIDES):
        for (side, _), array in items.supplied.items():
            for name, row in zip(items.ids(side), array, strict=True):
                contents.setdefault(name, []).append((side, sha256(row.tobytes()).digest()))
        contents = {name: own for name, own in contents.items() if len(own) == len(items.supplied)}
    fitted = population.values(
        population.ids, *(name for fit in experiment.fits.values() for name in fit.sets.values())
    )
    scored = population.values(population.ids, *(score.gallery for score in experiment.scores.values()))
    first = {tuple(own): name for name, own in contents.items() if name in fitted}
    copies = [
        f"{n} ({first[key]})" for n, own in contents.items() if n in scored and (key := tuple(own)) in first
    ]
    if copies:
        say(f"Scored items that are copies of fitted ones, which may flatter the scores: {listed(copies)}")
