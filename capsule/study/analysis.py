"""What an analysis provides to a run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from capsule import registry
from capsule.device import Device
from capsule.study.inputs import Inputs
from capsule.study.items import Array, Items, gather, preview
from capsule.study.manifest import Cell, Json, Manifest, Side

M = TypeVar("M", bound=Manifest)
NO_VERDICT = ("unscored", "described")  # What `summary.verdict` reads if the study decides nothing.


class CellResult(NamedTuple):
    values: Json
    witnesses: dict[str, Array]


class ResultsTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]


class Headline(NamedTuple):
    """A figure in full, and as the analysis's table would print it."""

    value: Any
    text: str


@dataclass(frozen=True, kw_only=True)
class Analysis(Generic[M]):
    uses_gpu: bool = False
    gather: Callable[[M, Inputs], Items] = gather
    # For `capsule plan`: lines on the items, and on those that are missing.
    preview: Callable[[M, Path], tuple[list[str], list[str]]] = preview
    # These refuse what cannot work: a study before any model loads, and an array before any cell runs.
    check_items: Callable[[M, Items], None]
    check_view: Callable[[M, Items, Side, str, Array], None]
    # Solves blind, and then scores unless the manifest `scores_late`.
    run_cell: Callable[[M, Items, Cell, Array, Array, Device], CellResult]
    # Once every cell is solved: values that replace those of the same keys.
    score_cell: Callable[[M, Items, Cell, Array, Array, Device, CellResult], Json] | None = None
    # The `summary` of `results.json`. The cells may include failed ones.
    summarise: Callable[[M, list[Json]], Json]
    # Further files of the record, by path. It is asked only if every cell finished.
    lists: Callable[[M, Items, list[Json]], dict[str, bytes]] = lambda *_: {}

    # For people, from a record's JSON alone. The table gets the finished cells.
    table: Callable[[list[Json]], ResultsTable]
    # From the manifest and the results. It is asked only if every cell finished.
    verdict: Callable[[Json, Json], str]
    # These two set records side by side, from the manifest and the results, if every cell finished. Their
    # labels name no seed. A rerun must repeat each claim that is not None; figures are only shown.
    claims: Callable[[Json, Json], dict[str, str | None]]
    figures: Callable[[Json, Json], dict[str, Headline]]


def analysis_named(name: str) -> Analysis[Any]:
    return registry.module(name, "analysis").ANALYSIS
