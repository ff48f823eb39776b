"""A publisher's own preprocessing, read from its config so that the lock can state it.

Locking needs neither timm nor transformers. Tests hold these rules to both libraries.
"""

import math
from typing import Any

from capsule.encoders.recipe import Preprocessing

INTERPOLATION_OF_PILLOW_CODE = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
KNOWN_STEPS = {"do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_convert_rgb"}
# What a bare number as `size` means depends on the processor.
SIDES_OF_BARE_SIZE = {
    "Beit": ("height", "width"),
    "DeiT": ("height", "width"),
    "ViT": ("height", "width"),
    "Bit": ("shortest_edge",),
    "CLIP": ("shortest_edge",),
    "ConvNext": ("shortest_edge",),
}
CONVNEXT_SQUASHES_FROM = 384


def of_timm(config: dict[str, Any]) -> Preprocessing:
    settings = config.get("pretrained_cfg", config)
    channels, height, width = settings["input_size"]
    if channels != 3 or height != width:
        raise ValueError("its input is not a square of three channels")
    return Preprocessing.model_validate(
        {
            "resize": {"center": "short-side", "squash": "squash"}[settings.get("crop_mode", "center")],
            "size": math.floor(height / settings["crop_pct"]),
            "crop": height,
            **{key: settings[key] for key in ("interpolation", "mean", "std")},
        }
    )


def of_transformers(settings: dict[str, Any], model_type: str) -> Preprocessing:
    """Raises KeyError or ValueError rather than guess at a processor's hidden defaults."""
    processor = settings.get("image_processor_type") or settings.get("feature_extractor_type") or ""
    family = processor.removesuffix("Fast").removesuffix("ImageProcessor").removesuffix("FeatureExtractor")
    if not family and model_type in ("vit", "vit_mae", "vit_msn"):
        family = "ViT"
    if family not in (*SIDES_OF_BARE_SIZE, "Siglip", "MobileNetV2"):
        raise ValueError(
            f"the steps of its processor, {processor or 'which it does not name'}, are not known"
        )
    steps = {key for key, value in settings.items() if key.startswith("do_") and value}
    if steps - KNOWN_STEPS or not all(
        settings.get(key, True) for key in ("do_resize", "do_rescale", "do_normalize")
    ):
        raise ValueError("its steps are not just resize, crop, rescale and normalise")
    if not math.isclose(settings.get("rescale_factor", 1 / 255), 1 / 255):
        raise ValueError("it does not scale pixels by 1/255")
    sides = settings["size"]
    if isinstance(sides, int):
        sides = dict.fromkeys(SIDES_OF_BARE_SIZE[family], sides)
    resize, size = "short-side" if "shortest_edge" in sides else "squash", _side(sides)
    if family == "ConvNext":
        crop = size
        resize, size = (
            ("squash", size) if size >= CONVNEXT_SQUASHES_FROM else (resize, int(size / settings["crop_pct"]))
        )
    elif settings.get("do_center_crop", family in ("DeiT", "Bit", "CLIP", "MobileNetV2")):
        crop = _side(settings["crop_size"])
    elif resize == "squash":
        crop = size
    else:
        raise ValueError("its pictures are not square")
    return Preprocessing.model_validate(
        {
            "resize": resize,
            "size": size,
            "crop": crop,
            "interpolation": INTERPOLATION_OF_PILLOW_CODE[
                settings.get("resample", 2) if family == "ViT" else settings["resample"]
            ],
            "mean": settings["image_mean"],
            "std": settings["image_std"],
            "margin": "floor",
        }
    )


def _side(size: int | dict[str, int | None]) -> int:
    sides = {size} if isinstance(size, int) else {side for side in size.values() if side}
    if len(sides) != 1:
        raise ValueError("its pictures are not square")
    return sides.pop()
