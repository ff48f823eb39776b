"""What a reviewer is shown: the table's rows, and what is not proved. Nothing here checks anything."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from replay.align.aligners import UNKNOWN
from replay.align.settings import Experiment
from replay.errors import listing

Entry = dict[str, Any]
FIGURES = ("foscttm", "recall@1", "class_hit@1")
OF_REPEATED_FITS = (
    "that a blind fit's seed, settings, row order and features were not chosen by looking at results"
)
OF_BLIND_FITS = "that no better map exists"
OF_CERTIFIED_FITS = (
    "that a fit by `paper` or `search` was blind: its clusterings and cluster matchings are checked to be"
    " local optima, and its assignments to be within 0.001 a row of the best, which leaves room to steer;"
    " `capsule rerun` repeats the search itself",
    "how much effort the cluster matchings were given",
)
CERTIFIED = ("paper", "search")
OF_A_SPLIT = ("that the classes and known pairs of a map are those in the pinned files",)
OF_A_DESIGN = (
    "that a design's population is the one in the pinned files, or that different sources are unrelated",
    "that a design was fixed before anyone saw a score, or that every fit was fixed before any was scored",
)


def rows(experiment: Experiment, cells: list[Entry], summary: Entry, borderline: bool) -> list[Entry]:
    """With a split, a row for each fit of each cell. With a design, one for each estimate over the seeds."""
    lead = experiment.decision.get("metric", next(iter(experiment.metrics)))
    shown = list(dict.fromkeys([*FIGURES, lead]))
    if summary["failed"]:
        return [{"cell": cell["name"], "status": cell["status"]} for cell in cells]
    if experiment.split:
        seeds = len(cells) // len(summary["view_pairs"])
        grades = [
            {name: own["seeds"][seed] for name, own in entry["grades"].items()}
            for entry, seed in product(summary["view_pairs"], range(seeds))
        ]
        return [
            row
            for cell, own in zip(cells, grades, strict=True)
            for row in _rows_of_cell(
                experiment, cell | {"borderline": cell["borderline"] or borderline}, own, shown
            )
        ]
    mark = {"borderline": "yes" if borderline or any(cell["borderline"] for cell in cells) else None}
    entries = summary["view_pairs"]
    return [row | mark for entry in entries for row in _rows_of_view_pair(experiment, entry, shown, lead)]


def _rows_of_cell(experiment: Experiment, cell: Entry, grades: Entry, shown: list[str]) -> Iterator[Entry]:
    # A fit's name is free text, so along a curve only the count says how many pairs it had.
    is_curve = any("known" in fit for fit in experiment.fits.values())
    for place, (name, fit) in enumerate(cell["fits"].items()):
        direction = fit["scores"].get("scored", {}).get("x_to_y", {})
        outcome = _outcome(experiment, cell["decision"], name)
        is_counted = fit["rows"] and experiment.aligners[name] is not UNKNOWN
        yield {
            "cell": cell["name"],
            "fit": name,
            **({"known": fit["rows"]["known"] if is_counted else None} if is_curve else {}),
            **{key: direction.get(key) for key in shown},
            "to_beat": cell["decision"]["to_beat"] if outcome else None,
            "gate": cell["gate"]["state"] if not place and _gate_explains(experiment, cell) else None,
            "outcome": outcome,
            "grade": grades.get(name),
            "borderline": "yes" if cell["borderline"] else None,
        }


def _gate_explains(experiment: Experiment, cell: Entry) -> bool:
    """The gate says why a blind fit fell short of a paired one that works, and says nothing otherwise."""
    if not (cell["gate"] and (decision := cell["decision"])):
        return False
    return decision["beats"][experiment.decision["paired"][0]] and decision["blind_outcome"] != "beats"


def _rows_of_view_pair(experiment: Experiment, entry: Entry, shown: list[str], lead: str) -> Iterator[Entry]:
    estimates = entry["fits"] | {f"{name} (effect)": own for name, own in entry["effects"].items()}
    for score, (name, own) in product(experiment.scores, estimates.items()):
        figures = next(iter(own[score].values()))  # From x to y, or a probe's one way.
        interval = figures.get(lead, {}).get("interval")
        judged = entry["decision"] if score == experiment.decision.get("score") else None
        yield {
            "fit": f"{entry['x']}__{entry['y']}__{name}",
            "score": score,
            **{key: figures.get(key, {}).get("mean") for key in shown},
            f"95% {lead}": interval and "{:.3f} to {:.3f}".format(*interval),
            "outcome": _outcome(experiment, judged, name),
            "grade": entry["grades"].get(name, {}).get("grade") if score == experiment.graded_score else None,
        }


def _outcome(experiment: Experiment, decision: Entry | None, fit: str) -> str | None:
    """The blind outcome, or whether a paired fit beats the controls."""
    if decision is None or fit not in decision["beats"]:
        return None
    if fit == experiment.decision["unpaired"]:
        return decision["blind_outcome"]
    return "beats" if decision["beats"][fit] else "fails"


def blindness(experiment: Experiment, cells: list[Entry]) -> dict[str, bool]:
    """For each blind fit that some cell holds, whether it is proved to be blind."""
    held = (name for name in experiment.blind if any(name in cell["fits"] for cell in cells))
    return {name: experiment.aligners[name].is_repeated for name in held}


def not_proved(experiment: Experiment, cells: list[Entry], record_format: int) -> tuple[str, ...]:
    """It names what a record chooses for itself, and that makes a verdict easier to reach."""
    proved = blindness(experiment, cells)
    claims = [OF_REPEATED_FITS] if any(proved.values()) else []
    claims += OF_CERTIFIED_FITS if any(experiment.fits[n]["aligner"] in CERTIFIED for n in proved) else ()
    claims += [OF_BLIND_FITS] if proved else []
    claims += OF_A_SPLIT if experiment.split else OF_A_DESIGN
    fits = [(name, fit) for cell in cells for name, fit in cell["fits"].items()]
    if unknown := {name for name, _ in fits if experiment.aligners.get(name) is UNKNOWN}:
        claims.append(  # It names them all, so that none can hide behind others.
            "how these maps were fitted, or from which rows and pairs; only their scores are checked, as"
            f" replay does not know their aligners: {listing(unknown, len(unknown))}"
        )
    if rule := experiment.decision:
        bars = ", ".join(f"{key} = {rule[key]:g}" for key in ("nulls", "margin", "closes") if key in rule)
        against = f"by {rule['metric']} on {rule['score']} against {listing(rule['controls'])}"
        claims.append(
            f"that the verdict survives a stricter rule than the record's own: {against}, with {bars}"
        )
    if experiment.split.get("holdout") == 0:
        claims.append("that the map carries over to new rows: holdout = 0, so the solver saw scored rows")
    if record_format > 1 and not experiment.keeps_copies_apart:  # Format 1 had no such choice.
        claims.append('that no scored row is a near-copy of a fitted one: near_copies = "ignore"')
    if known := max((fit["rows"]["known"] for _, fit in fits if fit["rows"]), default=0):
        claims.append(f"that the map can be found with no pairs: it was given {known:,} known pairs")
    if experiment.design:
        if shared := {name for name, fit in fits if name in experiment.blind and fit["sources"]["shared"]}:
            claims.append(
                f"that these blind fits do without the sources that their sides share: {listing(shared)}"
            )
        if exposed := {score for _, fit in fits for score, count in fit["exposed"].items() if count}:
            claims.append(
                f"that these scores do without the sources that they share with a fit: {listing(exposed)}"
            )
    return tuple(claims)
