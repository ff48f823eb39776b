"""The maps that a record keeps."""

from collections.abc import Iterator

from capsule.analyses.align.fitted import FittedMap
from capsule.record.reading import Record
from capsule.study.manifest import Json


def witness_prefix(fits: list[str], name: str) -> str:
    """`fits` are those that the cell holds."""
    return "" if name == fits[0] else f"{name}."


def stored_maps(cells: list[Json]) -> Iterator[tuple[Json, str]]:
    """Each cell and fit that has one. A probe has rows on one side only, and is no map between the two."""
    for cell in cells:
        for name, fit in cell["fits"].items():
            if fit["rows"] and fit["rows"]["x"] and fit["rows"]["y"]:
                yield cell, name


def stored_map(record: Record, cell: Json, fit: str) -> FittedMap:
    folder = f"witnesses/{cell['name']}/{witness_prefix([*cell['fits']], fit)}"
    return FittedMap(*(record.array(f"{folder}{part}.npy") for part in ("map", "x-mean", "y-mean")))
