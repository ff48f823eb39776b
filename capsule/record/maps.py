"""Using the map that a record holds."""

from pathlib import Path

from capsule.data.files.embeddings import Embeddings
from capsule.errors import InputError, listed
from capsule.maps.fitted import FittedMap
from capsule.record.reading import Record
from capsule.study.manifest import Side
from capsule.terminal import say


def fitted_map(record: Record, cell: str) -> FittedMap:
    return FittedMap(*(record.array(f"witnesses/{cell}/{part}.npy") for part in ("map", "x-mean", "y-mean")))


class MapRecord:
    """One finished cell of a record."""

    def __init__(self, location: Path, cell: str | None) -> None:
        self._record = Record(location)
        results = self._record.results
        if results["analysis"] != "map":
            raise InputError(f"{location} is a `{results['analysis']}` record. `capsule align` makes a map.")
        done = [found for found in results["cells"] if found["status"] == "done"]
        # A probe has rows on one side only, and is no map between the two.
        cells = {found["name"]: found for found in done if found["rows"]["x"] and found["rows"]["y"]}
        if (name := cell or next(iter(cells), "")) not in cells:
            raise InputError(
                f"{location} has no finished cell {name!r} with a map. It has: {listed([*cells]) or 'none'}."
            )
        if cell is None and len(cells) > 1:
            say(f"Using {name}, the first of {len(cells)} cells. --cell picks another.")
        self._cell = cells[name]
        if "fit" in self._cell:
            say(f"This is the fit {self._cell['fit']}. `capsule report` shows how well it did.")
        elif self._cell["standing"] not in ("beats", None):
            say("Warning: this map did not beat its controls, so its partners may mean nothing.")
        self.map = fitted_map(self._record, name)

    def rows(self, side: Side) -> Embeddings:
        features = self._record.array(f"features/{side}/{self._cell[side]}.npy")
        return Embeddings(features, self._record.items[side]["id"])
