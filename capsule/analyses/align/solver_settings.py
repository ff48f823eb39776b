"""What the blind aligners are asked to do. `docs/aligner-format.md` gives each key's range."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from capsule.strict import Strict

Method = Literal["population", "paper", "search"]
Clusters = Annotated[StrictInt, Field(ge=2, le=250)]
Batch = Annotated[StrictInt, Field(ge=2, le=100_000)]
Steps = Annotated[StrictInt, Field(ge=0, le=10_000)]
Count = Annotated[StrictInt, Field(ge=1, le=1_000)]


class SearchRound(Strict):
    batch: Batch
    steps: Steps
    keep: Count


class Search(Strict):
    components: Annotated[StrictInt, Field(ge=1, le=10_000)] = 64
    trials: Count = 48
    clusters: list[Clusters] = Field(
        default=[6, 8, 9, 10, 12, 14, 16, 18, 20, 23, 26, 30], min_length=1, max_length=1_000
    )
    restarts: Count = 3
    batch: Batch = 2_048
    rounds: list[SearchRound] = Field(
        default=[
            SearchRound(batch=256, steps=6, keep=16),
            SearchRound(batch=512, steps=12, keep=4),
            SearchRound(batch=1_024, steps=12, keep=1),
        ],
        min_length=1,
        max_length=10,
    )

    @model_validator(mode="after")
    def _ends_with_one(self) -> Self:
        if self.rounds[-1].keep != 1:
            raise ValueError("rounds: The last round must keep 1")
        return self


class PopulationSettings(Strict):
    size: Count = 64
    generations: Count = 12


class SolverSettings(Strict):
    clusters: Clusters = 30
    restarts: Count = 30
    batch: Batch = 10_000
    steps: Steps = 100
    effort: Annotated[StrictInt, Field(ge=1, le=10**9)] = 80_000
    unequal_sides: Literal["cut"] | None = None  # What `paper` did in format 1.
    search: Search = Search()
    population: PopulationSettings | None = None  # An experiment has it exactly if some fit uses it.
