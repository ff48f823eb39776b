"""Small builders that the encoders' tests share."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from capsule.encoders.catalog import resolve
from capsule.encoders.extract import extract
from capsule.encoders.picture import Picture
from capsule.encoders.recipe import CustomEncoder, ElmoRecipe, ModelFile
from capsule.encoders.repository import pin_file
from capsule.pins import Pin, PinnedFile

SMALL = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY_VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 24, "depth": 1, "num_heads": 2}


def save_tiny_timm(folder, num_classes=0):
    """A very small ViT with random weights, saved as timm publishes a model."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model = timm.create_model("vit_tiny_patch16_224", num_classes=num_classes, **TINY_VIT)
    rule = {"input_size": [3, 32, 32], "crop_pct": 0.875, "interpolation": "bicubic"}
    rule |= {"mean": [0.5] * 3, "std": [0.25] * 3, "num_classes": num_classes}
    config = {"architecture": "vit_tiny_patch16_224", "num_classes": num_classes, "model_args": TINY_VIT}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config | {"pretrained_cfg": rule}))
    save_file(model.state_dict(), folder / "model.safetensors")
    return folder


def picture(path, seconds=None):
    return Picture(PinnedFile(path=path, pin=Pin.of_file(path)), seconds)


def unit(vectors):
    vectors = np.asarray(vectors, dtype=np.float64)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def features(recipe, members, device="cpu", **options):
    """One row for each path or text."""
    items = {f"item{i}": [picture(m) if isinstance(m, Path) else m] for i, m in enumerate(members)}
    return extract({"model": recipe}, items, device, **options)["model"]


def standardised(pixels):
    from torchvision.transforms.functional import normalize, to_tensor

    return normalize(to_tensor(pixels), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def trial_pixels(paths):
    """The original trial's rule, in torchvision's words."""
    import torch
    from torchvision.transforms import InterpolationMode
    from torchvision.transforms.functional import center_crop, resize

    resized = [resize(Image.open(path), 256, InterpolationMode.BICUBIC) for path in paths]
    return torch.stack([standardised(center_crop(image, 224)) for image in resized])


def custom(folder, **entry):
    return resolve(CustomEncoder(**entry), folder)


def served(recipe, server, data, name=None, **changes):
    """The recipe with its one file replaced by `data`, which the loopback server now has."""
    name = name or recipe.files[0].name
    server.replies[f"/{name}"] = [data]
    pin = {"name": name, "source": f"{server.url}/{name}", "sha256": Pin.of_bytes(data).sha256}
    return recipe.model_copy(update={"files": (ModelFile(**pin | changes),)})


def elmo_recipe(options, weights, words="ascii"):
    files = [pin_file(path.name, path.name, path.parent) for path in (options, weights)]
    return ElmoRecipe(loader="elmo", files=files, words=words)
