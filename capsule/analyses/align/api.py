"""`capsule.align`, the use of its map, and its metrics."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from capsule.analyses.align import ranks, wording
from capsule.analyses.align.fitted import FittedMap
from capsule.analyses.align.manifest import USUAL_METRICS
from capsule.analyses.align.metrics import metrics as known_metrics
from capsule.analyses.align.rows.sets import other
from capsule.analyses.align.scoring import means_of, values_of
from capsule.analyses.align.solver_settings import Method
from capsule.analyses.align.stored import stored_map, stored_maps
from capsule.api import Given, Location, Result, Rows
from capsule.api.result import checked_side, frame
from capsule.data.arguments import detached, integer, real_matrix
from capsule.data.files.embeddings import Embeddings, read_embeddings, split_key
from capsule.device import Request
from capsule.errors import InputError, listed
from capsule.pins import read_file
from capsule.solvers.arrays import Indices, Matrix, numbered
from capsule.solvers.linear import check_rows, directions
from capsule.storage import expanded
from capsule.study.manifest import Json, Side, view_pair_of
from capsule.terminal import say

if TYPE_CHECKING:
    import polars

Labels: TypeAlias = ArrayLike | Location
MISSING = ("None", "nan", "<NA>", "NaT")  # As Python, NumPy and pandas spell it.


class Partners(NamedTuple):
    """The nearest rows of a gallery, for each of some queries.

    Attributes
    ----------
    ids, gallery_ids : list of str
        Of the queries, and of the gallery's rows. Rows that have none are numbered from 0.
    rows, similarities : ndarray of shape (queries, top)
        The gallery's rows, nearest first, and their cosines.
    mapped : ndarray of shape (queries, y_columns)
        The queries in y's space, centred and at unit length.
    """

    ids: list[str]
    gallery_ids: list[str]
    rows: Indices
    similarities: Matrix
    mapped: Matrix


class AlignResult(Result):
    """A `map` record."""

    @property
    def grade(self) -> str | None:
        """What was aligned: "items", "groups" or "none"; "mixed" if view pairs differ; None with no truth."""
        return self.results["summary"]["grade"]

    @property
    def scores(self) -> polars.DataFrame:
        """A row for each cell, fit, score and way, with a column for each metric."""
        return frame(
            [
                {"cell": cell["name"], "x": cell["x"], "y": cell["y"], "seed": cell["seed"]}
                | {"fit": fit, "score": score, "way": way}
                | {name: value for name, value in direction.items() if not isinstance(value, dict)}
                for cell in self.record.finished_cells
                for fit, score, way, direction in wording.directions(cell)
            ],
            ("cell", "x", "y", "seed", "fit", "score", "way"),
        )

    def map(self, cell: str | None = None, fit: str | None = None) -> FittedMap:
        """A map that the record keeps. It warns on standard error if the map did not beat its controls.

        Parameters
        ----------
        cell, fit : str, optional
            Their names, as in `scores`. By default, the first that has a map. Without a design, only the
            blind fits, the pairs-only maps and the baselines have one.

        Returns
        -------
        FittedMap
        """
        return stored_map(self.record, *self._chosen(cell, fit))

    def apply(
        self,
        rows: Rows,
        *,
        side: Side = "x",
        gallery: Rows | None = None,
        top: int = 5,
        cell: str | None = None,
        fit: str | None = None,
    ) -> Partners:
        """Find partners for new rows.

        Parameters
        ----------
        rows : array-like of shape (queries, columns), or path
            From the same encoder as their side.
        side : {"x", "y"}, default="x"
            Which side they are of.
        gallery : array-like or path, optional
            Rows of the other side to search. By default, the record's.
        top : int, default=5
            Partners for each row.
        cell, fit : str, optional
            As for `map`.

        Returns
        -------
        Partners
        """
        top = integer(top, "top", 1)
        (chosen, fit), far = self._chosen(cell, fit), other(checked_side(side))
        fitted, (name, queries) = stored_map(self.record, chosen, fit), _read(rows, "rows")
        if gallery is None:
            gallery_name, partners = (
                str(self.path),
                Embeddings(self.features(far, chosen[far]), self.ids(far)),
            )
        else:
            gallery_name, partners = _read(gallery, "gallery")
        mapped = fitted.embed(queries.values, side, name)
        found = ranks.nearest(mapped, fitted.embed(partners.values, far, gallery_name), top)
        return Partners(queries.names(), partners.names(), *found, mapped)

    def _chosen(self, cell: str | None, fit: str | None) -> tuple[Json, str]:
        every = list(stored_maps(self.record.finished_cells))
        found = [(own, name) for own, name in every if cell in (None, own["name"]) and fit in (None, name)]
        if not found:
            names = [own["name"] + (f" ({name})" if fit else "") for own, name in every]
            named, of_fit = f" {cell!r}" if cell else "", f" of the fit {fit!r}" if fit else ""
            raise InputError(
                f"{self.path} has no finished cell{named} with a map{of_fit}. "
                f"It has: {listed([*dict.fromkeys(names)]) or 'none'}."
            )
        (own, name), cells = found[0], {own["name"] for own, _ in found}
        if len(cells) > 1:
            say(f"Using {own['name']}, the first of {len(cells)} cells. --cell picks another.")
        if own["scored_pairs"] is None or name != next(iter(own["fits"])):
            say(f"This is the fit {name}. `capsule report` shows how well it did.")
        elif own["decision"] and own["decision"]["blind_outcome"] != "beats":
            say("Warning: this map did not beat its controls, so its partners may mean nothing.")
        elif self._grade_of(own, name) == "groups":
            say("Warning: this map is shown to match only groups, so a partner may be any row of its group.")
        return own, name

    def _grade_of(self, cell: Json, fit: str) -> str | None:
        for pair in self.results["summary"]["view_pairs"]:
            if view_pair_of(pair) == view_pair_of(cell) and fit in pair["grades"]:
                return pair["grades"][fit]["seeds"][self.manifest["seeds"].index(cell["seed"])]
        return None


def _read(rows: Rows, name: str) -> tuple[str, Embeddings]:
    if not isinstance(rows, str | PathLike):
        return name, Embeddings(real_matrix(rows, name), None)
    path, key = split_key(fspath(rows))
    table = read_embeddings(read_file(expanded(path)), str(path), key)
    check_rows(table.values, str(path), table.ids)
    return fspath(rows), table


def align(
    X: Rows,
    Y: Rows,
    *,
    holdout: int | None = None,
    method: Method | None = None,
    pairs: int | ArrayLike | Location | None = None,
    baselines: bool | Sequence[str] = False,
    labels: Labels | None = None,
    y_labels: Labels | None = None,
    paired: bool = True,
    by_row: bool = False,
    seed: int = 0,
    seeds: int = 1,
    device: Request = "auto",
    out: Location | None = None,
    **settings: Any,
) -> AlignResult:
    """Map the space of X onto that of Y without pairs, and then score the map beside its controls.

    Some pairs are held out for scoring. The blind fit gets disjoint halves of the rest, in shuffled order.

    Parameters
    ----------
    X, Y : array-like of shape (rows, columns), or path
        A row for each item; the widths may differ. Row i of X belongs to row i of Y, unless both are files
        with ids. A file is as for the command, and "FILE:KEY" picks one of several arrays.
    holdout : int, optional
        Pairs held out for scoring; 0 scores on all. By default, a fifth.
    method : {"population", "paper", "search"}, optional
        The population search; or the Rosetta paper's method, alone or beside a challenger. By default it is
        "population", or "search" if `settings` change one of that method's, such as `clusters`.
    pairs : int, list of int, array-like of shape (pairs, 2), or path, optional
        Known pairs, which the fit does see: how many to reveal, or which, as (row of X, row of Y). A flat
        list of counts gives a curve, and the verdict is then about the largest.
    baselines : bool or list of str, default=False
        Further blind aligners, on the same split. True is the identity where the widths agree,
        Gromov-Wasserstein, SCOT, mini-vec2vec and the paper's method.
    labels, y_labels : array-like of shape (rows,), or path, optional
        The classes of the rows of X, and of Y where no pairing carries them over. Only scoring sees them.
    paired : bool, default=True
        False if no true pairing is known. All rows are then fitted, and there is no verdict.
    by_row : bool, default=False
        Pair by row even though both files have ids.
    seed, seeds : int, default=0 and 1
        The first seed, and how many to run. Each has its own split and controls.
    device : {"auto", "cpu", "cuda"}, default="auto"
    out : path, optional
        The record's folder. Without it, the record is removed along with the result, unless you `save` it.
    **settings
        Any other key of a manifest's `[map]`, such as `clusters` or `near_copies`.

    Returns
    -------
    AlignResult

    Raises
    ------
    CapsuleError
        For input that cannot be used, with the cause.
    """
    if labels is None and y_labels is not None:
        raise InputError("y_labels needs labels, the classes of X.")
    if "random_state" in settings:
        raise InputError("align takes seed, not random_state.")
    seed, seeds = integer(seed, "seed"), integer(seeds, "seeds", 1)
    holdout = None if holdout is None else integer(holdout, "holdout")
    with Given() as given:
        sides = given.sides(X, Y, by_row=by_row)
        if isinstance(pairs, str | PathLike):
            pairs = given.path(pairs)
        elif np.isscalar(pairs):
            pairs = integer(pairs, "pairs")
        elif pairs is not None:
            pairs = _pairs(pairs, given)
        files = [
            given.path(own)
            if isinstance(own, str | PathLike)
            else given.saved(_classes(own, name, given.lengths.get(side)), name)
            for name, own, side in (("labels", labels, "X"), ("y_labels", y_labels, "Y"))
            if own is not None
        ]
        settings |= {"holdout": holdout, "method": method, "pairs": pairs, "labels": files}
        settings["baselines"] = None if baselines is False else baselines
        manifest = {
            "analysis": "map",
            "seeds": [*range(seed, seed + seeds)],
            "paired": paired,
            "map": settings,
        }
        return given.run(manifest | sides, out, device)


def _pairs(pairs: ArrayLike, given: Given) -> list[int] | str | None:
    """As a manifest has them: counts, or the name of a file."""
    entries = np.asarray(detached(pairs), dtype=object)
    if not entries.size:
        return None
    counts = entries.ndim == 1 and all(isinstance(entry, int | np.integer) for entry in entries)
    if counts and len(set(entries)) == len(entries):  # (3, 3) is more likely meant as one pair.
        return [integer(count, "Each count in pairs") for count in entries]
    if entries.shape[1:] != (2,):
        raise InputError("pairs must be a count, distinct counts, or a list of (row of X, row of Y).")
    return given.saved(_spelt(entries), "pairs")


def _classes(labels: ArrayLike, name: str, rows: int | None) -> NDArray[np.str_]:
    """`rows` is their number, if known. The reader of files would take one label too many for a header."""
    entries = np.asarray(detached(labels), dtype=object)
    if entries.ndim != 1:
        raise InputError(f"{name} must hold one class for each row, but has the shape {entries.shape}.")
    if rows not in (None, len(entries)):
        raise InputError(f"{name} has {len(entries):,} labels for {rows:,} rows. Give one for each row.")
    if missing := [
        str(row) for row, entry in enumerate(entries) if not isinstance(entry, str) and str(entry) in MISSING
    ]:
        raise InputError(f"{name} gives no class for the rows {listed(missing)}. Give every row a class.")
    return _spelt(entries)


def _spelt(entries: NDArray[np.object_]) -> NDArray[np.str_]:
    """2.0 is 2, as it is in a file."""
    whole = [int(e) if isinstance(e, float | np.floating) and e.is_integer() else e for e in entries.flat]
    return np.array(whole, dtype=object).astype(str).reshape(entries.shape)


def retrieval_metrics(X: ArrayLike, Y: ArrayLike, labels: ArrayLike | None = None) -> dict[str, float]:
    """Score rows that are in one space already, from any method, as a record scores its maps.

    Each row of X looks for its partner among the rows of Y, by cosine. Ties earn the credit that is expected
    under a random order.

    Parameters
    ----------
    X, Y : array-like of shape (pairs, columns)
        Row i of X belongs to row i of Y.
    labels : array-like of shape (pairs,), optional
        Each pair's class.

    Returns
    -------
    dict
        "foscttm" and "recall@k" for k = 1, 5 and 10. With labels, also "class_hit@k", "foscttm_in_class"
        and "recall_in_class@k".
    """
    x, y = real_matrix(X, "X"), real_matrix(Y, "Y")
    if x.shape != y.shape or len(x) < 2:
        raise InputError(f"X has the shape {x.shape} and Y {y.shape}. Give two or more pairs in one space.")
    classes = None if labels is None else numbered(_classes(labels, "labels", len(x)).tolist())[0]
    check_rows(x, "X")
    check_rows(y, "Y")
    counted = ranks.count(
        directions(x), directions(y), np.arange(len(x)), None if classes is None else (classes, classes)
    )
    return means_of(values_of(counted, [*dict.fromkeys([*USUAL_METRICS, *known_metrics()])]))


RESULT = AlignResult
