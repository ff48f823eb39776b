"""Writing a manifest for a researcher's own pictures and words."""

from pathlib import Path
from typing import Any

import tomli_w

from capsule.errors import InputError
from capsule.storage import expanded, write_atomically
from capsule.study.analysis import analysis_named
from capsule.study.lock import Study, pin_study, write_lock
from capsule.study.manifest import MANIFEST_FILE, parse_manifest

PANELS = {
    "default": (["dino", "mae", "dinov2"], ["mpnet", "minilm"]),
    "original": (["dino-original", "moco-original", "mae-original"], ["glove", "elmo"]),
    "crossing": (["dinov2", "mae"], ["mpnet", "e5"]),
}
NOT_BUILT_IN = {"e5": {"sentence_transformers": "intfloat/e5-small-v2", "prompt": "query: "}}
PREAMBLE = "# After any change here, or to the pictures or labels, run `capsule lock {name}`.\n\n"


def create(
    name: str, photos: Path, labels: Path | None, text_column: str | None, panel: str
) -> tuple[Path, Study]:
    """Nothing is written until the study is known to be sound."""
    folder = Path("manifests", name)
    source = {
        "pictures": _location(photos),
        "table": labels and _location(labels),
        "text_column": text_column,
    }
    image_encoders, text_encoders = PANELS[panel]
    data: dict[str, Any] = {
        "name": name,
        **({"analysis": "map", "seeds": [0, 1, 2]} if panel == "crossing" else {"analysis": "match"}),
        "items": {key: value for key, value in source.items() if value} | {"thumbnails": False},
        "x": {encoder: {"encoder": encoder} for encoder in image_encoders},
        "y": {encoder: {"encoder": NOT_BUILT_IN.get(encoder, encoder)} for encoder in text_encoders},
    }
    manifest = parse_manifest(data, "capsule new")
    if (folder / MANIFEST_FILE).exists():
        raise InputError(
            f"{folder} is already a study. Choose another name, or edit it and run `capsule lock`."
        )
    study = pin_study(manifest, folder.resolve())
    analysis_named(manifest.analysis).check_items(manifest, study.items)
    write_lock(folder, study.protocol)
    write_lock(folder, study.items_lock)
    write_atomically(folder / MANIFEST_FILE, (PREAMBLE.format(name=name) + tomli_w.dumps(data)).encode())
    return folder, study


def _location(path: Path) -> str:
    return str(expanded(path).resolve())
