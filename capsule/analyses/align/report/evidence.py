"""The sections of a `map` record's report."""

from itertools import islice
from statistics import fmean

from capsule.analyses.align import wording
from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.experiment import Decision, Experiment
from capsule.analyses.align.grading.grades import MARGIN, MOST_SWAPPED
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.report import curve, photographs, plane
from capsule.analyses.align.report.plots import plots_of
from capsule.errors import listed
from capsule.record.reading import Record
from capsule.report.cells import name_of
from capsule.report.content import Block, Evidence, Marked, Panels, Section, Sheet
from capsule.study.manifest import SIDES, Json, by_view_pair, view_pair_of

TERMS = {
    "cell": "One view pair, with one seed.",
    "way": "Which side asks, and which is searched.",
    "objective": "What the blind fit maximises. It needs no truth, and wrong maps reach nearly the same.",
    "blind": "The blind map's FOSCTTM from x to y. 0 is perfect, and 0.5 is chance.",
    "paired": "The same for a map that was fitted on the true pairs.",
    "to beat": "That of the best shuffled or random map, or a margin below chance if that is lower.",
    "blind outcome": "To beat the controls is to pass that, and come half way from chance to the paired map.",
}
GRADING = {
    "pairs": ("pairs", ",", "The scored pairs that are graded: up to 1,000, less near-copies."),
    "swapped": (
        "swapped",
        ".1%",
        "The share of kin whose partners the map would exchange. Groups alone give 50%.",
    ),
    "error": ("standard_error", ".1%", "Its standard error."),
    "groups": ("groups", ",", "Groups that are distinct on both sides, found without labels."),
    "alike": ("groups_pearson", ".2f", "The correlation of the two sides' distances between those groups."),
    "p": ("groups_p", ".3f", "How often relabelled groups correlate as well."),
    "no map": (
        "unmapped_foscttm",
        ".4f",
        "The FOSCTTM of the two sides as they are, if they have one width.",
    ),
}
OBSERVATIONS = {
    "both work": "The blind fit and the paired fits beat the controls",
    "only paired works": "Only the paired fits do, or the blind fit does by too little",
    "neither works": "None does",
    "investigate": "Anything else",
}


def evidence(record: Record, cells: list[Json]) -> Evidence:
    experiment, results = Experiment.model_validate(record.manifest["map"]), record.results
    terms = TERMS | {metric.title: metric.about for metric in metrics().values()}
    if cells[0]["oracle"]:
        terms["fit"] = "The class oracle knows each row's class, and nothing else."
    pairs, given = results["summary"]["view_pairs"], _given(experiment, cells)
    pictures = photographs.sections(record, experiment) + plane.sections(record, experiment) if pairs else []
    if not (pairs and record.manifest["paired"]):  # A cell failed, or there is nothing to compare with.
        every = Section("Every fit and seed", [Sheet("results", *wording.table(cells), terms=terms)])
        return Evidence([*pictures, every], [given])
    found = [_estimated(experiment, results, "fits"), *pictures]
    found += curve.sections(experiment, results)
    found += [_estimated(experiment, results, "effects")] if experiment.effects else []
    found += [_decision(experiment.decision, results)] if experiment.decision else []
    found += _grades(results)
    title = "Each fit and seed, with every query weighted equally" if len(cells) > 2 else ""
    every = Section("Every metric", [Sheet("results", *wording.table(cells), title, terms)])
    return Evidence(found, [every, *_parts(experiment, results), given])


def _prefixes(results: Json) -> list[tuple[str, Json]]:
    """Each view pair, and the words that tell its rows from the others'."""
    pairs = results["summary"]["view_pairs"]
    return [(f"{view_pair_of(pair)}: " if len(pairs) > 1 else "", pair) for pair in pairs]


