"""What a `map` record says, and what it does not."""

from statistics import fmean

from capsule.analyses.align import known_pairs, wording
from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.decision import common
from capsule.analyses.align.experiment import PROBE, Decision, Experiment
from capsule.analyses.align.grading.wording import UNGRADED, is_undecided
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.report.plots import caption_of
from capsule.errors import listed
from capsule.record.reading import Record
from capsule.report.cells import board, figures
from capsule.report.content import NOT_PROVED_BLIND, Board, Finding, Highlight
from capsule.study.manifest import Json, by_view_pair, view_pair_of
from capsule.terminal import counted

MOST_ON_THE_BOARD = 4
# A split's leading metric, in plain words.
CAPTIONS = {
    "foscttm": "FOSCTTM: 0 is perfect, and 0.5 is chance",
    "class_hit@1": "Rows of x whose nearest partner is of their class",
}
PARTS = ("blind", "paired", "control", "probe")  # The order of interest.
ONLY_GROUPS, AT_LEAST_GROUPS = "both work, for groups alone", "both work, for groups at least"
HEADLINES = {
    "both work": "The two spaces were aligned {how}.",
    ONLY_GROUPS: "Only the groups were matched, and not the items within them.",
    AT_LEAST_GROUPS: "Groups were matched. Too few pairs are scored to tell whether items were too.",
    "only paired works": "A map fitted on the true pairs works. The blind fit did not recover it.",
    "neither works": "No map beat the controls, not even one fitted on the true pairs.",
    "investigate": "The controls disagree, so the result needs a closer look.",
    "mixed": "The outcome depends on the pair of views.",
}
CAN = {
    "both work": "A correspondence can be recovered {how}: for these views, on these items.",
    ONLY_GROUPS: "A row's group can be found on the other side, for these views and items.",
    AT_LEAST_GROUPS: "A row's group can be found on the other side, for these views and items.",
    "only paired works": "The features support a useful map. This blind procedure did not find it here.",
    "neither works": "On these items and by this measure, no map that was tried is told apart from chance.",
    "investigate": "Only that the fits and their controls do not tell one story.",
}
CANNOT = {
    "both work": "Why the spaces agree. Shared concepts, training data or biases could each explain it.",
    ONLY_GROUPS: "That the spaces can be aligned item by item. The map confuses a group's rows.",
    AT_LEAST_GROUPS: "Whether the spaces can be aligned item by item. Score more pairs to find out.",
    "only paired works": "That no blind method could succeed, or this one with more rows.",
    "neither works": "That the blind solver is at fault. The features, the task or the pairing may not suit.",
    "investigate": "That the blind fit works, or that it fails.",
}
NOT_PROVED_UNPICKED = (
    "That the seed, settings, row order and features were not picked for their result. Replay repeats "
    "the population search, which proves it blind, and “capsule rerun” tries other seeds."
)
NOT_UNIVERSAL = (
    "That other models or other data would agree. A new seed tries the solver again, and not the encoders."
)


def finding(record: Record) -> Finding:
    experiment, summary = Experiment.model_validate(record.manifest["map"]), record.results["summary"]
    if summary["verdict"] == "unscored":
        result = _unscored(experiment)
    elif rule := experiment.decision:
        result = _decided(record, experiment, rule)
    else:
        size = f"{counted(len(experiment.fits), 'fit')} in {counted(summary['cells'], 'cell')}"
        result = Finding(
            "These figures describe the fits. They give no verdict.",
            [f"The study ran {size}, and scored them on held-out rows. It fixes no rule to decide by."],
            ["How these fits compare on these items, and how much they vary from seed to seed."],
            ["That any difference is significant, or would hold on new items.", NOT_UNIVERSAL],
        )
    if record.manifest["paired"]:
        result.paragraphs[:] = _graded(record, experiment, result.paragraphs)
    else:
        result.paragraphs.extend(known_pairs.ignored(experiment, record.results["cells"]))
    if experiment.split and experiment.split.holdout == 0:
        result.cannot.insert(
            0, "How the map does on new items. None was held out: it is scored on the rows that it saw."
        )
    if experiment.graded_fit:
        repeated = experiment.fits[experiment.graded_fit].aligner == "population"
        result.cannot.append(NOT_PROVED_UNPICKED if repeated else NOT_PROVED_BLIND)
    if experiment.effects or any(fit.apart for fit in experiment.fits.values()):
        result.cannot.append("That rows of different sources are unrelated. Only known ids were compared.")
    made = {name: experiment.fits[name] for cell in record.results["cells"] for name in cell["fits"]}
    maps = {name: aligners()[fit.aligner] for name, fit in made.items() if fit.aligner != PROBE}
    if unchecked := [name for name, aligner in maps.items() if not aligner.replayed]:
        result.cannot.append(f"How these were fitted: {listed(unchecked)}. Replay checks only their scores.")
    if summary["grade"]:
        result = result._replace(headline=f"Grade {summary['grade']}. {result.headline}")
    return result._replace(board=_board(record, experiment) if experiment.scores else None)


