"""A `map` record's results, for people."""

from collections.abc import Iterator
from statistics import mean, stdev

from capsule.analyses.align import known_pairs
from capsule.analyses.align.experiment import Decision, Experiment
from capsule.analyses.align.grading import wording as grades
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.rows.settings import SCORED
from capsule.study.analysis import ResultsTable
from capsule.study.manifest import Json, by_view_pair, view_pair_of
from capsule.terminal import counted

FAR_FROM_CHANCE = 0.25  # It chooses a sentence, never a verdict.
WAYS = {"x_to_y": "x>y", "y_to_x": "y>x", "x": "x", "y": "y"}
VERDICTS = {
    "both work": "The blind map beats its controls, and so does every paired map.",
    "only paired works": "Pairs give a useful map, but the blind fit has not recovered it.",
    "neither works": "Even with pairs, no map beats the controls. {doubt} This says nothing against the "
    "blind solver.",
    "investigate": "The controls disagree with the blind fit, or with each other. Check the pairing, and "
    "score on more rows.",
}
DOUBT = "The rows may not correspond, or the features may not suit the task."
UNSCORED = (
    "No true pairs are known, so there is none. The objective does not show that the map is right: "
    "wrong maps reach nearly the same. `capsule apply` uses the map."
)
NO_DECISION = "The study fixes no decision, so its figures only describe."
ALIGNED = "These two spaces can be aligned {how}."
GATES = {
    "deeper": "Refining from the paired map reaches a better objective, so the search missed an optimum.",
    "tied": "Refining from the paired map reaches the same objective as the blind fit.",
    "shallower": "The blind fit reaches a better objective than refining from the paired map does.",
}


def directions(cell: Json) -> Iterator[tuple[str, str, str, Json]]:
    """Each fit, score and way of a cell, with its metrics."""
    for fit, report in cell["fits"].items():
        for score, ways in (report["scores"] or {}).items():
            for way, direction in ways.items():
                yield fit, score, way, direction


def first_fit(cell: Json) -> Json:
    return next(iter(cell["fits"].values()))


def objective_of(fit: Json) -> float | None:
    details = fit["details"]
    return details["objectives"][details["chosen"]] if "chosen" in details else None


def leading(experiment: Experiment, view_pair: Json) -> tuple[str, str]:
    """The score and the metric that lead: the decision's, or else the first score's."""
    if rule := experiment.decision:
        return rule.score, rule.metric
    score = next(iter(experiment.scores))
    has_classes = estimate_of(next(iter(view_pair["fits"].values())), score, "class_hit@1")
    return score, "class_hit@1" if has_classes else "foscttm"


def estimate_of(scores: Json, score: str, metric: str) -> Json | None:
    """In the first way. A probe has no metric but the class hits."""
    return next(iter(scores[score].values())).get(metric)


def how_aligned(rule: Decision, cells: list[Json]) -> str:
    known = next(cell["fits"][rule.unpaired] for cell in cells if rule.unpaired in cell["fits"])["rows"][
        "known"
    ]
    how = f"from {counted(known, 'known pair')}" if known else "without pairs"
    return f"by class, {how}" if metrics()[rule.metric].target == "class" else how


def table(cells: list[Json]) -> ResultsTable:
    rows = [row for cell in cells for row in _rows(cell, several_pairs=len(by_view_pair(cells)) > 1)]
    header = list(dict.fromkeys(title for row in rows for title in row))
    for title in ("cell", "score"):  # A column with one entry tells nothing apart.
        if len({row.get(title) for row in rows}) == 1 and title in header:
            header.remove(title)
    labels = [title for title in ("cell", "fit", "score") if title in header]
    lines, above = [], dict[str, str]()
    for row in rows:
        lines.append([row.get(title, "-") for title in header])
        for title in labels:  # What a row shares with the one above is not said again.
            if row.get(title) != above.get(title):
                break
            lines[-1][header.index(title)] = ""
        above = row
    return ResultsTable(header, lines)


