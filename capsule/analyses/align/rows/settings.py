"""How an experiment's row sets are made: by a split that each seed draws, or by a design."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from capsule.names import ViewName
from capsule.strict import Strict

Count = Annotated[StrictInt, Field(ge=1)]
# The sets of a split.
UNPAIRED, TRAINING, SCORED = "unpaired", "training", "scored"


class HeldPart(Strict):
    part: str


class SplitSettings(Strict):
    holdout: Annotated[StrictInt, Field(ge=0)] | Literal["fifth"] | HeldPart = "fifth"
    pairs: Annotated[StrictInt, Field(ge=0)] | str = 0
    labels: list[str] = Field(default=[], max_length=2)


class Part(Strict):
    groups: Count
    rows: Count


class Selection(Strict):
    salt: str
    parts: dict[ViewName, Part] = Field(min_length=1)


class SetRule(Strict):
    part: str | None = None
    of: str | None = None
    without: str | None = None
    within: str | None = None
    thin_to: str | None = None
    share: Literal["x", "y"] | None = None
    sample: Count | None = None
    size: Count | None = None
    sources: Count | None = None

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if (self.part is None) == (self.of is None):
            raise ValueError("Give exactly one of part and of")
        return self


class Design(Strict):
    seed: Annotated[StrictInt, Field(ge=0, lt=2**63)] = 0
    selection: Selection | None = None
    sets: dict[ViewName, SetRule] = Field(min_length=1, max_length=100)
    bootstrap: Annotated[StrictInt, Field(ge=40, le=100_000)] = 10_000
