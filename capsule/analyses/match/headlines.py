"""What a `match` record claims, and the figures that are set beside another record's."""

from statistics import fmean

from capsule.analyses.match.format_1 import finer_verdict
from capsule.analyses.match.grades import overall
from capsule.analyses.match.manifest import MOST_ITEMS_ENUMERATED
from capsule.analyses.match.wording import gates_of, rungs
from capsule.study.analysis import Headline
from capsule.study.manifest import Json, by_view_pair

FORMS = {"correct": ",.5g", "truth_rank": ",.10g", "best_cost": "#.4g"}


def claims(manifest: Json, results: Json) -> dict[str, str | None]:
    pairs = by_view_pair(results["cells"])
    own = pairs if manifest["paired"] and len(pairs) > 1 else {}
    found: dict[str, str | None] = {"verdict": finer_verdict(results)}
    return found | {f"{pair}: verdict": overall(cells) for pair, cells in own.items()}


def figures(manifest: Json, results: Json) -> dict[str, Headline]:
    groups = rungs(results["cells"])
    return {
        f"{label}: {title}" if len(groups) > 1 else title: figure
        for label, cells in groups.items()
        for title, figure in _of_rung(cells).items()
    }


def _of_rung(cells: list[Json]) -> dict[str, Headline]:
    """Means over the seeds."""
    first, found = cells[0], {}
    for key, form in FORMS.items():
        if first[key] is not None:
            mean = fmean(cell[key] for cell in cells)
            whole = f"/{first['n']:,}" if key == "correct" else ""
            found[key.replace("_", " ")] = Headline(mean, format(mean, form) + whole)
    if first["gate"]:
        found["gate"] = Headline([cell["gate"] for cell in cells], gates_of(cells))
    if len(cells) == 1 and len(answer := first["assignment"]) <= MOST_ITEMS_ENUMERATED:
        found["assignment"] = Headline(answer, " ".join("-" if row is None else str(row) for row in answer))
    return found