def _rows(cell: Json, *, several_pairs: bool) -> Iterator[dict[str, str]]:
    seed = f"seed {cell['seed']}" if cell["name"].endswith(f"__seed{cell['seed']}") else ""
    views, suffix = view_pair_of(cell) if several_pairs else "", ""
    if cell["scored_pairs"] is None:  # A design's seeds are those of a fit, and a split's those of a cell.
        seed, suffix = "", seed and f", {seed}"
    label = ", ".join(filter(None, [views, seed])) or "-"
    if not (found := list(directions(cell))):
        for name, fit in cell["fits"].items():
            objective = objective_of(fit)
            yield {"cell": label, "fit": name + suffix} | {
                "rows of x": f"{fit['rows']['x']:,}",
                "rows of y": f"{fit['rows']['y']:,}",
                "known pairs": f"{fit['rows']['known']:,}",
                "objective": "-" if objective is None else f"{objective:.4f}",
            }
    found += [("class oracle", SCORED, way, own) for way, own in (cell["oracle"] or {}).items()]
    for fit, score, way, direction in found:
        shown = {metrics()[key]: value for key, value in direction.items() if key in metrics()}
        figures = {metric.title: metric.text(value) for metric, value in shown.items() if metric.in_table}
        yield {"cell": label, "fit": fit + suffix, "score": score, "way": WAYS[way]} | figures


def verdict(manifest: Json, results: Json) -> str:
    experiment, summary = Experiment.model_validate(manifest["map"]), results["summary"]
    if summary["verdict"] == "unscored":
        same = [grades.SAME_FEATURES] * any(cell["same_features"] for cell in results["cells"])
        return "\n".join([UNSCORED, *same, *known_pairs.ignored(experiment, results["cells"])])
    groups, rule = by_view_pair(results["cells"]), experiment.decision
    lines = []
    if len(groups) > 1:
        lines.append(
            f"Grade {summary['grade']}. " * bool(summary["grade"]) + f"{summary['verdict'].capitalize()}."
        )
    for pair in summary["view_pairs"]:
        cells = groups[view_pair_of(pair)]
        own = [*grade_of(experiment, pair, cells), decided(rule, pair, cells) if rule else NO_DECISION]
        own += cautions(experiment, cells)
        own += EVIDENCE[rule.rule](rule, pair["decision"], cells)[1:] if rule else []
        own += _estimates(experiment, pair) if experiment.design else []
        own += known_pairs.curve_lines(experiment, cells)
        lines += [f"{view_pair_of(pair)}: {own[0]}", *own[1:]] if len(groups) > 1 else own
    return "\n".join(lines)


def grade_of(experiment: Experiment, pair: Json, cells: list[Json]) -> list[str]:
    """A paragraph on one view pair, if it has a grade."""
    name = experiment.graded_fit or ""
    return [grades.sentences(name, pair["grades"][name], cells)] if name in pair["grades"] else []


def decided(rule: Decision, pair: Json, cells: list[Json]) -> str:
    decision, graded = pair["decision"], pair["grades"].get(rule.unpaired)
    doubt = DOUBT
    if rule.nulls and mean(values(rule, rule.paired[0], cells)) < FAR_FROM_CHANCE:
        doubt = "It is far from chance, but with so few pairs, clusters or columns, so are the nulls."
    meaning = VERDICTS[decision["verdict"]].format(doubt=doubt)
    if decision["verdict"] == "both work" and not graded:
        meaning += f" {grades.UNGRADED}"
    elif decision["verdict"] == "both work" and graded and graded["grade"] == "items":
        meaning += f" {ALIGNED.format(how=how_aligned(rule, cells))}"
    if too_few_scored(cells):
        meaning = (
            f"But on {cells[0]['scored_pairs']} scored pairs no map could beat the nulls: score on more."
        )
    blind, paired = (mean(values(rule, name, cells, "recall@1")) for name in (rule.unpaired, rule.paired[0]))
    recall = f"Recall@1: blind {blind:.1%}, paired {paired:.1%}."
    evidence = EVIDENCE[rule.rule](rule, decision, cells)[0]
    return f"{decision['verdict'].capitalize()}. {meaning} {recall} {evidence}"


def cautions(experiment: Experiment, cells: list[Json]) -> list[str]:
    """Whatever qualifies one view pair's figures."""
    found = [*known_pairs.compared(experiment, cells), *known_pairs.ignored(experiment, cells)]
    found += grades.cautions(experiment.graded_fit or "", cells)
    if most := max(cell["near_copies"] or 0 for cell in cells):
        up_to = "Up to " if any(cell["near_copies"] != most for cell in cells) else ""
        found.append(
            f"Not scored, as near-copies of fitted rows: {most:,} of the queries."
            if experiment.design
            else f"{up_to}{most:,} pairs only repeat others, or nearly, so they take no part. Near-copies "
            "count as one thing, and each thing is scored at most once."
        )
    if experiment.near_copies == "ignore":
        found.append("Near-copies were not kept apart. If there are any, they flatter the figures.")
    return found


