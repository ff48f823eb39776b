"""The registry of analyses, and what each must provide.

To add one, write a module that fits `Analysis` and name it in `MODULES`.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from replay.errors import CannotCheck, listing, quote

if TYPE_CHECKING:
    from replay.record import Record

MODULES = {"match": "replay.match", "map": "replay.maps"}


@dataclass(frozen=True)
class Findings:
    """What an analysis recomputed from a record that it found consistent."""

    cells: list[dict[str, Any]]  # For --json: one object for each cell.
    summary: dict[str, Any]
    table: list[list[str]]  # The headings, then the rows.
    coverage: str  # How much was recomputed, as in "720 of 720 assignments recomputed".
    verdict: str  # In plain words.
    not_proved: tuple[str, ...] = ()  # Beyond what replay proves of no record.


class Analysis(Protocol):
    COLUMNS: dict[str, Any]
    """The further columns of items.json, as a shape for `conform`, such as {"label?": [str]}."""

    def input_files(self, settings: dict[str, Any]) -> set[str]:
        """Check the form of the settings, and give the files that they name, which the items' lock pins."""

    def check(self, record: "Record") -> Findings:
        """Check the keys of every finished cell and the summary, or raise a `ReplayError`.

        A witness that this never asks the record for counts as a file that does not belong.
        """


def load_analysis(name: str) -> Analysis:
    if name not in MODULES:
        problem = f"this replayer knows {listing(MODULES)}, not {quote(name)}; get a newer one"
        raise CannotCheck("analysis", "manifest.json", problem)
    return cast(Analysis, import_module(MODULES[name]))
