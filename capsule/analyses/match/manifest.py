"""The `[match]` table of a manifest."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, model_validator

from capsule.names import ViewName
from capsule.strict import Strict
from capsule.study.manifest import Manifest

FEWEST_ITEMS, MOST_ITEMS = 3, 10_000
MOST_ITEMS_ENUMERATED = 13
Column = Annotated[StrictInt, Field(ge=0)]


class Condition(Strict):
    """One rung of a ladder. Its steps apply in this order."""

    items: StrictInt | None = Field(default=None, ge=FEWEST_ITEMS, le=MOST_ITEMS)
    omit: list[str] | None = Field(default=None, min_length=1)
    rank: StrictInt | None = Field(default=None, ge=1, le=MOST_ITEMS)
    noise: StrictFloat | None = Field(default=None, gt=0, le=10)
    remove_hubs: Literal[True] | None = None


class MatchSettings(Strict):
    distance: Literal["cosine", "euclidean", "other"] = "cosine"
    zscore: StrictBool = False
    exhaustive_up_to: StrictInt = Field(default=12, ge=FEWEST_ITEMS, le=MOST_ITEMS_ENUMERATED)
    search: Literal["strong", "spectral"] = "strong"
    effort: StrictFloat = Field(default=1.0, gt=0, le=1000)
    factors: dict[ViewName, tuple[Column, Column]] = Field(default={})
    conditions: dict[ViewName, Condition] = Field(default={})

    @model_validator(mode="after")
    def _factors_exist(self) -> Self:
        for name, (first, end) in self.factors.items():
            if first >= end:
                raise ValueError(f"The factor {name} needs [first, end] with first below end")
        for name, condition in self.conditions.items():
            for factor in set(condition.omit or ()) - self.factors.keys():
                raise ValueError(f"The condition {name} omits {factor!r}, which is not under [match.factors]")
        return self

    def condition(self, name: str | None) -> Condition:
        return Condition() if name is None else self.conditions[name]

    def kept_columns(self, condition: Condition, width: int) -> list[int]:
        """The columns of y that the condition does not omit."""
        omitted = [range(*self.factors[factor]) for factor in condition.omit or ()]
        return [column for column in range(width) if not any(column in block for block in omitted)]


class MatchManifest(Manifest):
    match: MatchSettings = MatchSettings()

    @model_validator(mode="after")
    def _suits_its_views(self) -> Self:
        if self.match.distance == "other" and any(not view.distances for *_, view in self.views()):
            raise ValueError('match.distance: "other" is only for a study whose views are all distances')
        for name, condition in self.match.conditions.items():
            if condition.items and not self.paired:
                raise ValueError(f"match.conditions.{name}: Drawing some of the items needs paired = true")
            if condition.omit and any(view.distances for view in self.y.values()):
                raise ValueError(f"match.conditions.{name}: Omitting a factor needs features on the y side")
        return self

    def most_witnesses(self) -> int:
        return 3  # A basis for each side, and the cheapest assignments.

    def variants(self) -> dict[str | None, list[int]]:
        conditions: list[str | None] = [*self.match.conditions] or [None]
        return dict.fromkeys(conditions, self.seeds)


MANIFEST = MatchManifest