def explains_failure(cell: Json) -> bool:
    """Whether a gate is worth showing. Where the fit succeeds, it only compares two nearby optima."""
    judged = cell["decision"]
    return (
        bool(cell["gate"] and judged)
        and judged["blind_outcome"] != "beats"
        and [*judged["beats"].values()][-1]
    )


def too_few_scored(cells: list[Json]) -> bool:
    return all(cell["decision"] and cell["decision"]["to_beat"] <= 0 for cell in cells)


def to_beat(cells: list[Json]) -> float:
    """The hardest of the seeds'."""
    return max(0, min(cell["decision"]["to_beat"] for cell in cells))


def values(rule: Decision, fit: str, cells: list[Json], metric: str = "foscttm") -> list[float]:
    return [
        cell["fits"][fit]["scores"][rule.score]["x_to_y"][metric] for cell in cells if fit in cell["fits"]
    ]


def _against_nulls(rule: Decision, decision: Json, cells: list[Json]) -> list[str]:
    def spread(fit: str) -> str:
        seeds = values(rule, fit, cells)
        return f"{mean(seeds):.4f}" + (f" (standard deviation {stdev(seeds):.4f})" if seeds[1:] else "")

    evidence = (
        f"FOSCTTM on {cells[0]['scored_pairs']:,} pairs: blind {spread(rule.unpaired)}, paired "
        f"{spread(rule.paired[0])}; the figure to beat is {to_beat(cells):.3f}, and chance is 0.5."
    )
    if decision["verdict"] == "only paired works" and decision["blind_outcome"] == "partial":
        beats = sum(cell["decision"]["blind_outcome"] == "beats" for cell in cells)
        evidence = (
            f"The result is partial: only {beats} of {len(cells)} seeds beat the controls. {evidence}"
            if beats
            else f"Its gain is partial, and a wrong matching of clusters can gain as much. {evidence}"
        )
    return [evidence, *_gates([*filter(explains_failure, cells)])]


def _gates(cells: list[Json]) -> Iterator[str]:
    for state in dict.fromkeys(cell["gate"]["state"] for cell in cells):
        seeds = [cell for cell in cells if cell["gate"]["state"] == state]
        figures = "; ".join(
            f"seed {cell['seed']}: {cell['gate']['objective']:.4f} "
            f"against {objective_of(first_fit(cell)):.4f}"
            for cell in seeds
        )
        line = f"Gate: {state} ({figures}). {GATES[state]}"
        if state != "deeper":
            line += " No better optimum was found near the truth: by this objective, the data cannot decide."
        yield line


def _by_bootstrap(rule: Decision, decision: Json, cells: list[Json]) -> list[str]:
    """Each fit against its closest control, which shows why a mean that looks well ahead may not count."""
    lines, text = [], metrics()[rule.metric].text
    for name, gains in decision["gains"].items():
        control = min(gains, key=lambda key: min(gains[key]["least"], gains[key]["interval"][0]))
        gain = gains[control]
        lines.append(
            f"“{name}” {'beats' if decision['beats'][name] else 'does not beat'} its controls. "
            f"Its gain over the closest, “{control}”, is {text(gain['mean'], '+')} "
            f"(95%: {span(rule.metric, gain['interval'], '+')}), "
            f"and {text(gain['least'], '+')} from that control's best seed to its own worst."
        )
    if decision["blind_outcome"] == "partial":
        lines[0] += " That is partial: too small a share of the paired fit's gain."
    return lines


EVIDENCE = {"nulls": _against_nulls, "bootstrap": _by_bootstrap}


def span(metric: str, ends: list[float], sign: str = "") -> str:
    return " to ".join(metrics()[metric].text(end, sign) for end in ends)


def _estimates(experiment: Experiment, view_pair: Json) -> list[str]:
    """Each mean, with its interval or, failing that, with each seed."""
    score, name = leading(experiment, view_pair)
    metric, weighed = metrics()[name], experiment.scores[score].weigh_groups
    how = "each group weighted equally, with 95% intervals" if weighed else "over seeds"
    lines = [f"Mean {metric.title} on {score}, {how}:"]
    for kind, prefix, sign in (("fits", "", ""), ("effects", "effect of ", "+")):
        for label, scores in view_pair[kind].items():
            if found := estimate_of(scores, score, name):
                seeds = ", ".join(metric.text(value, sign) for value in found["seeds"])
                spread = span(name, found["interval"], sign) if weighed else f"seeds: {seeds}"
                shown = f" ({spread})" if weighed or found["seeds"][1:] else ""
                lines.append(f"  {prefix}{label}: {metric.text(found['mean'], sign)}{shown}")
    return lines
