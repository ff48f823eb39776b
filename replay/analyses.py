"""The registry of analyses, and what each must provide.

To add one, write a module that fits `Analysis` and name it in `MODULES`.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from replay.errors import CannotCheck, listing, quote

if TYPE_CHECKING:
    from replay.record import Record

MODULES = {"match": "replay.match", "map": "replay.align", "overlap": "replay.overlap"}


@dataclass(frozen=True)
class Findings:
    """What an analysis recomputed from a record that it found consistent."""

    cells: list[dict[str, Any]]  # This and the summary have the shape of the record's own results.json.
    summary: dict[str, Any]  # Its "grade", if any, and "verdict" are shown after the table.
    rows: list[dict[str, Any]]  # The table: texts, numbers and None, under the same keys in every row.
    coverage: str  # How much was recomputed, as in "720 of 720 assignments recomputed".
    not_proved: tuple[str, ...] = ()  # Beyond what replay proves of no record.
    fold: str | None = None  # The column from which a table that is too wide goes on in a second block.
    blindness: dict[str, bool] | None = None  # For a map: whether each blind fit is proved to be blind.


class Analysis(Protocol):
    COLUMNS: dict[str, Any]
    """The further columns of items.json, as a shape for `conform`, such as {"label?": [str]}."""

    TABLES: dict[str, Any]
    """The third key of items.json, likewise, if the analysis has one."""

    def axis(self, settings: dict[str, Any]) -> dict[str, bool]:
        """Check the form of the settings, and give the names on the further axis of cells, if there is one.

        Each says whether it has a cell for every seed, or only for the first.
        """

    def input_files(self, settings: dict[str, Any], tables: dict[str, Any]) -> set[str]:
        """The further files that the items' lock pins."""

    def check(self, record: "Record") -> Findings:
        """Check the keys of every finished cell and the summary, or raise a `ReplayError`.

        Its long loops call `record.deadline.check()`.
        A witness that this never asks the record for counts as a file that does not belong.
        """


def load_analysis(name: str) -> Analysis:
    if name not in MODULES:
        problem = f"this replayer knows {listing(MODULES)}, not {quote(name)}; get a newer one"
        raise CannotCheck("analysis", "manifest.json", problem)
    return cast(Analysis, import_module(MODULES[name]))
