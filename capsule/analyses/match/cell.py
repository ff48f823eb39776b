"""One cell: build the fields, solve blind, then score."""

import math
from dataclasses import dataclass

import numpy as np

from capsule.analyses.match import grades
from capsule.analyses.match.checks import rows_of
from capsule.analyses.match.manifest import MOST_ITEMS_ENUMERATED, MatchManifest, MatchSettings
from capsule.analyses.match.maths import conditions, diagnostics, exhaustive, fields
from capsule.analyses.match.maths.enumeration import every_cost
from capsule.analyses.match.maths.fields import Assignment, Field, Matrix
from capsule.device import Device
from capsule.draws import normal, shuffle
from capsule.study.analysis import CellResult
from capsule.study.items import Array, Items
from capsule.study.manifest import Cell, Json, Side
from capsule.terminal import say

MOST_ITEMS_WITH_EVERY_COST = 7
MOST_ITEMS_WITH_A_PROVED_GATE = 12  # Replay tries every assignment of so few, whatever the manifest says.
SLOW_TO_SEARCH = 2000
FAINT_SWAP = 1e-4  # Of what a typical swap does to the cost.
# Null unless the cell is enumerated, or has a truth, or both.
OPTIONAL_KEYS = (
    *("assignments", "best_costs", "optima", "gap", "truth_cost", "truth_pearson"),
    *exhaustive.TruthRanking._fields,
    *("correct", "rival_cost", "gate", "proved", "search_missed", "cheapest_correct", "grade", "by_hubness"),
)


@dataclass(frozen=True)
class FieldPair:
    """The final fields in stored order, and the shuffles that hide that order from a solver."""

    a: Matrix
    b: Matrix
    tolerance: float
    x_order: Assignment
    y_order: Assignment

    def shuffled(self) -> tuple[Matrix, Matrix]:
        return fields.reordered(self.a, self.x_order), fields.reordered(self.b, self.y_order)

    def unshuffled(self, assignment: Assignment) -> Assignment:
        return self.y_order[assignment][..., np.argsort(self.x_order)]


def run_cell(
    manifest: MatchManifest, items: Items, cell: Cell, x: Array, y: Array, device: Device
) -> CellResult:
    settings = manifest.match
    rows = rows_of(manifest, items, settings.condition(cell.variant).items, cell.seed)
    x_rows, y_rows, n = rows["x"], np.sort(rows["y"]), len(rows["x"])
    partners = np.searchsorted(y_rows, rows["y"])
    truth = partners if manifest.paired else None

    enumerated = n <= settings.exhaustive_up_to
    if n >= (MOST_ITEMS_ENUMERATED if enumerated else SLOW_TO_SEARCH):
        say(f"{cell.name}: matching {n:,} items can take minutes.")

    x_field, x_witnesses = _field(manifest, cell, "x", x, x_rows)
    y_field, y_witnesses = _field(manifest, cell, "y", y, y_rows)
    described = diagnostics.describe(
        x_field,
        y_field._replace(distances=fields.reordered(y_field.distances, partners)),
        paired=manifest.paired,
        euclidean=settings.distance == "euclidean",
        seed=cell.seed,
    )
    if settings.zscore:
        x_field, y_field = fields.zscored(x_field), fields.zscored(y_field)
    a, b = x_field.distances, y_field.distances
    tolerance = fields.tolerance(a, b, unit_scale=settings.distance == "cosine" or settings.zscore)
    pair = FieldPair(a, b, tolerance, _shuffle(cell, "x", n), _shuffle(cell, "y", n))
    if not (x_field.constant or y_field.constant) and (
        tolerance > FAINT_SWAP * x_field.spread * y_field.spread / n
    ):
        say(
            f"{cell.name}: the distances vary so little for their size that different costs may count as "
            "tied. Use --zscore (zscore = true under [match])."
        )

    answer, solved = _enumerate(pair, truth) if enumerated else _search(pair, truth, settings, cell.seed)
    partner_of = dict(zip(x_rows.tolist(), y_rows[answer].tolist(), strict=True))
    values: Json = {
        "condition": cell.variant,
        "n": n,
        "exhaustive": enumerated,
        "assignment": [partner_of.get(row) for row in range(len(x))],
        "best_cost": solved.values["best_cost"],
        "pearson": fields.pearson(x_field, y_field, answer),
        **dict.fromkeys(OPTIONAL_KEYS),
        **solved.values,
        "same_features": bool(np.array_equal(x, y)),
        "diagnostics": described._asdict(),
    }
    if truth is not None:
        values["truth_cost"] = fields.cost(a, b, truth)
        values["truth_pearson"] = fields.pearson(x_field, y_field, truth)
        values["correct"] = int(np.count_nonzero(answer == truth))
        values |= {"grade": grades.grade(values), "by_hubness": grades.by_hubness(values)}
    return CellResult(values, x_witnesses | y_witnesses | solved.witnesses)