def _unscored(experiment: Experiment) -> Finding:
    result = Finding(
        "A map was fitted, but no true pairs are known to score it by.",
        ["There is no verdict. The record holds the map, and the command “capsule apply” uses it."],
        ["The map is the best, by the blind objective, of those that the search reached."],
        ["That the map is right. Wrong maps reach nearly the same objective."],
    )
    if experiment.scores:
        result.paragraphs.append(
            "The rows' classes are known, and the fit did not see them. They give one metric."
        )
        result.can.append(
            "How often a row's nearest partner is of its own class, among the rows that were fitted."
        )
        result.cannot.append(
            "That this is more than chance, or holds for new rows. There is no control or held-out set."
        )
    return result


def _graded(record: Record, experiment: Experiment, paragraphs: list[str]) -> list[str]:
    """The grade goes before the verdict's paragraphs, and whatever qualifies both goes after them."""
    pairs, groups = record.results["summary"]["view_pairs"], by_view_pair(record.results["cells"])
    before, after = [], []
    for pair in pairs:
        label, cells = f"{view_pair_of(pair)}: " if pairs[1:] else "", groups[view_pair_of(pair)]
        before += [label + sentence for sentence in wording.grade_of(experiment, pair, cells)]
        after += [label + sentence for sentence in wording.cautions(experiment, cells)]
    return [*paragraphs, *before, *after] if pairs[1:] else [*before, *paragraphs, *after]


def _outcome(rule: Decision, pair: Json) -> str:
    verdict, graded = pair["decision"]["verdict"], pair["grades"].get(rule.unpaired)
    if verdict == "both work" and graded and graded["grade"] == "groups":
        return AT_LEAST_GROUPS if is_undecided(graded) else ONLY_GROUPS
    return verdict


def _decided(record: Record, experiment: Experiment, rule: Decision) -> Finding:
    """A study of one view pair gets its figures. Several are told by verdict."""
    cells, summary = record.results["cells"], record.results["summary"]
    pairs, how = summary["view_pairs"], wording.how_aligned(rule, cells)
    outcomes = {view_pair_of(pair): _outcome(rule, pair) for pair in pairs}
    verdicts = {key: own for key in CAN if (own := [label for label in outcomes if outcomes[label] == key])}

    def told(texts: dict[str, str]) -> list[str]:
        sentences = [texts[verdict].format(how=how) for verdict in verdicts]
        if len(verdicts) == 1:
            return sentences
        return [
            f"For {listed(labels)}: {sentence[0].lower()}{sentence[1:]}"
            for labels, sentence in zip(verdicts.values(), sentences, strict=True)
        ]

    if len(pairs) == 1:
        paragraphs = [wording.decided(rule, pairs[0], cells)]
        if summary["verdict"] == "both work" and rule.rule == "bootstrap":
            paragraphs[0] += " Shared concepts and the models' biases may still explain it."
    else:
        paragraphs = (
            told(HEADLINES) if len(verdicts) > 1 else [f"That is so for all {len(pairs):,} view pairs."]
        )
        short = {"verdict": "only paired works", "blind_outcome": "partial"}.items()
        if partial := [view_pair_of(pair) for pair in pairs if short <= pair["decision"].items()]:
            paragraphs.append(f"For {listed(partial)}, the blind fit gains on the controls only in part.")
        if "both work" in verdicts and not summary["grade"]:
            paragraphs.append(UNGRADED)
        if wording.too_few_scored(cells):
            paragraphs.append("But on so few scored pairs no map could beat the nulls: score on more.")
    cannot = [*told(CANNOT), NOT_UNIVERSAL]
    if metrics()[rule.metric].target == "class":
        cannot.append("That things of one class are told apart. The decision asks only for the class.")
    sources = next(cell["fits"][rule.unpaired] for cell in cells if rule.unpaired in cell["fits"])["sources"]
    if sources and sources["shared"]:
        cannot.append(
            f"What happens when the two sides describe different things. Those of “{rule.unpaired}” have "
            f"{counted(sources['shared'], 'source')} in common, though it was not told which rows."
        )
    return Finding(
        HEADLINES[common([*verdicts], otherwise="mixed")].format(how=how), paragraphs, told(CAN), cannot
    )


