"""What a `match` record says, and what it does not."""

from collections import Counter
from statistics import fmean

from capsule.analyses.match import wording
from capsule.analyses.match.wording import UNPROVED, gates_of
from capsule.record.reading import Record
from capsule.report.cells import board, figures
from capsule.report.content import Board, Finding, Highlight
from capsule.study.manifest import Json, by_view_pair
from capsule.terminal import counted

HEADLINES = {
    "recovered": "The distances alone recovered the true pairing.",
    "mixed": "The distances recovered the true pairing in some cells, and not in others.",
    "not recovered": "The true pairing was not recovered from the distances alone.",
}
GATES = {
    "deeper": "the truth is the only cheapest assignment. Every other was tried.",
    UNPROVED: "nothing as cheap as the truth was found, not even by searching from the truth itself.",
    "tied": "the distances cannot decide, since another assignment costs as much as the truth.",
    "shallower": "even a perfect search would not return the truth: this rule prefers another assignment.",
}
NO_MAP = (
    "Whether a fitted map, such as Rosetta's, would align these spaces. Matching distances fits no map, and "
    "says nothing of items that took no part."
)


def finding(record: Record) -> Finding:
    cells, outcome = record.results["cells"], record.results["summary"]["verdict"]
    if outcome == "unscored":
        return _unscored(cells)
    gates, several = Counter(gates_of([cell]) for cell in cells), len(cells) > 1
    can = [
        f"In {counted(gates[gate], 'cell') if several else 'this study'}, {meaning}"
        for gate, meaning in GATES.items()
        if gates[gate]
    ]
    cannot = ["How well other items would be matched. There is no held-out set and no significance test."]
    if several:
        cannot[0] += f" The {len(cells):,} cells reuse the same items, so are not independent."
    if len(by_view_pair(cells)) > 1:
        scales = "" if record.manifest["match"]["zscore"] else ", and their costs have different scales"
        can.append(
            "Differences between view pairs show how one fixed rule responds to these views of these items."
        )
        cannot.append(
            "Which view is better, or why they differ. Training data, architecture and objective are not "
            f"separated{scales}."
        )
    if record.manifest["match"]["conditions"]:
        can.append("Differences between conditions show what each change to the same items does to recovery.")
    if gates[UNPROVED]:
        cannot.append(f"That the truth is the optimum where the gate is {UNPROVED}: a search is not a proof.")
    if missed := sum(cell["search_missed"] for cell in cells):
        cannot.append(
            f"What a perfect search would recover: this one fell short in {counted(missed, 'cell')}."
        )
    verdict = wording.verdict(record.manifest, record.results).partition("\n\n")[
        0
    ]  # The diagnostics get a table.
    return Finding(HEADLINES[outcome], [verdict], can, [*cannot, NO_MAP], _board(record))


def _unscored(cells: list[Json]) -> Finding:
    how = "cheapest of all" if all(cell["exhaustive"] for cell in cells) else "cheapest that a search found"
    return Finding(
        "The items were matched, but no truth is known to score them by.",
        [f"Each answer below is the {how}. There always is one, even if the sides are unrelated."],
        [f"Under this rule, the answer is the {how}."],
        ["That any item got its true partner. A wrong assignment can fit the distances very well.", NO_MAP],
    )


def _board(record: Record) -> Board | None:
    cells, summary = record.results["cells"], record.results["summary"]
    if record.manifest["match"]["conditions"]:
        gates = Counter(gates_of([cell]) for cell in cells)
        scores = {
            gate: Highlight(f"{gates[gate]:,}", f"of {summary['cells']:,} cells")
            for gate in GATES
            if gates[gate]
        }
        return figures("The truth against its cheapest rival", scores)
    if len(by_view_pair(cells)) == 1:
        chance = Highlight(f"1 of {cells[0]['n']:,}", "on average")
        return figures("Items matched rightly", {"blind": _score(cells), "by chance": chance})
    return board(record, "Items matched rightly", _score)


def _score(seeds: list[Json]) -> Highlight:
    cell = seeds[0]
    if len(seeds) > 1:
        mean = fmean(seed["correct"] for seed in seeds)
        return Highlight(f"{mean:,.2f} of {cell['n']:,}", f"mean of {len(seeds):,} seeds")
    if not cell["exhaustive"]:
        return Highlight(f"{cell['correct']:,} of {cell['n']:,}", f"the gate is {gates_of(seeds)}")
    verb = "ties at" if cell["truth_rank_high"] > cell["truth_rank"] else "ranks"
    return Highlight(
        f"{cell['correct']} of {cell['n']}", f"truth {verb} {cell['truth_rank']:,} of {cell['assignments']:,}"
    )
