"""The planted bugs, by the study in `test_planted.py` that shows them.

A wrapper takes the real function first, and then that function's own arguments.
"""

from dataclasses import replace

import numpy as np

from capsule import draws
from capsule.analyses.align import decision, estimates, fitting, probes, ranks
from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.cell import CellRun
from capsule.analyses.align.experiment import Experiment
from capsule.analyses.align.grading import kin
from capsule.analyses.align.metrics import CUTOFFS, metrics
from capsule.analyses.align.rows import copies, split
from capsule.analyses.align.wasserstein import refine, runs
from capsule.analyses.match.maths import conditions, descent, diagnostics, exhaustive, fields, gate, search
from capsule.analyses.match.maths.enumeration import Enumeration
from capsule.analyses.overlap.maths import duplicates, join
from capsule.solvers import kmeans, linear, tabu
from tests.claims.planting import constant, during, registered, returning, wrapped


def without_the_first_block(block, blocks, index):
    found = block(blocks, index)
    return found if index else found._replace(costs=np.full_like(found.costs, np.inf))


def last_optimum(solution):
    return solution._replace(answer=np.array(max(solution.best[: solution.optima].tolist())))


def true_order(shuffle, seed, purpose, index, count):
    return np.arange(count) if purpose in ("match/x", "match/y") else shuffle(seed, purpose, index, count)


ENUMERATED = {
    "a mean over the diagonal too": wrapped(
        fields.mean_product, lambda mean, a, b: mean(a, b) * (len(a) - 1) / len(a)
    ),
    "features rounded to float32": wrapped(fields.cosine, lambda cosine, rows: cosine(np.float32(rows))),
    "a rank that is off by one": returning(
        exhaustive.rank_truth, lambda found: found._replace(truth_rank=found.truth_rank + 1)
    ),
    "an enumeration that skips blocks": during(
        exhaustive.rank_truth, wrapped(Enumeration.block, without_the_first_block)
    ),
    "the last optimum for the first": returning(exhaustive.solve, last_optimum),
    "a solver that sees the true order": wrapped(draws.shuffle, true_order),
    "no tolerance for ties": constant(fields, "TIE_TOLERANCE", -0.0),
}


def trailing_basis(leading_basis, field, rank, order):
    vectors = np.linalg.eigh(fields.gram(field.distances)).eigenvectors
    return vectors[:, : leading_basis(field, rank, order).shape[1]].copy()


def hubs_over_n_less_1(without_hubs, distances):
    n = len(distances)
    return distances - (distances - without_hubs(distances)) * (n - 2) / (n - 1)


SEARCHED = {
    "a search that never descends": during(
        search.spectral, wrapped(descent.descend, lambda _, a, b, start, **options: start)
    ),
    "a gate that tries no swap": wrapped(descent.best_swap, lambda _, a, b, truth: truth[::-1]),
    "a search that counts as proof": returning(
        gate.judge, lambda found: (found[0]._replace(proved=True), found[1])
    ),
    "the trailing eigenvectors": wrapped(conditions.leading_basis, trailing_basis),
    "the same noise on both sides": wrapped(
        draws.normal, lambda normal, seed, purpose, *rest: normal(seed, purpose.replace("/y", "/x"), *rest)
    ),
    "hub terms over n - 1": wrapped(fields.without_hubs, hubs_over_n_less_1),
    "an item that is its own neighbour": wrapped(
        diagnostics.among_nearest, lambda among, others, *rest: among(np.append(others, 0), *rest)
    ),
}


def centred_by_every_row(features, sides):
    return wrapped(
        fitting._mean, lambda mean, rows, side: mean(features[side] if side in sides else rows, side)
    )


def every_x_in_the_mean(problem, features, *rest):
    with centred_by_every_row(features, "x")():
        return problem(features, *rest)


def overlapping_halves(found):
    half = len(found.fit) // 2
    return found._replace(y=np.sort(found.fit[half - 1 : 2 * half - 1, 1]))


