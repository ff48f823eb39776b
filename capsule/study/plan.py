"""What a study will do and what it still lacks, found without hashing a picture or loading a model."""

from pathlib import Path

from capsule.encoders.cache import is_cached
from capsule.encoders.recipe import Recipe
from capsule.errors import CapsuleError
from capsule.study.analysis import analysis_named
from capsule.study.lock import PROTOCOL_LOCK, open_protocol
from capsule.study.manifest import read_manifest
from capsule.study.missing import absent_inputs, where_to_get

Section = tuple[str, list[str]]


def plan(folder: Path) -> tuple[list[Section], list[str]]:
    """Headed lines on the study, and a line for each thing that stands in the way of a run."""
    manifest = read_manifest(folder)
    cells = manifest.cells()
    sections = [(f"Cells ({len(cells):,})", [cell.name for cell in cells])]
    absent = absent_inputs(manifest, folder)
    missing = where_to_get(manifest, absent)
    # A folder of pictures can wait: the lists of items say what must go in it.
    if absent.keys() <= set(manifest.items.folders()):
        try:
            items, lacking = analysis_named(manifest.analysis).preview(manifest, folder)
            sections.append(("Items", items))
            missing = lacking or missing
        except CapsuleError as error:
            missing.append(str(error))
    try:
        sections.append(("Models", _models(folder)))
    except CapsuleError as error:
        missing.append(str(error))
    return [section for section in sections if section[1]], missing


def _models(folder: Path) -> list[str]:
    if not (folder / PROTOCOL_LOCK).exists():
        return ["Not locked yet: `capsule lock` pins them."]
    return models_to_fetch(open_protocol(folder)[1].encoders)


def models_to_fetch(recipes: dict[str, Recipe]) -> list[str]:
    lines = []
    for view, recipe in recipes.items():
        wanted = [file for file in recipe.files if not is_cached(file)]
        lines.append(f"{view}: {'to be fetched from' if wanted else 'in the cache'}")
        lines += [
            f"  {file.source}" + (f" ({file.size / 1e6:,.1f} MB)" if file.size else "") for file in wanted
        ]
    return lines
