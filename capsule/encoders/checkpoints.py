"""The layouts in which DINO, MAE and MoCo were published, renamed to timm's."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file

from capsule.encoders import old_checkpoint

Weights = dict[str, torch.Tensor]

TIMM_NAME_OF_TRANSFORMERS_NAME = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "layernorm_before": "norm1",
    "layernorm_after": "norm2",
    "layernorm": "norm",
    "attention.output.dense": "attn.proj",
    "attention.attention": "attn",
    "intermediate.dense": "mlp.fc1",
    "output.dense": "mlp.fc2",
}


def _tensors_only(path: Path) -> dict[str, Weights]:
    if not zipfile.is_zipfile(path):
        return old_checkpoint.load(path)
    return torch.load(path, map_location="cpu", weights_only=True)


def _moco(path: Path) -> Weights:
    """The query encoder without its projection head."""
    prefix = "module.encoder_q."
    return {
        name.removeprefix(prefix): tensor
        for name, tensor in _tensors_only(path)["state_dict"].items()
        if name.startswith(prefix) and not name.startswith(f"{prefix}fc.")
    }


def _transformers_mae(path: Path) -> Weights:
    """transformers' own MAE hides three quarters of the patches at random, even in eval mode."""
    weights = {}
    for name, tensor in (load_file(path) if path.suffix == ".safetensors" else _tensors_only(path)).items():
        if not name.startswith("decoder."):
            for theirs, ours in TIMM_NAME_OF_TRANSFORMERS_NAME.items():
                name = name.replace(theirs, ours)
            weights[name.removeprefix("vit.")] = tensor
    for name in [name for name in weights if ".query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        weights[name.replace("query", "qkv")] = torch.cat(parts)
    return weights


READER_OF_LAYOUT: dict[str, Callable[[Path], Weights]] = {
    "dino": _tensors_only,
    "mae": lambda path: _tensors_only(path)["model"],
    "moco": _moco,
    "transformers-mae": _transformers_mae,
}
