"""What a `map` record claims, and the figures that are set beside another record's."""

from statistics import fmean

from capsule.analyses.align.experiment import Experiment
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.wording import estimate_of, leading, objective_of
from capsule.study.analysis import Headline
from capsule.study.manifest import Json, by_view_pair, view_pair_of


def claims(manifest: Json, results: Json) -> dict[str, str | None]:
    summary = results["summary"]
    found, graded = {"verdict": summary["verdict"]}, Experiment.model_validate(manifest["map"]).graded_fit
    found["grade"] = summary["grade"]
    for pair in summary["view_pairs"] if len(summary["view_pairs"]) > 1 else ():
        found[f"{view_pair_of(pair)}: verdict"] = (pair["decision"] or {}).get("verdict")
        found[f"{view_pair_of(pair)}: grade"] = pair["grades"].get(graded, {}).get("grade")
    return found


def figures(manifest: Json, results: Json) -> dict[str, Headline]:
    experiment, groups = Experiment.model_validate(manifest["map"]), by_view_pair(results["cells"])
    return {
        f"{view_pair_of(pair)}: {title}" if len(groups) > 1 else title: figure
        for pair in results["summary"]["view_pairs"]
        for title, figure in (_scores(experiment, pair) | _objectives(groups[view_pair_of(pair)])).items()
    }


def _scores(experiment: Experiment, view_pair: Json) -> dict[str, Headline]:
    """The leading score's means over the seeds, from x to y."""
    if not experiment.scores:
        return {}
    found, (score, first) = {}, leading(experiment, view_pair)
    for name in dict.fromkeys([first, "recall@1"]):
        metric = metrics()[name]
        for kind, prefix, sign in (("fits", "", ""), ("effects", "effect of ", "+")):
            for label, scores in view_pair[kind].items():
                if estimate := estimate_of(scores, score, name):
                    mean = estimate["mean"]
                    found[f"{prefix}{label} {metric.title}"] = Headline(mean, metric.text(mean, sign))
    return found


def _objectives(cells: list[Json]) -> dict[str, Headline]:
    seeds: dict[str, list[float]] = {}
    for cell in cells:
        for name, fit in cell["fits"].items():
            if (objective := objective_of(fit)) is not None:
                seeds.setdefault(name, []).append(objective)
    return {f"{name} objective": Headline(fmean(own), f"{fmean(own):.4f}") for name, own in seeds.items()}
