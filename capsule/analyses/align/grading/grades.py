"""From each seed's evidence to a blind fit's grade."""

from capsule.analyses.align.decision import to_beat
from capsule.analyses.align.experiment import Experiment
from capsule.study.manifest import Json

GRADES = ("none", "groups", "items")  # From the lowest.
# Groups that overlap leave a little for a map to find among kin, so significance is not enough.
MOST_SWAPPED, MOST_CLOSEST_SWAPPED, MARGIN = 0.38, 0.42, 3.5
LEAST_GROUPS_PEARSON, MOST_GROUPS_P = 0.5, 0.05
# With no controls to ask: a wrong matching of clusters seldom scores lower.
WRONG_CLUSTERS_FOSCTTM = 0.25


def tells_kin_apart(evidence: Json | None) -> bool | None:
    """None if it may, but too few pairs are graded to show it."""
    if evidence is None:
        return None
    swapped = evidence["swapped"]
    closest = zip(evidence["closest_swapped"], evidence["closest_standard_error"], strict=True)
    only_across_groups = any(
        own > max(MOST_CLOSEST_SWAPPED, swapped + MARGIN * error) for own, error in closest
    )
    if swapped > MOST_SWAPPED or only_across_groups:
        return False
    return swapped <= 0.5 - MARGIN * evidence["standard_error"] or None


def shares_geometry(evidence: Json | None) -> bool:
    if evidence is None or evidence["groups_p"] is None:
        return False
    return evidence["groups_pearson"] >= LEAST_GROUPS_PEARSON and evidence["groups_p"] <= MOST_GROUPS_P


def _finds_anything(experiment: Experiment, name: str, cell: Json, decision: Json | None) -> bool:
    fit = cell["fits"][name]
    found = fit["scores"][experiment.graded_score]["x_to_y"]["foscttm"]
    if cell["decision"]:
        return found < cell["decision"]["to_beat"]
    if decision and name in decision["beats"]:
        return decision["beats"][name]
    evidence = fit["grading"]
    return bool(evidence) and found < to_beat(
        [WRONG_CLUSTERS_FOSCTTM], evidence["pairs"], MARGIN, cross_fitted=False
    )


def grade(experiment: Experiment, name: str, cells: list[Json], decision: Json | None) -> Json:
    """Of one blind fit on one view pair: that of each seed, the lowest, and what matched any groups."""
    cells = [cell for cell in cells if name in cell["fits"]]
    evidence = [cell["fits"][name]["grading"] for cell in cells]
    seeds = [
        ("items" if tells_kin_apart(own) else "groups")
        if _finds_anything(experiment, name, cell, decision)
        else "none"
        for cell, own in zip(cells, evidence, strict=True)
    ]
    lowest = min(seeds, key=GRADES.index)
    by = "geometry" if 2 * sum(map(shares_geometry, evidence)) > len(cells) else "sizes"
    only_groups = lowest == "groups" and any(tells_kin_apart(own) is False for own in evidence)
    return {"seeds": seeds, "grade": lowest, "matched_by": by if only_groups else None}
