"""What an `overlap` study compares. `docs/overlap.md` describes each key."""

from typing import Any, Self

from pydantic import Field, StrictBool, model_validator

from capsule.names import ViewName
from capsule.strict import Strict
from capsule.study.manifest import SIDES, Json, Manifest, recorded_name


class IdFile(Strict):
    file: str
    columns: list[str] = Field(default=[])

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given


class OverlapSettings(Strict):
    sources: IdFile | None = None
    splits: dict[ViewName, IdFile] = Field(default={}, max_length=100)
    mapping: IdFile | None = None
    folders: list[str] = Field(default=[])
    threshold: float = Field(default=0.95, ge=0, le=0.9999, strict=True)
    exact: StrictBool = False  # It only lifts refusals, so the record leaves it out.

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if bool(self.sources) != bool(self.splits) or (self.mapping and not self.sources):
            raise ValueError("A join needs sources, and one or more splits to look for them in")
        if any(ids and len(ids.columns) > 1 for ids in (self.sources, *self.splits.values())):
            raise ValueError("Name one column for a list of ids")
        if self.mapping and len(self.mapping.columns) not in (0, 2):
            raise ValueError(
                "Name two columns for a mapping: that of the sources, then that of the splits' ids"
            )
        if len(self.folders) not in (0, 2):
            raise ValueError("folders: Give two, that of x and that of y")
        return self

    def id_files(self) -> dict[str, IdFile]:
        """By role, which is what a record calls the folder of a file from outside the study."""
        splits = {f"splits.{name}": ids for name, ids in self.splits.items()}
        named = {"sources": self.sources, "mapping": self.mapping, **splits}
        return {role: ids for role, ids in named.items() if ids}


class OverlapManifest(Manifest):
    NEEDS_VIEWS = False

    overlap: OverlapSettings

    @model_validator(mode="after")
    def _has_one_cell(self) -> Self:
        if not len(self.x) == len(self.y) <= 1 == len(self.seeds):
            raise ValueError("An overlap has one seed, and either one view on each side or none")
        return self

    def further_inputs(self) -> list[str]:
        return [*(ids.file for ids in self.overlap.id_files().values()), *self.overlap.folders]

    def recorded_settings(self) -> Json:
        files = {
            role: {"file": recorded_name(ids.file, role), "columns": ids.columns}
            for role, ids in self.overlap.id_files().items()
        }
        return {
            "sources": files.get("sources"),
            "splits": {name: files[f"splits.{name}"] for name in self.overlap.splits},
            "mapping": files.get("mapping"),
            "folders": bool(self.overlap.folders),
            "threshold": self.overlap.threshold,
        }

    @classmethod
    def unrecorded_settings(cls, recorded: Json) -> Json:
        """The run that made the record got past the refusals that `exact` lifts."""
        return recorded | {"folders": [*SIDES] if recorded["folders"] else [], "exact": True}


MANIFEST = OverlapManifest
