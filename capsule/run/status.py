"""What is done of a study, told from the files that runs have left."""

import json
import shlex
from pathlib import Path

from capsule.encoders.batches import Batch, batches_of
from capsule.encoders.feature_cache import cached_contents
from capsule.pins import read_file
from capsule.record.environment import code_hash, versions
from capsule.run.features import contents_of
from capsule.run.store import CellStore
from capsule.run.workspace import about_of, inputs_of, is_running, unfinished
from capsule.storage import RECORDS
from capsule.study.lock import PROTOCOL_LOCK, Study, open_protocol, open_study
from capsule.study.manifest import ITEMS_LOCK, Json
from capsule.terminal import printable


def status_of(folder: Path, out: Path | None) -> Json:
    if not (folder / ITEMS_LOCK).exists():  # Opening the study would lock its items, complete or not.
        manifest = open_protocol(folder)[0]
        nothing: Json = {"features": {}, "unfinished": [], "records": []}
        return {"study": manifest.name, "cells": len(manifest.cells()), "items_locked": False, **nothing}
    study = open_study(folder)
    name, documents = study.manifest.name, study.documents()
    records = out.resolve().parent if out else RECORDS / name
    current = {"inputs": inputs_of(documents), "code": code_hash()}
    runs = [(folder, about) for folder in unfinished(records) if (about := about_of(folder))]
    candidates = [out] if out else sorted(records.glob("[!.]*"))
    # A record of format 1 has the protocol lock as it still lies in the study's folder.
    locks = {lock: (documents[lock], read_file(folder / lock)) for lock in (PROTOCOL_LOCK, ITEMS_LOCK)}
    return {
        "study": name,
        "cells": len(study.manifest.cells()),
        "items_locked": True,
        "features": _features(study),
        "unfinished": [
            _run(study, folder, about, current) for folder, about in runs if about["study"] == name
        ],
        "records": [_record(path, locks) for path in candidates if (path / "SHA256SUMS").is_file()],
    }


def _features(study: Study) -> dict[str, dict[str, int]]:
    counts = {}
    batches: dict[tuple[str, str], list[Batch]] = {}
    for side, name, view in study.manifest.views():
        if view.encoder and not view.sets:
            recipe = study.protocol.encoders[f"{side}/{name}"]
            if (recipe.modality, side) not in batches:
                batches[recipe.modality, side] = batches_of(contents_of(study, recipe.modality, side))
            own = batches[recipe.modality, side]
            done = max(map(len, cached_contents(recipe, own)), default=0)
            counts[f"{side}/{name}"] = {"done": done, "of": sum(len(batch.members) for batch in own)}
    return counts


def _run(study: Study, folder: Path, about: Json, current: Json) -> Json:
    store, cells = CellStore(folder), study.manifest.cells()
    changed = [key for key in current if about[key] != current[key]]
    # A library that is absent here may well be in the container that runs the study.
    if any(versions().get(name, version) != version for name, version in about["libraries"].items()):
        changed.append("libraries")
    failures = {} if "inputs" in changed else store.failures()
    return {
        "folder": str(folder),
        "running": is_running(folder),
        "changed": changed,
        "device": about["device"],
        "solved": len(store.finished("solved")),
        "scored": len(store.finished("scored")) if study.manifest.scores_late else None,
        "failed": {cells[number].name: error for number, error in sorted(failures.items())},
    }


def _record(path: Path, locks: dict[str, tuple[bytes, bytes]]) -> Json:
    try:
        cells = json.loads((path / "results.json").read_bytes())["cells"]
        failed = sum(cell["status"] != "done" for cell in cells)
        same = all((path / lock).read_bytes() in own for lock, own in locks.items())
    except (OSError, ValueError, KeyError, TypeError):
        return {"folder": str(path), "state": "damaged"}
    state = f"{failed:,} of {len(cells):,} cells failed" if failed else "complete"
    return {"folder": str(path), "state": state + ("" if same else ", from other inputs or settings")}


def describe(status: Json) -> str:
    total = status["cells"]
    lines = [f"{status['study']}: {total:,} cell{'s' * (total != 1)}"]
    if not status["items_locked"]:
        return f"{lines[0]}\nIts items are not locked yet. `capsule plan` says what a first run needs."
    lines += [
        f"Features of {view}: {n['done']:,} of {n['of']:,} cached" for view, n in status["features"].items()
    ]
    for run in status["unfinished"]:
        state = "Running" if run["running"] else "Stopped"
        lines.append(f"{state}, with --device {run['device']}:")
        if run["changed"]:
            lines.append(f"  It cannot be resumed, because the {' and '.join(run['changed'])} changed since.")
            lines.append(f"  Its {run['solved']:,} solved cells are in {shlex.quote(run['folder'])}")
            continue
        stages = [stage for stage in ("solved", "scored") if run[stage] is not None]
        lines += [f"  {run[stage]:,} of {total:,} cells {stage}" for stage in stages]
        lines += [f"  Failed: {name} ({error})" for name, error in run["failed"].items()]
        lines += [] if run["running"] else ["  The same command resumes it."]
    lines += [] if status["unfinished"] else ["No run is under way or unfinished."]
    records = [f"Record {shlex.quote(record['folder'])}: {record['state']}" for record in status["records"]]
    return printable("\n".join(lines + (records or ["No record yet."])))
