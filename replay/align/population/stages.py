"""The table of stages."""

from dataclasses import dataclass, replace

DEFAULT_SIZE, DEFAULT_GENERATIONS = 64, 12  # The settings for which the table holds as it stands.


@dataclass(frozen=True)
class Stage:
    name: str
    components: int
    whitening: int
    centres: int
    rows_a_centre: int
    features: int
    sharpness: float
    generations: int
    survivors: int
    children: int

    def scaled(self, size: int, generations: int) -> "Stage":
        """For these settings, rounded up."""
        return replace(
            self,
            generations=-(-self.generations * generations // DEFAULT_GENERATIONS),
            survivors=-(-self.survivors * size // DEFAULT_SIZE),
            children=-(-self.children * size // DEFAULT_SIZE),
        )


NUMBERED = (
    Stage("0", 80, 5, 128, 6, 64, 6, 5, 64, 128),
    Stage("1", 96, 6, 160, 6, 64, 6, 12, 48, 96),
    Stage("2", 96, 6, 320, 6, 64, 6, 8, 24, 64),
    Stage("3", 128, 6, 640, 4, 96, 5.5, 5, 16, 32),
)
FINAL = Stage("final", 128, 6, 640, 1, 96, 6, 3, 16, 0)
GATE = replace(FINAL, name="gate")
