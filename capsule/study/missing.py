"""Which of a study's inputs are not there or not whole, and where to get them."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from capsule.errors import InputError, listed
from capsule.study.inputs import DATA_PREFIX, data_folder, locate
from capsule.study.manifest import Manifest

# Videos are fetched one by one, so a few hundred names are of use. More mean a whole archive is lacking.
MOST_NAMED = 300


def absent_inputs(manifest: Manifest, folder: Path) -> dict[str, Path]:
    places = {where: locate(where, folder) for where in manifest.locations()}
    return {where: path for where, path in places.items() if not path.exists()}


def where_to_get(manifest: Manifest, absent: dict[str, Path]) -> list[str]:
    """The paths, each run of them followed by its source."""
    by_source = defaultdict(list)
    for where, path in absent.items():
        by_source[_source(manifest, where)].append(str(path))
    lines = ["\n".join(paths) + source for source, paths in by_source.items()]
    if any(where.startswith(DATA_PREFIX) for where in absent):
        lines.append(f"The data folder is {data_folder()}. CAPSULE_DATA, or DATA for make, names another.")
    return lines


def require_inputs(manifest: Manifest, folder: Path) -> None:
    if lines := where_to_get(manifest, absent_inputs(manifest, folder)):
        raise InputError("\n".join(["The study reads what is not there:", *lines]))


def absent_pictures(manifest: Manifest, folder: Path, paths: Collection[Path]) -> list[str]:
    """A line for each folder of pictures that lacks some of these."""
    lines, lacking = [], [path for path in paths if not path.is_file()]
    for where in manifest.items.folders():
        root = locate(where, folder)
        if absent := sorted(path.name for path in lacking if path.is_relative_to(root)):
            names = listed(absent, MOST_NAMED if len(absent) <= MOST_NAMED else 5)
            lines.append(f"{root} lacks {len(absent):,} files of pictures: {names}{_source(manifest, where)}")
    return lines


def _source(manifest: Manifest, location: str) -> str:
    """The most particular entry of `[obtain]` that covers a location."""
    covering = [key for key in manifest.obtain if f"{location}/".startswith(f"{key.rstrip('/')}/")]
    return f"\n  {manifest.obtain[max(covering, key=len)]}" if covering else ""


def require_size(what: str, unit: str, expected: int | None, count: int) -> None:
    if expected not in (None, count):
        raise InputError(
            f"{what} has {count:,} {unit}, but the study prescribes {expected:,}, so these are not its "
            'data. To rehearse on them, put stand_in = "what they are" at the top of the manifest, and run '
            "`capsule lock`."
        )
