"""The population search. It has no witness to certify: it is repeated, from what it was given alone."""

from replay.align.aligners import Aligner, Given, Rebuilt
from replay.align.chains import Run
from replay.align.population import repeat
from replay.align.population.gate import GATE_MARGIN, MOST_PAIRS, gate
from replay.align.rows import Prepared
from replay.shapes import require

FEWEST_ROWS = 2


def population(given: Given) -> Rebuilt:
    assert isinstance(given.x, Prepared) and isinstance(given.y, Prepared)  # Only shuffled pairs are not.
    witnesses, settings, fewest = given.witnesses, given.solver["population"], min(len(given.x), len(given.y))
    require(fewest >= FEWEST_ROWS, "rows", witnesses.where("rows"), f"{FEWEST_ROWS} or more a side", fewest)
    witnesses.read("map", "float64", given.widths)  # A record that lacks it is not worth the search.
    found = repeat(
        rows=[given.x.as_stored(), given.y.as_stored()],
        known=[pairs.as_stored() for pairs in given.known],
        seed=given.seed,
        size=settings["size"],
        generations=settings["generations"],
        deadline=witnesses.record.deadline,
    )
    witnesses.count("searches")

    def from_pairs(x: Prepared, y: Prepared) -> Run:
        return Run(*gate(found.problem, found.finals, x.as_stored(MOST_PAIRS), y.as_stored(MOST_PAIRS)))

    details = {
        "objectives": {"population": found.objective},
        "chosen": "population",
        "generations": found.generations,
    }
    return Rebuilt(found.mapping, details, from_pairs)


ALIGNERS = {"population": Aligner("blind", population, is_repeated=True, gate_margin=GATE_MARGIN)}