def a_scored_pair_fitted(found):
    fit = np.vstack([found.scored[:1], found.fit[1:]])
    return found._replace(fit=fit, x=np.sort(fit[: len(fit) // 2, 0]))


def miscounted(names, change):
    """These metrics are taken of `change(ranks)`."""
    return registered(metrics, names, lambda metric: {"of": lambda counted: metric.of(change(counted))})


def without_known_pairs(real, problem, *rest):
    return real(replace(problem, known_x=problem.known_x[:0], known_y=problem.known_y[:0]), *rest)


def worst_of(kind):
    """Runs have names, and trials have numbers."""

    def worst(best, chains, count):
        ranked = best(chains, len(chains))
        return (ranked[::-1] if isinstance(ranked[0], kind) else ranked)[:count]

    return wrapped(runs.best, worst)


def worst_null(to_beat, nulls, *rest, **options):
    return max(*nulls, to_beat([np.inf], *rest, **options))


def upside_down(found):
    return found._replace(state={"deeper": "shallower", "shallower": "deeper", "tied": "tied"}[found.state])


def drawn_with(**changes):
    """The aligner `random` gets another problem than the fit's."""
    return registered(
        aligners,
        ["random"],
        lambda real: {"align": lambda problem, settings: real.align(replace(problem, **changes), settings)},
    )


MAP = {
    "a mean of one row too few": wrapped(
        linear.mean_direction, lambda mean, rows: mean(rows) * len(rows) / (len(rows) - 1)
    ),
    "scored rows in the solver's mean": wrapped(fitting.blind_problem, every_x_in_the_mean),
    "scored rows in a control's mean": wrapped(fitting.paired_problem, every_x_in_the_mean),
    "halves that overlap": returning(split.paired, overlapping_halves),
    "held-out pairs that are fitted too": returning(split.paired, a_scored_pair_fitted),
    "a solver that sees stored order": wrapped(fitting.blind_order, lambda _, side, rows, seed: rows),
    "a midrank that is off by one": miscounted(["foscttm"], lambda r: r._replace(level=r.level + 1)),
    "near-copies that are not seen": returning(copies.PairCopies.counts, np.zeros_like),
    "kin that are swapped too seldom": returning(kin.swapped, lambda share: share / 2),
    "a grade that is too sure": returning(kin.standard_error, lambda error: error / 2),
    "k-means that stops at once": constant(kmeans, "SETTLED", np.inf),
    "clusters that are never matched": returning(tabu.search, np.sort),
    "an assignment of the wrong sign": wrapped(
        refine.assign, lambda assign, x, y, matrix, *warm: assign(x, y, -matrix, *warm)
    ),
    "known pairs that are ignored": wrapped(refine.refine, without_known_pairs),
    "the worse of two fits": worst_of(str),
    "the worst trials kept": worst_of(int),
    "ridge with another alpha": wrapped(
        linear.ridge, lambda ridge, gram, products: ridge(gram + 0.5 * np.eye(len(gram)), products)
    ),
    "a null that keeps its partners": returning(fitting.wrong_partners, np.sort),
    "the worst null as the bar": wrapped(decision.to_beat, worst_null),
    "a gate upside down": returning(runs.gate, upside_down),
    "a control scored with another draw": returning(Experiment.draw_of, lambda draw: draw + 2),
    "later nulls that repeat the first two": wrapped(
        fitting.Fitter.align,
        lambda align, fitter, fit, problem, draw=0: align(fitter, fit, problem, draw % 2),
    ),
}

MAP_OF_ALL_ROWS = {
    "controls scored on their own pairs": wrapped(
        fitting.Fitter.prepared, lambda prepared, fitter, fit, withheld=None: prepared(fitter, fit)
    ),
}


def with_witness(name, change):
    """The cell is scored as it should be, and then stores something else."""
    return returning(
        CellRun.score,
        lambda cell: cell._replace(witnesses=cell.witnesses | {name: change(cell.witnesses)}),
    )


MAP_WITH_A_BASELINE = {
    "a baseline that stores another map than it scored": with_witness(
        "identity.map", lambda witnesses: witnesses["map"]
    ),
    "a baseline that stores the other side's mean": with_witness(
        "identity.x-mean", lambda witnesses: witnesses["identity.y-mean"]
    ),
    "a metric registered with another's function": registered(
        metrics, ["recall@5"], lambda _: {"of": metrics()["recall@10"].of}
    ),
    "a within-class metric over the whole gallery": registered(
        metrics, ["foscttm_in_class"], lambda _: {"target": "partner"}
    ),
    "ties that go to the partner": miscounted(
        [f"recall@{k}" for k in CUTOFFS], lambda r: r._replace(level=r.ahead + 1)
    ),
    "class ties that all count as hits": miscounted(
        [f"class_hit@{k}" for k in CUTOFFS], lambda r: r._replace(hits=r.level - r.ahead)
    ),
    "an oracle that knows the partner": returning(
        ranks.by_class_alone, lambda r: r._replace(level=np.ones_like(r.level))
    ),
}


def upper_end_one_draw_lower(estimate, experiment, score, grid):
    found, design, groups = estimate(experiment, score, grid), experiment.design, grid.shape[1]
    words = draws.words(design.seed, "design/bootstrap", 0, design.bootstrap * groups)
    drawn = np.sort(grid.mean(axis=0)[words.reshape(-1, groups) % np.uint64(groups)].mean(axis=1))
    tail = design.bootstrap // 40
    assert abs(drawn[-1 - tail] - found["interval"][1]) < 1e-12, "these are not the estimate's own draws"
    return found | {"interval": [found["interval"][0], float(drawn[-2 - tail])]}


def unweighed(grids_of, experiment, *rest):
    scores = {name: s.model_copy(update={"weigh_groups": False}) for name, s in experiment.scores.items()}
    return grids_of(experiment.model_copy(update={"scores": scores}), *rest)


def every_row_in_the_means(fix, run):
    """Of the fits that are not blind."""
    blind = any(fit.part == "blind" for fit in run.fits.values())
    with centred_by_every_row(run.features, "" if blind else "xy")():
        return fix(run)


DESIGNED = {
    "a shuffle that leaves its groups": wrapped(
        fitting.wrong_partners, lambda partners, groups, order: partners(0 * groups, order)
    ),
    "a bootstrap that is off by one": wrapped(estimates.estimate, upper_end_one_draw_lower),
    "groups weighed by their size": wrapped(estimates.grids_of, unweighed),
    "an effect of the wrong sign": wrapped(estimates.effect, lambda effect, of, less: effect(less, of)),
    "test rows in a fit's mean": wrapped(CellRun.fix, every_row_in_the_means),
    "a probe that is not centred": wrapped(
        probes.probe, lambda probe, rows, classes, offset: probe(rows, classes, 0 * offset)
    ),
    "draws that ignore the seed": wrapped(draws.words, lambda words, seed, *rest: words(0, *rest)),
    "a control drawn from a split's stream": drawn_with(stream="map"),
    "a control with a draw of its own choice": drawn_with(draw=1),
    "a decision that takes more FOSCTTM for better": registered(
        metrics, ["foscttm"], lambda _: {"less_is_better": False}
    ),
}


def without_the_first_row(both):
    return tuple(side._make(column[side.nearest > 0] for column in side) for side in both)


OVERLAP = {
    "a direct join": wrapped(join.targets_of, lambda targets, source, mapping: targets(source, None)),
    "only a source's first link": returning(join.targets_of, lambda targets: targets[:1]),
    "sources counted as rows": returning(join.tally, lambda counts: counts | {"rows": counts["sources"]}),
    "a search that skips a row": returning(duplicates.near_duplicates, without_the_first_row),
    "copies found by name": wrapped(
        duplicates.copies,
        lambda copies, ours, theirs: {
            path: first for path, first in copies(ours, theirs).items() if theirs.get(path) == ours[path]
        },
    ),
}

BUGS = {
    "enumerated": ENUMERATED,
    "searched": SEARCHED,
    "map": MAP,
    "map of all rows": MAP_OF_ALL_ROWS,
    "map with a baseline": MAP_WITH_A_BASELINE,
    "designed": DESIGNED,
    "overlap": OVERLAP,
}
