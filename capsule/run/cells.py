"""Solving every cell that is not yet stored, and then scoring those of an analysis that scores late."""

import errno
import hashlib
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from capsule.device import Device
from capsule.errors import CapsuleError, SetupError, listed
from capsule.parallel import repeatable
from capsule.run.store import CellStore, Stage, Step, Stored
from capsule.run.workers import Died, Workers
from capsule.run.workspace import Workspace
from capsule.storage import key_of, writing_to
from capsule.study.analysis import CellResult, analysis_named
from capsule.study.items import Array, Items
from capsule.study.lock import Study
from capsule.study.manifest import SIDES, Cell, Json, Manifest, Side
from capsule.terminal import progress, say

Views = dict[tuple[Side, str], Array]


class Done(NamedTuple):
    """A cell whose witnesses stay on disk until they are called for: thousands would not fit in memory."""

    values: Json
    seconds: float
    witnesses: dict[str, Callable[[], Array]]

    @classmethod
    def of(cls, store: CellStore, step: Step, stored: Stored) -> "Done":
        witnesses: Any = {name: partial(_witness, store, step, name) for name in stored.result.witnesses}
        return cls(stored.result.values, stored.seconds, witnesses)


@dataclass
class Solver:
    """Does one step and stores it. Returns the kind of error, if it failed."""

    manifest: Manifest
    items: Items
    views: Views
    device: Device
    space: Workspace

    @cached_property
    def cells(self) -> list[Cell]:
        return self.manifest.cells()

    @repeatable()
    def __call__(self, step: Step) -> str | None:
        store, cell, started = CellStore(self.space.folder), self.cells[step.cell], time.perf_counter()
        if store.load(step):
            return None
        analysis = analysis_named(self.manifest.analysis)
        x, y = (self.views.get(view, np.empty((0, 0))) for view in (("x", cell.x), ("y", cell.y)))
        try:
            if step.stage == "solved":
                values, witnesses = analysis.run_cell(self.manifest, self.items, cell, x, y, self.device)
                result = CellResult({"status": "done", **values}, witnesses)
            else:
                assert analysis.score_cell
                fit = _stored(store, step._replace(stage="solved")).result
                scores = analysis.score_cell(self.manifest, self.items, cell, x, y, self.device, fit)
                result = CellResult(scores, {})
            store.save(step, result, time.perf_counter() - started)
        except CapsuleError:
            raise
        except Exception as error:  # The other cells are still worth having.
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise SetupError(
                    f"{cell.name} could not write a file: {error.strerror}. "
                    "Free some space, and run the same command again."
                ) from error
            say(f"{cell.name} failed:\n{traceback.format_exc()}")
            return type(error).__name__  # Only its kind goes into the record: a message may hold a path.
        return None

    def __getstate__(self) -> dict[str, Any]:
        """The arrays go to workers as files that they map, so that all share one copy in memory."""
        files = {(side, name): self.space.scratch / f"{side}-{name}.npy" for side, name in self.views}
        for view, path in files.items():
            if not path.exists():
                with writing_to(path):
                    np.save(path, self.views[view], allow_pickle=False)
        items = replace(self.items, supplied={})
        return vars(self) | {"views": files, "items": items, "supplied": list(self.items.supplied)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        supplied = state.pop("supplied")
        vars(self).update(state, views={view: _mapped(path) for view, path in state["views"].items()})
        self.items.supplied = {view: self.views[view] for view in supplied}


def _mapped(path: Path) -> Array:
    return np.asarray(np.load(path, mmap_mode="c"))


def _stored(store: CellStore, step: Step) -> Stored:
    if found := store.load(step):
        return found
    raise SetupError("A finished cell was removed or damaged during the run. Run the same command again.")


def _witness(store: CellStore, step: Step, name: str) -> Array:
    return _stored(store, step).result.witnesses[name]


def solve(study: Study, views: Views, device: Device, space: Workspace, workers: Workers) -> list[Done]:
    """Every cell of the manifest, in order. A failed one has its `error` and no witnesses."""
    solver = Solver(study.manifest, study.items, views, device, space)
    hashes = {view: hashlib.sha256(array.data).hexdigest() for view, array in views.items()}
    features = [key_of(*map(hashes.get, zip(SIDES, (cell.x, cell.y), strict=True))) for cell in solver.cells]
    fits = _stage("solved", features, solver, workers)
    if not study.manifest.scores_late or any(map(_failed, fits)):
        return fits
    return list(map(_with_scores, fits, _stage("scored", features, solver, workers)))


def _failed(done: Done) -> bool:
    return done.values.get("status") == "failed"


def _with_scores(fit: Done, scores: Done) -> Done:
    if _failed(scores):
        return scores
    return Done(fit.values | scores.values, fit.seconds + scores.seconds, fit.witnesses)


def _stage(stage: Stage, features: list[str], solver: Solver, workers: Workers) -> list[Done]:
    store = CellStore(solver.space.folder)
    steps = {cell.name: Step(stage, row, features[row]) for row, cell in enumerate(solver.cells)}
    found = {name: Done.of(store, step, old) for name, step in steps.items() if (old := store.load(step))}
    if found:
        say(f"{len(found):,} of {len(steps):,} cells were {stage} by an earlier run: {listed([*found])}")
    wanted = {name: step for name, step in steps.items() if name not in found}
    with progress("Solving cells" if stage == "solved" else "Scoring cells", len(wanted)) as advance:
        for name, result in workers.map(solver, wanted):
            error = "WorkerDied" if isinstance(result, Died) else result
            store.note(steps[name].cell, error)
            failure = Done({"status": "failed", "error": error}, 0, {})
            # Read back even if it was just computed here, so that a resumed run cannot differ.
            found[name] = failure if error else Done.of(store, steps[name], _stored(store, steps[name]))
            advance(1)
    return [found[name] for name in steps]
