"""A grade, for people."""

from statistics import fmean

from capsule.study.manifest import Json

MEANINGS = {
    "items": "partners are found among their own kind",
    "groups": "only the groups were matched, and not the items within them",
    "none": "the blind map found neither items nor groups",
}
MATCHED_BY = {
    "geometry": "The groups lie alike on the two sides, so their geometry can match them.",
    "sizes": "The groups are not shown to lie alike on the two sides, so only their sizes{known} "
    "can have matched them.",
}
TOO_FEW = "groups were matched, and too few distinct pairs are scored to tell whether items were too"
UNGRADED = "This record has no grade, so that may be groups alone, and not items. `capsule rerun` grades it."
SAME_FEATURES = "The two sides are the same array, as when one file is given twice, so this shows nothing."
# No map at all does this well.
ALREADY_MATCHED = 0.1


def is_undecided(graded: Json) -> bool:
    return graded["grade"] == "groups" and not graded["matched_by"]


def sentences(name: str, graded: Json, cells: list[Json]) -> str:
    """On the fit `name`, in the cells of one view pair."""
    fits, seeds = [cell["fits"][name] for cell in cells if name in cell["fits"]], graded["seeds"]
    meaning = TOO_FEW if is_undecided(graded) else MEANINGS[graded["grade"]]
    found = [f"Grade {graded['grade']}: {meaning}."]
    if len(set(seeds)) > 1:
        counts = ", ".join(f"{seeds.count(grade)} {grade}" for grade in MEANINGS if grade in seeds)
        found = [f"Grade {graded['grade']}: in its worst seed, {meaning} (seeds: {counts})."]
    if graded["matched_by"]:
        known = ", or the known pairs," if fits[0]["rows"]["known"] else ""
        found.append(MATCHED_BY[graded["matched_by"]].format(known=known))
    if graded["grade"] != "none" and all(evidence := [fit["grading"] for fit in fits]):
        swapped, closest = (
            fmean(own["swapped"] for own in evidence),
            fmean(max(own["closest_swapped"]) for own in evidence),
        )
        among_closest = (
            f", and in {closest:.1%} among the closest" if graded["matched_by"] and closest > swapped else ""
        )
        found.append(
            f"Of two pairs that are much alike, the map would swap the partners in {swapped:.1%} of cases"
            f"{among_closest}; groups alone give 50%."
        )
    return " ".join(found)


def cautions(name: str, cells: list[Json]) -> list[str]:
    """What makes an alignment of one view pair trivial."""
    if cells[0]["same_features"]:
        return [SAME_FEATURES]
    evidence = [cell["fits"][name]["grading"] for cell in cells if name in cell["fits"]]
    unmapped = [own and own["unmapped_foscttm"] for own in evidence]
    if unmapped and None not in unmapped and fmean(unmapped) <= ALREADY_MATCHED:
        return [f"The two sides already match with no map, at a FOSCTTM of {fmean(unmapped):.4f}."]
    return []
