"""The table and the verdict of a `map` record."""

from typing import Any

HEADINGS = ["cell", "objective", "FOSCTTM", "R@1", "class@1", "paired", "threshold", "gate", "standing"]
VERDICTS = {
    "withheld": "{failed} of {cells} cells failed.",
    "unscored": "No true pairing is known, so the map cannot be called right or wrong.",
    "both work": "In every cell the paired map beats chance, and the blind map gets at least half as far.",
    "only paired works": "In every cell the paired map beats chance. The blind map does not always both beat"
    " chance and get half as far.",
    "neither works": "Neither the blind nor the paired map beats chance. The rows may not correspond.",
    "investigate": "The paired map fails in some cell, yet some map beats chance.",
    "mixed": "It depends on the views.",
}
NOT_PROVED = (
    "that a map's search was blind: its clusterings and cluster matchings are checked to be local optima, and"
    " its assignments to be within 0.001 a row of the best, which leaves room to steer",
    "that no better map exists, or how much effort the cluster matchings were given",
    "that the classes and known pairs of a map are those in the pinned files",
)


def table(cells: list[dict[str, Any]]) -> list[list[str]]:
    return [HEADINGS, *map(_row, cells)]


def verdict(summary: dict[str, Any], cells: list[dict[str, Any]], settings: dict[str, Any]) -> str:
    """It names the settings that a record chooses for itself, and that make a verdict easier to reach."""
    words = [f"{summary['verdict']}.", VERDICTS[summary["verdict"]].format(**summary)]
    if summary["verdict"] == "mixed":
        words += ["{x} and {y}: {verdict}.".format(**pairing) for pairing in summary["pairings"]]
    if summary["pairings"]:
        words.append(
            f"Beating chance means beating all {settings['nulls']} shuffled and random maps, and 0.5 by"
            f" {settings['margin']:g} standard errors."
        )
        if settings["holdout"] == 0:
            words.append("No pairs were held out, so the scored rows include those that the solver saw.")
        if deeper := sum(cell["gate"]["state"] == "deeper" for cell in cells):
            words.append(
                f"In {deeper} of {len(cells)} cells the search missed a better optimum, which the gate found."
            )
    if known := max(cell["rows"]["known"] if cell["status"] == "done" else 0 for cell in cells):
        words.append(f"The fit was not wholly blind. Known pairs that it was given: {known:,}.")
    return " ".join(words)


def _row(cell: dict[str, Any]) -> list[str]:
    if cell["status"] == "failed":
        return [cell["name"], *"-" * (len(HEADINGS) - 2), "failed"]
    blind = cell["scores"]["blind"]["x_to_y"] if cell["scores"] else {}
    at_one = [blind[key][0] if blind.get(key) else None for key in ("recall", "class_hit")]
    objective = cell["objectives"][cell["chosen"]]
    figures = [objective, cell["foscttm"], *at_one, cell["paired_foscttm"], cell["threshold"]]
    return [
        cell["name"],
        *("-" if figure is None else f"{figure:.4f}" for figure in figures),
        cell["gate"]["state"] if cell["gate"] else "-",
        (cell["standing"] or "-") + (", borderline" if cell["borderline"] else ""),
    ]
