"""Image models, each as a function from uint8 crops to pooled vectors."""

import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from capsule.device import Device
from capsule.encoders.checkpoints import READER_OF_LAYOUT
from capsule.encoders.loading import load_transformer, loading
from capsule.encoders.recipe import (
    PATCH_GRID,
    CheckpointRecipe,
    ImagePooling,
    ImageRecipe,
    TransformersRecipe,
)
from capsule.errors import InputError


def load(name: str, recipe: ImageRecipe, device: Device) -> Callable[[Sequence[np.ndarray]], torch.Tensor]:
    """A function from n uint8 crops x, each (side, side, 3), to pool(model((x / 255 - mean) / std)).

    The result is (n, width).
    """
    with loading(name, recipe) as folder:
        if isinstance(recipe, TransformersRecipe):
            model, run = _transformers(folder, recipe), _run_transformers
        elif isinstance(recipe, CheckpointRecipe):
            model, run = _checkpoint(folder, recipe), _run_timm
        else:
            model, run = _timm(folder), _run_timm
        pooled = partial(run, model.to(device, torch.float32).eval(), recipe.pooling)
        preprocessing = recipe.preprocessing
        mean, std = (
            torch.tensor(values, device=device).view(3, 1, 1)
            for values in (preprocessing.mean, preprocessing.std)
        )

    def forward(crops: Sequence[np.ndarray]) -> torch.Tensor:
        pixels = torch.from_numpy(np.stack(crops)).to(device).permute(0, 3, 1, 2).contiguous()
        try:
            return pooled((pixels / 255 - mean) / std)
        except (AssertionError, TypeError, ValueError) as error:
            raise InputError(f"The encoder {name} cannot run as its entry describes it: {error}") from error

    return forward


def _require_architecture(name: str) -> None:
    import timm

    if not timm.is_model(name):
        raise ValueError(f"timm has no architecture named {name!r}")


def _timm(folder: Path) -> Any:
    import timm

    _require_architecture(json.loads((folder / "config.json").read_bytes()).get("architecture", ""))
    return timm.create_model(f"local-dir:{folder}", pretrained=True)


def _checkpoint(folder: Path, recipe: CheckpointRecipe) -> Any:
    import timm

    _require_architecture(recipe.architecture)
    # On the meta device no time goes into random weights that the checkpoint would replace.
    with torch.device("meta"):
        model = timm.create_model(recipe.architecture, num_classes=0, **recipe.arguments)
    model.load_state_dict(READER_OF_LAYOUT[recipe.layout](folder / recipe.files[0].name), assign=True)
    return model


def _transformers(folder: Path, recipe: TransformersRecipe) -> Any:
    model = load_transformer(folder, needs_pooler=recipe.pooling == "pooled")
    if model.config.model_type == "vit_mae":
        raise ValueError("transformers' MAE hides patches at random. Run `capsule lock` to load it into timm")
    return model if recipe.pooling == "projection" else getattr(model, "vision_model", model)


def _run_timm(model: Any, pooling: ImagePooling, pixels: torch.Tensor) -> torch.Tensor:
    hidden = model.forward_features(pixels)
    if pooling == "pooled":
        return model.forward_head(hidden, pre_logits=True)
    if pooling == "projection":
        return model.forward_head(hidden)
    return _pool_tokens(model, pooling, hidden)


def _run_transformers(model: Any, pooling: ImagePooling, pixels: torch.Tensor) -> torch.Tensor:
    if pooling == "projection" and not hasattr(model, "get_image_features"):
        raise ValueError('it has no projection, so choose pooling = "cls", "mean" or "pooled"')
    output = (model.get_image_features if pooling == "projection" else model)(pixel_values=pixels)
    if pooling in ("cls", "mean", "patches"):
        return _pool_tokens(model, pooling, output.last_hidden_state)
    if getattr(output, "pooler_output", None) is None:
        raise ValueError('it has no pooled output, so choose pooling = "cls" or "mean"')
    return output.pooler_output.flatten(1)


def _pool_tokens(model: Any, pooling: ImagePooling, hidden: torch.Tensor) -> torch.Tensor:
    """From h of (n, tokens, d): h[:, 0] for `cls` and the mean over tokens for `mean`, both (n, d).

    `patches` averages the patch tokens' grid to G x G, G = PATCH_GRID, and flattens it to (n, G * G * d).
    """
    if hidden.ndim != 3:
        raise ValueError('it gives a feature map, not tokens, so choose pooling = "pooled"')
    if pooling == "mean":
        return hidden.mean(dim=1)
    if pooling == "patches":
        side = math.isqrt(hidden.shape[1])  # Class and register tokens come first.
        grid = hidden[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return torch.nn.functional.adaptive_avg_pool2d(grid, PATCH_GRID).permute(0, 2, 3, 1).flatten(1)
    if not any(name.endswith(("cls_token", "class_embedding")) for name, _ in model.named_parameters()):
        raise ValueError('it has no class token, so choose pooling = "mean" or "pooled"')
    return hidden[:, 0]
