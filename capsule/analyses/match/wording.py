"""A match study's results, for people."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean

from capsule.study.analysis import ResultsTable
from capsule.study.manifest import Json

LONGEST_ANSWER_SHOWN = 50
UNPROVED = "deeper*"
CAUTIONS = {
    "same_features": "the two sides are the same array, as when one file is given twice, so this "
    "shows nothing.",
    "by_hubness": "hubness alone does it: the sides agree in how near each row is to everything, "
    "and in nothing else.",
}


def rungs(cells: list[Json]) -> dict[str, list[Json]]:
    """The cells that differ only in their seed, under a label that leaves out what all have in common."""
    axes = [axis for axis in ("x", "y", "condition") if len({cell[axis] for cell in cells}) > 1]
    axes = axes or [axis for axis in ("x", "y", "condition") if cells[0][axis]]
    groups = defaultdict(list)
    for cell in cells:
        groups[" + ".join(cell[axis] for axis in axes)].append(cell)
    return groups


def gates_of(cells: list[Json]) -> str:
    """Such as "tied", or "deeper* 2, shallower 1"."""
    counts = Counter(UNPROVED if cell["proved"] is False else cell["gate"] or "-" for cell in cells)
    return ", ".join(gate if len(counts) == 1 else f"{gate} {count}" for gate, count in counts.items())


def cheapest_shares(cells: list[Json]) -> list[float]:
    """Not of a tie that the search missed: that state is the truth's neighbour, and so says nothing."""
    told = [cell for cell in cells if cell["gate"] and not (cell["gate"] == "tied" and cell["search_missed"])]
    return [cell["cheapest_correct"] / cell["n"] for cell in told]


def missed_of(cells: list[Json]) -> str:
    return f"{sum(cell['search_missed'] for cell in cells)}/{len(cells)}" if cells[0]["gate"] else "-"


def _number(value: float | None, form: str = "#.4g") -> str:
    return "-" if value is None else format(value, form)


def _mean(values: Iterable[float | None], form: str) -> str:
    known = [value for value in values if value is not None]
    return _number(fmean(known) if known else None, form)


def table(cells: list[Json]) -> ResultsTable:
    if all(cell["exhaustive"] and cell["condition"] is None for cell in cells):
        header = ["views", "correct", "truth rank", "best cost", "truth cost", "gap", "correlation", "gate"]
        return ResultsTable(header, [_enumerated_row(cell) for cell in cells])
    groups = rungs(cells)
    header = ["views" if len(groups) == len(cells) else "mean over seeds", "n", "correlation", "eff. ranks"]
    header += ["shared", "recovery", "cheapest", "missed"]
    header += ["best cost", "truth cost", "gate"]
    return ResultsTable(header, [[label, *_rung_row(group)] for label, group in groups.items()])


def _enumerated_row(cell: Json) -> list[str]:
    low, high = cell["truth_rank"], cell["truth_rank_high"]
    return [
        cell["name"].replace("__", " + "),
        "-" if low is None else f"{cell['correct']}/{cell['n']}",
        "-" if low is None else f"{low:,}" + (f"-{high:,}" if high > low else ""),
        *(_number(cell[key]) for key in ("best_cost", "truth_cost")),
        _number(cell["gap"], ".1e"),
        _number(cell["truth_pearson"], ".3f"),
        cell["gate"] or "-",
    ]


def _rung_row(cells: list[Json]) -> list[str]:
    n, scored = cells[0]["n"], [cell for cell in cells if cell["gate"]]
    return [
        f"{n:,}",
        _mean((cell["truth_pearson"] for cell in cells), ".3f"),
        "/".join(_mean((cell["diagnostics"][f"effective_rank_{s}"] for cell in cells), ".0f") for s in "xy"),
        _mean((cell["diagnostics"]["shared_directions"] for cell in cells), ".1f"),
        _mean((cell["correct"] / n for cell in scored), ".1%"),
        _mean(cheapest_shares(cells), ".1%"),
        missed_of(cells),
        *(_mean((cell[key] for cell in cells), "#.4g") for key in ("best_cost", "truth_cost")),
        gates_of(cells),
    ]


def verdict(manifest: Json, results: Json) -> str:
    summary, cells = results["summary"], results["cells"]
    if summary["verdict"] == "unscored":
        answers = "\n".join(f"{cell['name']}: {_answer(cell)}" for cell in cells)
        return f"No truth is known, so nothing is scored. The row of y for each row of x:\n{answers}"
    totals = {cell["assignments"] for cell in cells if cell["exhaustive"]}
    of_all = f" of all {totals.pop():,}" if len(totals) == 1 else ""
    findings = {
        "deeper": f"the true assignment is the only cheapest{of_all}",
        UNPROVED: f"no assignment as cheap as the truth was found ({UNPROVED}), which is not a proof",
        "tied": "the truth ties with another assignment, so the distances cannot choose between them",
        "shallower": "a wrong assignment fits the distances better than the truth",
        "missed": "the blind search missed a cheaper assignment that is known",
    }
    if any(cell["gate"] == "tied" and not cell["exhaustive"] for cell in cells):
        findings["tied"] += "; after a search, a cheaper one may still exist"
    counts = Counter(gates_of([cell]) for cell in cells)
    counts["missed"] = sum(cell["search_missed"] for cell in cells)
    sentences = [f"{summary['verdict'].capitalize()}.", *_grades(cells)]
    for key, finding in findings.items():
        if counts[key]:
            several = f"In {counts[key]} of {len(cells)} cells, {finding}."
            sentences.append(several if len(cells) > 1 else f"{finding.capitalize()}.")
    sentences += cautions(cells)
    sizes = {cell["n"] for cell in cells}
    observations = f"These are {sizes.pop():,} observations; a" if len(sizes) == 1 else "A"
    text = " ".join([*sentences, f"{observations} random assignment gets one right."])
    return f"{text}\n\n{_diagnostics(cells[0])}" if len(cells) == 1 else text


def _grades(cells: list[Json]) -> list[str]:
    if len(cells) == 1:
        return [f"The blind answer has {cells[0]['correct']:,} of {cells[0]['n']:,} right."]
    counts = Counter(cell["grade"] for cell in cells).most_common()
    return [f"Cells by grade: {'; '.join(f'{grade}, {count}' for grade, count in counts)}."] * (
        len(counts) > 1
    )


def cautions(cells: list[Json]) -> list[str]:
    """What makes a recovery say less than it seems to."""
    found = []
    for key, caution in CAUTIONS.items():
        if count := sum(bool(cell[key]) for cell in cells):
            found.append(
                f"In {count} of {len(cells)} cells, {caution}"
                if cells[1:]
                else caution[0].upper() + caution[1:]
            )
    return found


def _diagnostics(cell: Json) -> str:
    values = {"truth_pearson": cell["truth_pearson"], **cell["diagnostics"]}
    known = (f"{key}={value:.3g}" for key, value in values.items() if value is not None)
    return f"Diagnostics describe, and none decides: {', '.join(known)}."


def _answer(cell: Json) -> str:
    shown = cell["assignment"] if cell["n"] <= LONGEST_ANSWER_SHOWN else "see `assignment` in results.json"
    return f"{shown} (optima: {cell['optima']:,})" if cell["exhaustive"] else f"{shown} (the cheapest found)"
