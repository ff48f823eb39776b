"""Fixing each fit of a design. No scored row is read here."""

from hashlib import sha256

import numpy as np

from capsule.analyses import Json, Outcome
from capsule.analyses.designed.rows import StoredSets
from capsule.design import controls
from capsule.design.settings import Fit
from capsule.device import Device
from capsule.errors import listed
from capsule.maps import blind, split
from capsule.maps.scoring import moments
from capsule.solvers.arrays import Indices, Matrix, numbered
from capsule.solvers.linear import check_spread, mean_direction, polar, prepare, random_map, ridge
from capsule.study.items import Array, Items
from capsule.study.manifest import SIDES, Cell, Manifest
from capsule.terminal import say, stages


def check_items(manifest: Manifest, items: Items) -> None:
    sets = StoredSets(manifest, items)
    _point_out_copies(sets, items)
    for fit in sets.design.fits.values():
        if fit.kind == "blind":
            blind.check_sizes(len(sets.sets[fit.sets["x"]]), len(sets.sets[fit.sets["y"]]), manifest.map)


def _point_out_copies(sets: StoredSets, items: Items) -> None:
    """Ids cannot see a scored item that is a fitted one under another name. Texts alone may well repeat."""
    contents: dict[str, list[object]] = {
        name: [p.content for p in own] for name, own in items.pictures.items()
    }
    if not contents and {side for side, _ in items.supplied} == set(SIDES):
        for (side, _), array in items.supplied.items():
            for name, row in zip(items.ids(side), array, strict=True):
                contents.setdefault(name, []).append((side, sha256(row.tobytes()).digest()))
        contents = {name: own for name, own in contents.items() if len(own) == len(items.supplied)}
    fitted = sets.values(sets.ids, *(name for fit in sets.design.fits.values() for name in fit.sets.values()))
    scored = sets.values(sets.ids, *(score.gallery for score in sets.design.scores.values()))
    first = {tuple(own): name for name, own in contents.items() if name in fitted}
    copies = [
        f"{n} ({first[key]})" for n, own in contents.items() if n in scored and (key := tuple(own)) in first
    ]
    if copies:
        say(f"Scored items that are copies of fitted ones, which may flatter the scores: {listed(copies)}")


def run_cell(manifest: Manifest, items: Items, cell: Cell, x: Array, y: Array, device: Device) -> Outcome:
    sets, name = StoredSets(manifest, items), str(cell.condition)
    fit = sets.design.fits[name]
    values: Json = {"fit": name, **_counts(sets, fit), "objectives": None, "chosen": None, "scores": None}
    rows = {side: sets.stored(side, chosen) for side, chosen in fit.sets.items()}
    if fit.kind == "blind":
        problem, x_mean, y_mean = blind.pose(
            x, y, split.given(rows["x"], rows["y"], cell.seed), cell.seed, device
        )
        found = blind.fit(problem, manifest.map, stages(cell.name))
        values |= {"objectives": {"challenger": None} | found.objectives, "chosen": found.chosen}
        return Outcome(values, found.witnesses | {"map": found.map, "x-mean": x_mean, "y-mean": y_mean})

    given = {side: {"x": x, "y": y}[side][rows[side]] for side in rows}
    for side, features in given.items():
        check_spread(features, f"The {side} rows of the fit {name}")
    means = {side: mean_direction(features) for side, features in given.items()}
    matrix: Matrix
    if fit.kind == "probe":
        [(side, chosen)] = fit.sets.items()
        classes, _ = numbered(sets.column(sets.classes[str(fit.classes)], chosen))
        offset = controls.intercept(classes, priors=fit.priors)
        matrix = controls.probe(prepare(given[side], means[side]), classes, offset)
    elif fit.kind == "random":
        matrix = random_map(cell.seed, "design/random", 0, x.shape[1], y.shape[1])
    else:
        own: Indices = np.arange(len(given["x"]))
        partners = own
        if fit.shuffled:
            groups, _ = numbered(sets.column(sets.groups, fit.sets["x"]))
            partners = controls.wrong_partners(groups, cell.seed)
        pairs = np.column_stack([own, partners])
        gram, products = moments(given["x"], given["y"], pairs, means["x"], means["y"], device)
        matrix = ridge(gram, products) if fit.kind == "ridge" else polar(products / len(pairs))
    return Outcome(values, {"map": matrix} | {f"{side}-mean": mean for side, mean in means.items()})


def _counts(sets: StoredSets, fit: Fit) -> Json:
    x, y = (sets.values(sets.sources, fit.sets[side]) if side in fit.sets else set() for side in SIDES)
    return {
        "rows": {side: len(sets.sets[fit.sets[side]]) if side in fit.sets else 0 for side in SIDES},
        "sources": {"x": len(x), "y": len(y), "shared": len(x & y)},
        "exposed": {
            name: sum(source in x or source in y for source in sets.column(sets.sources, score.queries))
            for name, score in sets.design.scores.items()
        },
    }
