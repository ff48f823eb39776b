"""A view pair's `grades`, from the reported numbers of its cells, which agree by now."""

import math
from itertools import product
from typing import Any

from replay.align.agreement import Agreement, below
from replay.align.settings import Experiment
from replay.record import Cell
from replay.shapes import agree, conform, require

GRADES = ("none", "groups", "items")  # From the lowest.
ERRORS = 3.5  # How many standard errors from chance a figure must be.
Entry = dict[str, Any]


def check_grades(
    experiment: Experiment, cells: list[Cell], decision: Entry | None, found: Any, agreement: Agreement
) -> Entry:
    """`decision` is the view pair's."""
    shape = {"seeds": [GRADES], "grade": GRADES, "matched_by": (None, "geometry", "sizes")}
    blind = [name for name in experiment.blind if any(name in cell.reported["fits"] for cell in cells)]
    conform(found, dict.fromkeys(blind, shape), f"{agreement.where}, grades")
    agree(list(found), blind, "grades", f"{agreement.where}, their order")
    for name, own in found.items():
        held, label = [cell.reported for cell in cells if name in cell.reported["fits"]], f"grades.{name}"
        count, gradings = len(own["seeds"]), [cell["fits"][name]["grading"] for cell in held]
        require(count == len(held), f"{label}.seeds", agreement.where, f"{len(held)} entries", count)
        only_groups = []
        for index, (cell, grading) in enumerate(zip(held, gradings, strict=True)):
            finds, readings = _finds_something(experiment, name, cell, decision), _readings(grading)
            possible = set() if all(finds) else {"none"}
            possible |= {word for word, _ in readings} if any(finds) else set()
            seed = agreement.outcome(own["seeds"][index], possible, f"{label}.seeds[{index}]")
            # A borderline comparison must go the same way for `seeds` and for `matched_by`.
            only_groups.append({shows for word, shows in readings if word == seed})
        agree(own["grade"], min(own["seeds"], key=GRADES.index), f"{label}.grade", agreement.where)
        means = _matched_by(gradings, only_groups) if own["grade"] == "groups" else {None}
        agreement.outcome(own["matched_by"], means, f"{label}.matched_by")
    return found


def _finds_something(experiment: Experiment, name: str, cell: Entry, decision: Entry | None) -> set[bool]:
    rule, fit = experiment.decision, cell["fits"][name]
    if decision and rule["rule"] == "bootstrap" and rule["unpaired"] == name:
        return {decision["beats"][name]}
    if cell["decision"]:
        bar = cell["decision"]["to_beat"]
    elif fit["grading"]:
        pairs = fit["grading"]["pairs"]
        bar = min(0.25, 0.5 - ERRORS * math.sqrt((pairs + 1) / (12 * pairs * (pairs - 1))))
    else:
        return {False}
    return below(fit["scores"][experiment.graded_score]["x_to_y"]["foscttm"], bar)


def _readings(grading: Entry | None) -> set[tuple[str, bool]]:
    """What a fit that finds something may have found, each with whether its grading shows only groups."""
    if grading is None:
        return {("groups", False)}
    near_chance = below(0.5 - ERRORS * grading["standard_error"], grading["swapped"])
    outcomes = product(_shows_only_groups(grading), near_chance)
    return {("groups" if shows or is_near else "items", shows) for shows, is_near in outcomes}


def _shows_only_groups(grading: Entry) -> set[bool]:
    signs = [below(0.38, grading["swapped"])]
    for share, error in zip(grading["closest_swapped"], grading["closest_standard_error"], strict=True):
        signs.append(below(max(0.42, grading["swapped"] + ERRORS * error), share))
    return _some(signs)


def _some(outcomes: list[set[bool]]) -> set[bool]:
    """What "one of these holds" may come to."""
    return {any(map(end, outcomes)) for end in (all, any)}


def _matched_by(gradings: list[Entry | None], only_groups: list[set[bool]]) -> set[str | None]:
    """None if no cell shows only groups: too few pairs were graded to tell."""
    votes = list(map(_shows_geometry, gradings))
    means = {"geometry" if 2 * sum(map(end, votes)) > len(votes) else "sizes" for end in (all, any)}
    return {word if is_shown else None for word, is_shown in product(means, _some(only_groups))}


def _shows_geometry(grading: Entry | None) -> set[bool]:
    if grading is None or grading["groups_pearson"] is None:
        return {False}
    faults = product(below(grading["groups_pearson"], 0.5), below(0.05, grading["groups_p"]))
    return {not any(fault) for fault in faults}
