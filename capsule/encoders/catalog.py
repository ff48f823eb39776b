"""The built-in encoders, and the step from a manifest's entry to a full recipe."""

from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from capsule.encoders.recipe import EncoderEntry, Recipe, built_in_tables, modality_of, require_built_in


class Description(NamedTuple):
    name: str
    modality: str
    model: str
    licence: str
    training_data: str


def describe() -> list[Description]:
    return [
        Description(name, modality_of(name), table["model"], table["licence"], table["training_data"])
        for name, table in built_in_tables().items()
    ]


def resolve(entry: EncoderEntry, study_folder: Path) -> Recipe:
    """Pin every file and spell out every choice. Only an entry that names a hub model or URL goes online."""
    if isinstance(entry, str):
        return TypeAdapter(Recipe).validate_python(built_in_tables()[require_built_in(entry)]["recipe"])
    from capsule.encoders.custom import resolve_custom

    return resolve_custom(entry, study_folder)