def _estimated(experiment: Experiment, results: Json, kind: str) -> Section:
    note, plots = plots_of(experiment, results, kind)
    score, name = wording.leading(experiment, results["summary"]["view_pairs"][0])
    metric, sign, rows = metrics()[name], "+" * (kind == "effects"), []
    several = len({cell["seed"] for cell in results["cells"]}) > 1  # One seed would only repeat the mean.
    for prefix, pair in _prefixes(results):
        for label, scores in pair[kind].items():
            if found := wording.estimate_of(scores, score, name):
                interval = [wording.span(name, found["interval"], sign)] if found["interval"] else []
                seeds = [", ".join(metric.text(value, sign) for value in found["seeds"])] * several
                rows.append([prefix + label, metric.text(found["mean"], sign), *interval, *seeds])
    column = f"{metric.title} on {score}" if experiment.design else metric.title
    header = [kind[:-1], column, *["95% interval"] * experiment.scores[score].weigh_groups]
    header += ["each seed"] * several
    if kind == "fits":
        controlled = any(fit.part == "control" for fit in experiment.fits.values())
        sheet = Sheet(kind, header, rows, terms={column: metric.about})
        return Section(
            "Seeds against controls" if controlled else "Every fit and seed", [Panels(note, plots, 2, sheet)]
        )
    better = f"{'Below' if metric.less_is_better else 'Above'} zero, the first is the better."
    effects = "; ".join(
        f"“{label}” is {e.of} less {e.less}" for label, e in islice(experiment.effects.items(), 6)
    )
    note = f"An effect is a difference between two fits, within each seed: {effects}. {better} {note}"
    return Section("Effects", [Panels(note, plots, 2, Sheet(kind, header, rows))])


def _grades(results: Json) -> list[Section]:
    rows, cells = [], by_view_pair(results["cells"])
    for pair in results["summary"]["view_pairs"]:
        for name, graded in pair["grades"].items():
            own = [cell for cell in cells[view_pair_of(pair)] if name in cell["fits"]]
            for cell, grade in zip(own, graded["seeds"], strict=True):
                found = cell["fits"][name]["grading"] or {}
                figures = (
                    "-" if found.get(key) is None else format(found[key], form)
                    for key, form, _ in GRADING.values()
                )
                rows.append([name_of(cell), name, grade, *figures])
    note = (
        "A map finds items if it tells a pair from its kin: the pairs most like it in what the sides share. "
        f"It must swap at most {MOST_SWAPPED:.0%} of them, and {MARGIN:g} standard errors fewer than half. "
        "It must not do far worse on the closest of them, or else it only tells small groups apart."
    )
    terms = {title: about for title, (_, _, about) in GRADING.items()}
    sheet = Sheet("grades-of-fits", ["cell", "fit", "grade", *GRADING], rows, terms=terms)
    return [Section("Items, or only groups", [note, sheet])] if rows else []


def _decision(rule: Decision, results: Json) -> Section:
    pairs = results["summary"]["view_pairs"]
    table = []
    for verdict, seen in OBSERVATIONS.items():
        if found := [view_pair_of(pair) for pair in pairs if pair["decision"]["verdict"] == verdict]:
            seen = Marked(f"{seen}: {listed(found)}" if len(pairs) > 1 else seen)
        table.append([seen, wording.VERDICTS[verdict].format(doubt=wording.DOUBT)])
    beating, floor, figures = FIGURES[rule.rule](rule, results)
    note = (
        f"The manifest fixes the rule, and a tick marks what was observed. {beating} The blind fit must also "
        f"come {rule.closes:.0%} of the way from {floor} to “{rule.paired[0]}”."
    )
    outcomes = Sheet("decision", ["what is observed", "what follows"], table, prose=True)
    return Section("The decision table", [note, outcomes, figures])


def _seeds(rule: Decision, results: Json) -> tuple[str, str, Sheet]:
    rows, states = [], set()
    for cell in results["cells"]:
        fits, judged = (rule.unpaired, rule.paired[0]), cell["decision"]
        values = [cell["fits"][name]["scores"][rule.score]["x_to_y"][rule.metric] for name in fits]
        states.add(state := cell["gate"]["state"] if wording.explains_failure(cell) else "-")
        figures = (f"{value:.4f}" for value in (*values, judged["to_beat"]))
        rows.append([name_of(cell), *figures, judged["blind_outcome"], state])
    gates = " ".join(f"{key.capitalize()}: {text}" for key, text in wording.GATES.items() if key in states)
    beating = (
        f"A fit beats the controls if, in every seed, it is better than all {rule.nulls} nulls, and "
        f"{rule.margin:g} standard errors better than chance."
    )
    header = ["cell", "blind", "paired", "to beat", "blind outcome", "gate"]
    if states == {"-"}:
        header, *rows = (row[:-1] for row in (header, *rows))
    return beating, "chance", Sheet("seeds", header, rows, terms=TERMS | {"gate": gates})


