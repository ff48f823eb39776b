"""A sentence-transformers model, loaded from checked files and set up as its recipe says."""

import json
import logging
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer

from capsule.device import Device
from capsule.encoders.loading import require_weights, silence_transformers
from capsule.encoders.recipe import SentenceRecipe

MODULES = ("Transformer", "Pooling", "Dense", "LayerNorm", "Normalize")


def load(folder: Path, recipe: SentenceRecipe, device: Device) -> Any:
    modules = json.loads((folder / "modules.json").read_bytes())
    for module in modules:
        package, _, kind = module["type"].rpartition(".")
        if not package.startswith("sentence_transformers.") or kind not in MODULES:
            raise ValueError(f"it uses the module {module['type']}; only {', '.join(MODULES)} are run")
        if not (folder / module["path"]).resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"its module at {module['path']} lies outside the model's folder")
        if kind == "Dense":
            # sentence-transformers would put tanh in the place of any other, and only warn.
            settings = json.loads((folder / module["path"] / "config.json").read_bytes())
            if not settings.get("activation_function", "torch.").startswith("torch."):
                raise ValueError(f"it needs code of its own, {settings['activation_function']}")
    silence_transformers()
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
    model = SentenceTransformer(
        str(folder),
        device=device,
        local_files_only=True,
        trust_remote_code=False,
        model_kwargs={"dtype": torch.float32, "weights_only": True},
    )
    # sentence-transformers does not pass on the report of missing weights. A second load only maps the file.
    inner = model[0].auto_model
    _, report = type(inner).from_pretrained(
        folder / modules[0]["path"], config=inner.config, weights_only=True, output_loading_info=True
    )
    require_weights(report["missing_keys"])
    model[1].pooling_mode = recipe.pooling
    model.max_seq_length = recipe.max_tokens
    return model.eval()
