"""The schedule of the search, from coarse centres to fine ones."""

from typing import NamedTuple

from capsule import draws
from capsule.analyses.align.population.centres import Centres, described
from capsule.analyses.align.population.level import Level
from capsule.analyses.align.population.sides import WholeSide
from capsule.parallel import each


class Stage(NamedTuple):
    components: int
    whitening: int  # In sixteenths.
    centres: int
    rows_a_centre: int
    features: int
    sharpness: float
    generations: int
    survivors: int
    children: int


STAGES = (
    Stage(80, 5, 128, 6, 64, 6, 5, 64, 128),
    Stage(96, 6, 160, 6, 64, 6, 12, 48, 96),
    Stage(96, 6, 320, 6, 64, 6, 8, 24, 64),
    Stage(128, 6, 640, 4, 96, 5.5, 5, 16, 32),
)
FINAL = Stage(128, 6, 640, 1, 96, 6, 3, 16, 0)
FEWEST_CENTRES = 40


class Levels:
    """A stage's levels, by generation. They depend on the rows and the seed, and not on the population."""

    def __init__(self, x: WholeSide, y: WholeSide, stage: Stage, name: str, device: str) -> None:
        self.stage, self.purpose, self.device = stage, f"population/{name}", device
        scale = stage.components, stage.whitening
        self._sides = [(s, s.components(s.searched, *scale), s.components(s.known, *scale)) for s in (x, y)]

    def __getitem__(self, generation: int) -> Level:
        def centres(place: int) -> Centres:
            side, rows, known = self._sides[place]
            count = min(self.stage.centres, max(FEWEST_CENTRES, len(rows) // self.stage.rows_a_centre))
            order = draws.shuffle(side.seed, f"{self.purpose}/centres/{side.name}", generation, len(rows))
            return described(rows, known, order[:count], self.stage.features)

        x, y = each(centres, range(2))
        return Level(x, y, self.stage.sharpness, self.device)
