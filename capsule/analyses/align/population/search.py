"""Breeding a population through the stages."""

from collections.abc import Callable

from capsule.analyses.align.population import breeding, stages
from capsule.analyses.align.population.level import Level, normalised
from capsule.analyses.align.population.sides import WholeSide
from capsule.analyses.align.solver_settings import PopulationSettings
from capsule.solvers import exact
from capsule.solvers.arrays import Array

STARTS_A_SURVIVOR = 4
FIRST_STEPS, PARENT_STEPS, CHILD_STEPS = 10, 6, 5
AGREED, PATIENCE = 0.9, 4
_USUAL = PopulationSettings()


def bred(
    x: WholeSide, y: WholeSide, settings: PopulationSettings, device: str, begin: Callable[[str], None]
) -> tuple[Level, Array, list[int]]:
    """The last level, its survivors, best first, and how many generations each stage took."""
    level: Level | None = None
    survivors, taken = None, []
    for number, stage in enumerate(stages.STAGES):
        begin(f"Breeding maps, stage {number + 1} of {len(stages.STAGES)}")
        levels, held = stages.Levels(x, y, stage, str(number), device), 0
        size, children = (-(-count * settings.size // _USUAL.size) for count in stage[-2:])
        for generation in range(-(-stage.generations * settings.generations // _USUAL.generations)):
            old, level = level, levels[generation]
            if old is None:
                starts = exact.noise(x.seed, "population/starts", 0, STARTS_A_SURVIVOR * size, *level.shape)
                parents = level.improved(normalised(level.placed(starts)), FIRST_STEPS)
            else:
                parents = level.improved(level.inherited(survivors, old), PARENT_STEPS)
            leader, parents = parents.candidates[:1], breeding.fittest(parents, size)
            born = breeding.children(level, parents.candidates, children, x.seed, levels.purpose, generation)
            born = breeding.fittest(level.improved(born, CHILD_STEPS), -(-children // 2))
            rivals = parents.joined(level.improved(born.candidates, CHILD_STEPS))
            survivors = breeding.fittest(rivals, size).candidates
            held = held + 1 if breeding.cosines(leader, survivors[:1])[0, 0] > AGREED else 0
            if held == PATIENCE:
                break
        taken.append(generation + 1)
    assert level
    return level, survivors, taken