def _shuffle(cell: Cell, side: Side, n: int) -> Assignment:
    return shuffle(cell.seed, f"match/{side}", 0, n)


def _field(
    manifest: MatchManifest, cell: Cell, side: Side, array: Array, rows: Assignment
) -> tuple[Field, dict[str, Array]]:
    """The field under the cell's condition, and its witnesses."""
    settings, witnesses = manifest.match, {}
    condition = settings.condition(cell.variant)
    if getattr(manifest, side)[getattr(cell, side)].distances:
        field = fields.supplied(array[np.ix_(rows, rows)])
    else:
        features = array[rows]
        if side == "y" and condition.omit:
            features = features[:, settings.kept_columns(condition, features.shape[1])]
        field = (fields.cosine if settings.distance == "cosine" else fields.euclidean)(features)
    if condition.rank:
        order = _shuffle(cell, side, len(rows))
        basis = witnesses[f"basis-{side}"] = conditions.leading_basis(field, condition.rank, order)
        field = conditions.truncated(field, basis)
    if condition.noise:
        normals = normal(cell.seed, f"match/noise/{side}", 0, math.comb(len(rows), 2))
        field = conditions.noisy(field, condition.noise, normals)
    return conditions.hubless(field) if condition.remove_hubs else field, witnesses


def _enumerate(pair: FieldPair, truth: Assignment | None) -> tuple[Assignment, CellResult]:
    a, b, n = pair.a, pair.b, len(pair.a)
    solution = exhaustive.solve(*pair.shuffled(), pair.tolerance)
    answer, best = pair.unshuffled(solution.answer), pair.unshuffled(solution.best)
    values: Json = {
        "assignments": math.factorial(n),
        "best_cost": solution.best_cost,
        "best_costs": solution.best_costs,
        "optima": solution.optima,
        "gap": solution.gap,
    }
    if truth is not None:
        ranking = exhaustive.rank_truth(a, b, truth, solution.best_cost, pair.tolerance)
        values |= ranking._asdict() | {
            "rival_cost": solution.best_costs[1 if (best[0] == truth).all() else 0],
            "gate": exhaustive.gate(ranking),
            "proved": True,
            "search_missed": False,
            "cheapest_correct": int(np.count_nonzero(answer == truth)),
        }
    if n <= MOST_ITEMS_WITH_EVERY_COST:
        return answer, CellResult(values, {"costs": every_cost(a, b)})
    return answer, CellResult(values, {"best": best.astype(np.int32)})


def _search(
    pair: FieldPair, truth: Assignment | None, settings: MatchSettings, seed: int
) -> tuple[Assignment, CellResult]:
    from capsule.analyses.match.maths import gate, search  # They load numba.

    solve = search.strong if settings.search == "strong" else search.spectral
    found = [
        pair.unshuffled(state)
        for state in solve(*pair.shuffled(), pair.tolerance, seed=seed, effort=settings.effort)
    ]
    values: Json = {"best_cost": fields.cost(pair.a, pair.b, found[0])}
    if truth is None:
        return found[0], CellResult(values, {})
    proved = len(truth) <= MOST_ITEMS_WITH_A_PROVED_GATE
    if proved:
        found += [*exhaustive.solve(pair.a, pair.b, pair.tolerance).best[:2]]
    judged, rival = gate.judge(pair.a, pair.b, truth, found, pair.tolerance)
    return found[0], CellResult(
        values | judged._replace(proved=proved or judged.proved)._asdict(), {"rival": rival.astype(np.int32)}
    )
