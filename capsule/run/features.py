"""A study's items put through its encoders."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from capsule.device import Device
from capsule.encoders import picture
from capsule.encoders.extra import needs_extra
from capsule.encoders.recipe import Recipe
from capsule.errors import InputError
from capsule.run.workers import Workers
from capsule.study.items import Array
from capsule.study.lock import Study
from capsule.study.manifest import SIDES, Side


def encode(study: Study, device: Device, workers: Workers) -> dict[tuple[Side, str], Array]:
    recipes = study.to_extract
    if (world := study.manifest.items.world) and not study.items.supplied:
        with needs_extra():
            from capsule.data.scenes.world import observe

        seen = observe(world.scenes, world.seed)
        return {(side, name): seen[view.world] for side, name, view in study.manifest.views() if view.world}
    if not recipes:
        return {}
    from capsule.encoders.extract import check_items, extract

    jobs: dict[tuple[str, Side], dict[str, Recipe]] = {}
    for side, name, view in study.manifest.views():
        if view.encoder:
            recipe = recipes[f"{side}/{name}"]
            jobs.setdefault((recipe.modality, side), {})[f"{side}/{name}"] = recipe
    # Texts go first: they are quick, and one that a model cannot read should not wait for the pictures.
    jobs = dict(sorted(jobs.items(), key=lambda entry: entry[0][0] != "text"))
    contents = {kind: contents_of(study, *kind) for kind in jobs}
    if problems := [problem for kind, job in jobs.items() for problem in check_items(job, contents[kind])]:
        raise InputError(
            "\n".join(
                [
                    "These items cannot be used, so nothing was run. Replace or remove them, and lock again:",
                    *problems,
                ]
            )
        )
    of_sets = {
        f"{side}/{name}": (recipes[f"{side}/{name}"], view.sets)
        for side, name, view in study.manifest.views()
        if view.sets
    }
    arrays: dict[str, Array] = {}
    for kind, job in jobs.items():
        if whole := {view: recipe for view, recipe in job.items() if view not in of_sets}:
            arrays |= extract(whole, contents[kind], device, workers=workers)
    if of_sets:
        with needs_extra():
            from capsule.run.sets import encode_sets

        work = partial(encode_sets, items=study.items, device=device)
        arrays |= workers.map_or_raise(work, {"the sets": of_sets})["the sets"]
    return {
        (side, name): arrays[f"{side}/{name}"] for side, name, view in study.manifest.views() if view.encoder
    }


def contents_of(study: Study, modality: str, side: Side) -> Mapping[str, Sequence[Any]]:
    by_id = study.items.texts if modality == "text" else study.items.pictures
    return {name: by_id[name] for name in study.items.ids(side)}


def thumbnails(study: Study) -> dict[str, bytes]:
    """None, unless the manifest says that they may be shared."""
    if not (study.manifest.items.thumbnails and study.items.pictures):
        return study.thumbnails
    side = next(side for side in SIDES if "pictures" in study.items.columns[side])
    firsts = [pictures[0] for pictures in contents_of(study, "image", side).values()]
    jpegs = picture.thumbnails(firsts)
    return {f"thumbnails/{side}/{row}.jpg": jpegs[first] for row, first in enumerate(firsts)}