def _gains(rule: Decision, results: Json) -> tuple[str, str, Sheet]:
    text = metrics()[rule.metric].text
    rows = [
        [
            prefix + fit,
            control,
            text(gain["mean"], "+"),
            wording.span(rule.metric, gain["interval"], "+"),
            text(gain["least"], "+"),
        ]
        for prefix, pair in _prefixes(results)
        for fit, controls in pair["decision"]["gains"].items()
        for control, gain in controls.items()
    ]
    beating = (
        "A fit beats a control if the lower end of its gain, and the gain between their nearest seeds, both "
        f"exceed {rule.margin:g}."
    )
    header = ["fit", "against", "gain", "95% interval", "nearest seeds"]
    return beating, "the best control", Sheet("gains", header, rows)


# For each rule: what it takes to beat the controls, the floor that a gain starts from, and the figures.
FIGURES = {"nulls": _seeds, "bootstrap": _gains}


def _parts(experiment: Experiment, results: Json) -> list[Section]:
    """Each group's and each class's own score."""
    blocks: list[Block] = []
    cells, (_, name) = (
        by_view_pair(results["cells"]),
        wording.leading(experiment, results["summary"]["view_pairs"][0]),
    )
    for score, settings in experiment.scores.items():
        for part in settings.by:
            rows = []
            for prefix, pair in _prefixes(results):
                own = cells[view_pair_of(pair)]
                means = {
                    fit: found for fit in experiment.fits if (found := _means(own, fit, score, part, name))
                }
                # A probe may have classes of its own, so the rows are those of all the fits.
                for key in dict.fromkeys(key for found in means.values() for key in found):
                    figures = (metrics()[name].text(m[key]) if key in m else "-" for m in means.values())
                    rows.append([prefix + key[0], f"{key[1]:,}", *figures])
            title = f"{metrics()[name].title} on {score}, by {part}"
            blocks.append(Sheet(f"by-{part}-{score}", [part, "queries", *means], rows, title))
    note = "Means over the seeds. A map goes from x to y, against the whole gallery."
    return [Section("Part by part", [note, *blocks])] if blocks else []


def _means(cells: list[Json], fit: str, score: str, part: str, metric: str) -> dict[tuple[str, int], float]:
    """By each part's name and number of queries. It is empty if the fit lacks the metric."""
    seeds = [cell["fits"][fit]["scores"][score] for cell in cells if fit in cell["fits"]]
    parts = [next(iter(ways.values()))[f"by_{part}"] for ways in seeds]
    return {
        (name, entry["queries"]): fmean(seed[name][metric] for seed in parts)
        for name, entry in parts[0].items()
        if metric in entry
    }


def _given(experiment: Experiment, cells: list[Json]) -> Section:
    rows, used, told = [], {}, bool(experiment.split and experiment.split.pairs)
    for name, report in {name: report for cell in cells for name, report in cell["fits"].items()}.items():
        fit = experiment.fits[name]
        if aligner := aligners().get(fit.aligner):
            used[fit.aligner] = aligner.about
        of = "of " if experiment.design else ""  # A split's sets are named by adjectives.
        sets = {
            side: f"{report['rows'][side]:,} {of}{own}" if report["rows"] else f"the {own} pairs"
            for side, own in fit.sets.items()
        }
        counts = (report["sources"]["shared"], *report["exposed"].values()) if experiment.design else ()
        kind = f"{'shuffled ' * fit.shuffled}{fit.aligner}"
        rows.append(
            [name, kind, *(sets.get(side, "-") for side in SIDES), *(f"{count:,}" for count in counts)]
        )
        rows[-1] += [f"{report['rows']['known']:,}" if report["rows"] else "-"] * told
    header = ["fit", "aligner", "rows of x", "rows of y", *["known pairs"] * told]
    if experiment.design:
        header += ["shared sources", *(f"exposed in {score}" for score in experiment.scores)]
        note = (
            "A source is what a row was taken from. A query is exposed if the fit was given a row of its "
            "source."
        )
    else:
        note = "A blind fit gets its rows in shuffled order, and is told no pair but the known ones."
    terms = {"aligner": " ".join(f"“{name}”: {about}" for name, about in used.items())}
    return Section("What each fit was given", [note, Sheet("given", header, rows, terms=terms)])
