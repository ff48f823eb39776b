"""Any of Pillow's modes and colour profiles to plain 8-bit sRGB, as a viewer would show it."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from capsule.encoders.feature import join_notes

WHITE = (255, 255, 255)
PROFILE_SPACE_OF_MODE = {"RGB": "RGB ", "L": "GRAY", "CMYK": "CMYK"}
# A 12-bit sensor's values in a 16-bit file would keep at most 16 of 256 greys.
NARROW_SPAN = 4096


def to_srgb(image: Image.Image) -> tuple[Image.Image, str]:
    """Also returns a note for the user, empty unless the picture had to be interpreted."""
    profile, alpha, note = image.info.get("icc_profile"), None, ""
    if image.mode == "F" or image.mode.startswith("I"):
        image, note = _eight_bit_grey(image)
    if image.has_transparency_data:
        grey = image.mode in ("1", "L", "LA")
        image = image.convert("LA" if grey else "RGBA")
        image, alpha = image.convert("L" if grey else "RGB"), image.getchannel("A")
    if image.mode not in PROFILE_SPACE_OF_MODE:
        image = image.convert("L" if image.mode == "1" else "RGB")
    try:
        if profile and (transform := _transform(profile, image.mode)):
            image = transform.apply(image)
    except (OSError, UnicodeError, ImageCms.PyCMSError):
        note = join_notes(note, "its colour profile is damaged, and was ignored")
    if image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, WHITE), alpha)
    return image, note


def _eight_bit_grey(image: Image.Image) -> tuple[Image.Image, str]:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    values = np.asarray(image, dtype=np.float32)
    if not np.isfinite(values).all():
        raise ValueError("some pixels are not finite numbers")
    low, high = float(values.min()), float(values.max())
    black, white, note = 0.0, 1.0 if image.mode == "F" else 65535.0, ""
    narrow = image.mode != "F" and high - low < NARROW_SPAN and bool((values % 257).any())
    if low < high and (narrow or low < black or high > white):
        black, white, note = low, high, f"its greys, {low:g} to {high:g}, were stretched from black to white"
    grey = Image.fromarray(np.rint((values - black) * (255 / (white - black))).clip(0, 255).astype(np.uint8))
    if (hidden := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(values != hidden))
    return grey, note


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the profile changes nothing, or describes another kind of pixel (viewers ignore those)."""
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    if source.profile.xcolor_space != PROFILE_SPACE_OF_MODE[mode]:
        return None
    # Without its one-pixel cache, a transform can be shared between threads.
    transform = ImageCms.buildTransform(
        source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
    )
    if mode == "RGB":
        # The many sRGB profiles differ by rounding alone. Applying them would only add that rounding.
        colours = (np.indices((18, 18, 18)).reshape(3, 1, -1).T * 15).astype(np.uint8)
        moved = np.asarray(transform.apply(Image.fromarray(colours)), dtype=int) - colours
        if np.abs(moved).max() <= 1:
            return None
    return transform
