"""Refusing a design that leaks, or that its items cannot carry, before anything is extracted."""

from collections import Counter

from capsule.analyses.align.experiment import Experiment, Fit, Score
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.rows.population import Population
from capsule.errors import InputError, listed
from capsule.study.missing import require_size

# With fewer, a bootstrap's interval is far too narrow.
FEWEST_WEIGHED_GROUPS = 5
MOST_DRAWN_GROUPS = 20_000_000


def check_sizes(population: Population) -> None:
    for name, rule in population.design.sets.items():
        require_size(f"The set {name}", "rows", rule.size, len(population.sets[name]))
        require_size(
            f"The set {name}", "sources", rule.sources, len(population.values(population.sources, name))
        )


def check_design(population: Population, experiment: Experiment) -> None:
    for name, fit in experiment.fits.items():
        _check_fit(population, name, fit)
    for name, score in experiment.scores.items():
        _check_score(population, experiment, name, score)
    if (rule := experiment.decision) and metrics()[rule.metric].target == "class" and not population.classes:
        raise InputError(
            f"The decision rests on {rule.metric}, but the items have no classes. "
            "Add a column `class`, or choose another measure."
        )


def _require_apart(population: Population, column: list[str], one: str, other: str, what: str) -> None:
    if shared := population.values(column, one) & population.values(column, other):
        raise InputError(
            f"{what}, but the sets {one} and {other} both have {listed(sorted(shared))}. "
            "Keep each in one part, or change the sets."
        )


def _check_fit(population: Population, name: str, fit: Fit) -> None:
    if fit.classes is not None and fit.classes not in population.classes:
        known = listed(list(population.classes)) or "none"
        raise InputError(
            f"The fit {name} probes the classes {fit.classes!r}. The items have: {known}. "
            "Name classes that they have."
        )
    if few := [chosen for chosen in fit.sets.values() if len(population.sets[chosen]) < 2]:
        raise InputError(
            f"The fit {name} needs two rows or more, but the set {few[0]} has one. Give it a larger set."
        )
    if fit.apart:
        what = f"The sides of the fit {name} must share no source"
        _require_apart(population, population.sources, fit.sets["x"], fit.sets["y"], what)
    if fit.shuffled:
        sizes = Counter(population.groups[row] for row in population.sets[fit.sets["x"]])
        if lone := [group for group, size in sizes.items() if size == 1]:
            raise InputError(
                f"The fit {name} shuffles within groups, but these have one row: {listed(lone)}. "
                "Merge those groups, or leave them out."
            )


def _check_score(population: Population, experiment: Experiment, name: str, score: Score) -> None:
    gallery = population.sets[score.gallery]
    if len(gallery) < 2 or not set(population.sets[score.queries]) <= set(gallery):
        raise InputError(
            f"The gallery of the score {name} needs every one of its queries, and two rows. "
            "Name a set that holds the queries."
        )
    for need in {*score.by, score.apart} & {"group", "class"}:
        if {"group": "group", "class": "classes"}[str(need)] not in population.columns:
            raise InputError(
                f"The score {name} needs a column `{need}`, which the items lack. Add it to the table."
            )
    groups = len(population.values(population.groups, score.queries))
    if score.weigh_groups and groups < FEWEST_WEIGHED_GROUPS:
        raise InputError(
            f"The score {name} has {groups} groups, and weigh_groups needs {FEWEST_WEIGHED_GROUPS}. "
            "Score more groups, or leave out weigh_groups."
        )
    if score.weigh_groups and groups * population.design.bootstrap > MOST_DRAWN_GROUPS:
        raise InputError(
            f"With {groups:,} groups in {name}, bootstrap is at most {MOST_DRAWN_GROUPS // groups:,}. "
            "Lower it."
        )
    columns = {"row": population.ids}
    if score.apart:
        columns[score.apart] = population.groups if score.apart == "group" else population.sources
    for fitted in dict.fromkeys(s for fit in experiment.fits.values() for s in fit.sets.values()):
        for unit, column in columns.items():
            what = f"No {unit} may be both fitted and scored in {name}"
            _require_apart(population, column, fitted, score.gallery, what)
