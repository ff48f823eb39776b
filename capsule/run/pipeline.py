"""The one way through: extract, solve each cell, seal the record."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from capsule import device
from capsule.chronology.binding import bind
from capsule.parallel import fixed_threads
from capsule.record.environment import code_hash, environment, libraries
from capsule.record.reading import view_path
from capsule.record.seal import Content, claim, seal
from capsule.run.cells import Views, solve
from capsule.run.features import encode, thumbnails
from capsule.run.placement import Placement
from capsule.run.workers import Workers
from capsule.run.workspace import about_of, inputs_of, unfinished, workspace
from capsule.storage import json_bytes
from capsule.study.analysis import analysis_named
from capsule.study.lock import Study
from capsule.study.manifest import FORMAT, Json
from capsule.terminal import say


def run(
    study: Study,
    out: Path,
    requested_device: device.Request = "auto",
    placement: Placement | None = None,
    *,
    resumes: bool = True,
) -> None:
    """`resumes` is false if `out` lies in a temporary folder, which a stopped run takes with it."""
    manifest, items, placement = study.manifest, study.items, placement or Placement()
    analysis = analysis_named(manifest.analysis)
    analysis.check_items(manifest, items)
    for (side, name), array in items.supplied.items():
        analysis.check_view(manifest, items, side, name, array)
    documents = study.documents()
    files: dict[str, Content] = {**documents, **bind(study)}
    claim(out)
    if study.folder and study.protocol.encoders:  # Only now, so that a refusal costs no download.
        from capsule.encoders.fetch import fetch

        fetch(study.protocol.encoders.values(), study.folder)
    chosen = _device(requested_device, placement, wanted=bool(study.to_extract) or analysis.uses_gpu)
    threads = placement.threads_for(len(manifest.cells()))
    about = {
        "study": manifest.name,
        "inputs": inputs_of(documents),
        "code": code_hash(),
        "libraries": libraries(chosen, encoders=False),  # A cell is stored under its features' hash.
        "device": chosen,
    }
    records = out.resolve().parent
    if study.folder:
        _explain_fresh_start(records, about)

    with (
        _resumable() if resumes else nullcontext(),
        workspace(records, about) as space,
        fixed_threads(threads),
    ):
        workers = Workers(placement, threads, chosen, space.scratch)
        started = time.perf_counter()
        views = _views(study, chosen, workers)
        seconds = {"extract": time.perf_counter() - started}
        files |= thumbnails(study)
        files |= {view_path(*view): array for view, array in views.items()}

        cells = []
        for cell, done in zip(manifest.cells(), solve(study, views, chosen, space, workers), strict=True):
            cells.append(cell.heading() | done.values)
            seconds[cell.name] = done.seconds
            files |= {f"witnesses/{cell.name}/{name}.npy": load for name, load in done.witnesses.items()}
        complete = all(cell["status"] == "done" for cell in cells)
        if complete:
            files |= analysis.lists(manifest, items, cells)

        results = {"format": FORMAT, "study": manifest.name, "analysis": manifest.analysis, "cells": cells}
        results["summary"] = analysis.summarise(manifest, cells)
        files["results.json"] = json_bytes(results)
        used = workers.seen_device or (chosen if placement.on == "slurm" else device.describe(chosen))
        files["environment.json"] = json_bytes(
            environment(used, threads, seconds, encoders=bool(study.to_extract))
        )
        seal(out, files, space.scratch)
        space.finished = complete


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. What was finished is kept, and the same command resumes.")
        raise


def _device(request: device.Request, placement: Placement, *, wanted: bool) -> device.Device:
    if placement.on == "slurm":  # This machine says nothing about the nodes, so each job checks for itself.
        chosen = ("cuda" if placement.asks_for_gpus else "cpu") if request == "auto" else request
    else:
        # Looking for a GPU costs seconds, which a job with no use for one should not pay.
        chosen = device.choose("cpu" if request == "auto" and not wanted else request)
    return chosen if wanted else "cpu"


def _views(study: Study, chosen: device.Device, workers: Workers) -> Views:
    encoded = encode(study, chosen, workers)
    analysis = analysis_named(study.manifest.analysis)
    for (side, name), array in encoded.items():
        analysis.check_view(study.manifest, study.items, side, name, array)
    # As a worker would read them from a file: sums round differently in another layout.
    views = study.items.supplied | encoded
    views = {view: np.asarray(a, a.dtype.newbyteorder("="), order="C") for view, a in views.items()}
    study.items.supplied = {view: views[view] for view in study.items.supplied}
    return views


def _explain_fresh_start(records: Path, about: Json) -> None:
    earlier = [other for other in map(about_of, unfinished(records)) if other.get("study") == about["study"]]
    if earlier and about not in earlier:
        changed = min(([key for key in about if other.get(key) != about[key]] for other in earlier), key=len)
        say(f"An unfinished run of this study is not resumed, because it differs in: {', '.join(changed)}.")