def _board(record: Record, experiment: Experiment) -> Board | None:
    pairs = {view_pair_of(pair): pair for pair in record.results["summary"]["view_pairs"]}
    first, rule = next(iter(pairs.values())), experiment.decision
    score, metric = wording.leading(experiment, first)
    kind = "effects" if experiment.effects and not rule else "fits"
    sign, caption = "+" * (kind == "effects"), caption_of(experiment, kind, score, metric)
    if experiment.split:
        caption = CAPTIONS.get(metric, caption)

    def highlight(pair: Json, name: str) -> Highlight:
        found = wording.estimate_of(pair[kind][name], score, metric)
        assert found
        span = wording.span(metric, found["interval"] or [min(found["seeds"]), max(found["seeds"])], sign)
        single = "one seed" if experiment.split else "one fit"
        note = f"95%: {span}" if found["interval"] else f"seeds: {span}" if found["seeds"][1:] else single
        if len(pairs) > 1:
            note = f"{pair['decision']['verdict']}\n{note}" if rule else note
        elif kind == "fits" and (part := experiment.fits[name].part) != name:
            note = f"{part}; {note}"
        elif experiment.split and name == "paired":
            note = f"{note}\nfitted on the true pairs"
        return Highlight(metrics()[metric].text(found["mean"], sign), note)

    names = [name for name, scores in first[kind].items() if wording.estimate_of(scores, score, metric)]
    if rule:
        gains = first["decision"].get("gains", {}).get(rule.unpaired, {})
        names = [rule.unpaired, rule.paired[0], *sorted(gains, key=lambda name: gains[name]["mean"])[:1]]
    elif kind == "fits":
        names.sort(key=lambda name: PARTS.index(experiment.fits[name].part))
    if len(pairs) > 1:
        caption = f"The {kind[:-1]} “{names[0]}”. {caption}"
        return board(record, caption, lambda cells: highlight(pairs[view_pair_of(cells[0])], names[0]))
    shown = {name: highlight(first, name) for name in names[:MOST_ON_THE_BOARD]}
    return figures(
        caption, shown | (_against_nulls(rule, record.results["cells"]) if rule and rule.nulls else {})
    )


def _against_nulls(rule: Decision, cells: list[Json]) -> dict[str, Highlight]:
    shown = {"to beat": Highlight(f"{wording.to_beat(cells):.4f}", "set by the nulls")}
    within = [
        cell["fits"][rule.unpaired]["scores"][rule.score]["x_to_y"].get("foscttm_in_class") for cell in cells
    ]
    blind, paired = (
        f"{fmean(wording.values(rule, fit, cells, 'recall@1')):.1%}" for fit in (rule.unpaired, *rule.paired)
    )
    shown["Recall@1"] = Highlight(blind, f"blind; the paired map has {paired}")
    if None not in within:
        shown["in class"] = Highlight(f"{fmean(within):.4f}", "blind, among partners of the right class")
    return shown
