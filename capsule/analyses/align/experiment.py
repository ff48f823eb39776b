"""An alignment experiment: row sets, fits, scores, metrics and a decision rule. A record holds it whole."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, StrictInt, model_validator
from pydantic.json_schema import SkipJsonSchema

from capsule.analyses.align.aligners import aligners
from capsule.analyses.align.metrics import metrics
from capsule.analyses.align.rows.settings import TRAINING, Design, SplitSettings
from capsule.analyses.align.solver_settings import SolverSettings
from capsule.strict import Strict, one_of
from capsule.study.manifest import Side

Fraction = Annotated[float, Field(ge=0, le=1)]
PROBE, BLIND = "probe", "blind"  # In a design, `blind` stands for the aligner that `method` names.
PAIRS_ONLY = "pairs-only"
AlignerName = Annotated[str, AfterValidator(lambda name: one_of(name, list(aligners())))]
MetricName = Annotated[str, AfterValidator(lambda name: one_of(name, list(metrics())))]


class Fit(Strict):
    """An aligner, and the row sets that it gets."""

    model_config = ConfigDict(populate_by_name=True)

    aligner: str = Field(alias="kind")
    x: str | None = None
    y: str | None = None
    shuffled: StrictBool = False
    apart: StrictBool = False
    classes: str | None = None
    priors: StrictBool = False
    # No manifest spells these. A split's fit may get only the first so many known pairs, or be left out for
    # views that differ in width.
    known: SkipJsonSchema[Annotated[StrictInt, Field(ge=0)] | None] = None
    if_same_width: SkipJsonSchema[Literal[True] | None] = None

    @model_validator(mode="after")
    def _suits_its_aligner(self) -> Self:
        one_of(self.aligner, [BLIND, *aligners(), PROBE])
        if self.aligner == PROBE:
            if (self.x is None) == (self.y is None) or self.classes is None or self.apart:
                raise ValueError("A probe takes classes and exactly one of x and y, and cannot be apart")
        elif self.x is None or self.y is None or self.classes is not None or self.priors:
            raise ValueError(f"A {self.aligner} fit takes both x and y, and neither classes nor priors")
        if self.supervised and self.x != self.y:
            raise ValueError(f"A {self.aligner} fit is given pairs, so x and y must be one set")
        if self.shuffled and not self.supervised:
            raise ValueError("Only a fit to pairs, such as procrustes or ridge, can be shuffled")
        return self

    @property
    def supervised(self) -> bool:
        return self.aligner in aligners() and aligners()[self.aligner].role == "supervised"

    @property
    def part(self) -> str:
        """What it is to the experiment: `blind`, `paired`, a `control` or a `probe`."""
        if self.aligner in (BLIND, PROBE):
            return self.aligner
        parts = {
            "blind": "blind",
            "supervised": "control" if self.shuffled else "paired",
            "chance": "control",
        }
        return parts[aligners()[self.aligner].role]

    @property
    def seeded(self) -> bool:
        return self.part in ("blind", "control")

    @property
    def sets(self) -> dict[Side, str]:
        sides: dict[Side, str | None] = {"x": self.x, "y": self.y}
        return {side: name for side, name in sides.items() if name is not None}


class Score(Strict):
    queries: str
    gallery: str
    both_ways: StrictBool = False
    by: list[Literal["group", "class"]] = Field(default=[])
    weigh_groups: StrictBool = False
    apart: Literal["group", "source"] | None = None

    @model_validator(mode="after")
    def _has_its_groups(self) -> Self:
        if len(set(self.by)) < len(self.by):
            raise ValueError("by: An entry is given twice")
        if self.weigh_groups and "group" not in self.by:
            raise ValueError('weigh_groups needs "group" in by')
        return self

    def rows(self, side: Side) -> str:
        """The set that holds all that it reads of this side."""
        return self.gallery if side == "y" or self.both_ways else self.queries


class Effect(Strict):
    of: str
    less: str


class Comparison(Strict):
    """Which fits a decision compares, and by what."""

    model_config = ConfigDict(populate_by_name=True)

    score: str
    metric: MetricName = Field(alias="measure")
    unpaired: str
    paired: list[str] = Field(min_length=1)
    controls: list[str] = Field(min_length=1)
    margin: Fraction = 0.0
    closes: Fraction = 0.5


class Decision(Comparison):
    rule: Literal["nulls", "bootstrap"]
    margin: float = 0.0  # In the rule's own unit.
    nulls: int | None = None


class Experiment(Strict):
    solver: SolverSettings
    split: SplitSettings | None = None
    design: Design | None = None
    near_copies: Literal["apart", "ignore"]
    fits: dict[str, Fit]
    scores: dict[str, Score]
    metrics: list[MetricName]
    effects: dict[str, Effect] = Field(default={})
    decision: Decision | None = None

    def stores(self, fit: Fit) -> bool:
        """Whether the record keeps a fit's map. A split's paired fits are only there to be compared with."""
        return not (self.split and fit.x == TRAINING)

    def fits_for(self, widths: tuple[int, int]) -> dict[str, Fit]:
        """Those that are made for two views of these widths."""
        return {
            name: fit for name, fit in self.fits.items() if len(set(widths)) == 1 or not fit.if_same_width
        }

    def draw_of(self, name: str) -> int:
        """Under the rule `nulls`, the controls that are scored in full are the first nulls."""
        controls = self.decision.controls if self.decision and self.decision.nulls else []
        return controls.index(name) if name in controls else 0

    @property
    def graded_score(self) -> str:
        return self.decision.score if self.decision else next(iter(self.scores))

    @property
    def graded_fit(self) -> str | None:
        """The blind fit whose grade is the study's."""
        blind = (name for name, fit in self.fits.items() if fit.part == "blind")
        return self.decision.unpaired if self.decision else next(blind, None)

    def sets_used(self, side: Side) -> list[str]:
        fitted = [fit.sets[side] for fit in self.fits.values() if side in fit.sets]
        return [*fitted, *(score.rows(side) for score in self.scores.values())]
