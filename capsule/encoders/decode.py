"""From a file as a camera or editor wrote it to an upright sRGB picture, and on to a model's crop."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from capsule.encoders.colour import to_srgb
from capsule.encoders.feature import join_notes
from capsule.encoders.picture import VIDEO_SUFFIXES, Picture
from capsule.encoders.prefetch import THREADS, prefetch_map
from capsule.encoders.recipe import Preprocessing
from capsule.errors import CapsuleError, InputError
from capsule.pins import PinnedFile

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow's own limit would refuse a 200-megapixel phone's photographs.
Image.MAX_IMAGE_PIXELS = 256_000_000

# Some of Pillow's other readers start outside programs.
FORMATS = ("JPEG", "PNG", "AVIF", "HEIF", "WEBP", "TIFF", "GIF", "BMP", "PPM")
THUMBNAIL_SIDE = 256
LONGEST_RESIZED_SIDE = 16_384

Result = TypeVar("Result")


class Decoded(NamedTuple):
    image: Image.Image
    note: str = ""
    is_draft: bool = False


@contextmanager
def reader(file: PinnedFile, *, draft: bool = False) -> Iterator[Callable[[float | None], Decoded]]:
    """Check a file against its pin once, and yield a function from a time (None for a still) to a picture.

    With `draft`, a JPEG is read to its end but comes out at an eighth of its size, which is much quicker.
    """
    if file.path.suffix.lower() in VIDEO_SUFFIXES:
        from capsule.encoders.video import open_video

        with _reading(file), open_video(file) as player:

            def frame(seconds: float | None) -> Decoded:
                with _reading(file):
                    return Decoded(player.frame_at(seconds))

            yield frame
    else:
        yield partial(_still, file, file.read(), draft)


def decode(picture: Picture) -> Decoded:
    with reader(picture.file) as read:
        return read(picture.seconds)


def decode_each(
    pictures: Iterable[Picture], shrink: Callable[[Decoded], Result], depth: int = 2 * THREADS
) -> Iterator[Result]:
    """In order, on threads that work ahead. Neighbouring frames of a video come from one pass over it."""

    def frames(file: PinnedFile, group: Iterable[Picture]) -> Iterator[Result]:
        with reader(file) as read:
            yield from prefetch_map(lambda frame: shrink(read(frame.seconds)), group, depth, threads=1)

    for video, group in groupby(pictures, lambda picture: None if picture.seconds is None else picture.file):
        if video:
            yield from frames(video, group)
        else:
            yield from prefetch_map(lambda still: shrink(decode(still)), group, depth)


@contextmanager
def _reading(file: PinnedFile) -> Iterator[None]:
    try:
        yield
    except (CapsuleError, ModuleNotFoundError):
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"Cannot read {file.path}: it is not a whole picture in a known format.") from error
    except Exception as error:  # Decoders raise nearly anything on a damaged file.
        raise InputError(f"Cannot read {file.path}: {str(error).strip().rstrip('.')}.") from error


def _still(file: PinnedFile, data: bytes, draft: bool, seconds: float | None) -> Decoded:
    with _reading(file):
        if seconds is not None:
            raise ValueError(f"a time suits only a video: {', '.join(sorted(VIDEO_SUFFIXES))}")
        image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.format == "HEIF" and _is_cut_short(data):
            raise ValueError("the file is truncated")
        # A camera's further frames are previews, gain maps or the other eye, not pictures in their own right.
        frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        is_draft = draft and image.draft(None, (1, 1)) is not None
        image.load()
        # Once parsed, the raw EXIF can go. Turning would write it anew, and fail on any malformed tag.
        image.getexif()
        image.info.pop("exif", None)
        # pillow-heif has turned its pictures already, and resets the EXIF orientation to say so.
        ImageOps.exif_transpose(image, in_place=True)
        if (
            (colours := image.info.get("nclx_profile"))
            and not image.info.get("icc_profile")
            and "RGB" in image.mode
        ):
            from capsule.encoders.hdr import still_in_srgb

            image = still_in_srgb(image, colours["transfer_characteristics"], colours["color_primaries"])
        rgb, note = to_srgb(image)
    first_only = f"only the first of its {frames} frames was used" if frames > 1 else ""
    return Decoded(rgb, join_notes(note, first_only), is_draft)


def _is_cut_short(heif: bytes) -> bool:
    """libheif leaves the missing tiles of a phone's picture black, and says nothing."""
    start = 0
    while start + 8 <= len(heif):
        size, kind = struct.unpack_from(">I4s", heif, start)
        if size == 1:
            size = int.from_bytes(heif[start + 8 : start + 16])
        if kind == b"mdat" and start + size > len(heif):
            return True
        start += size or len(heif)
    return False


def resize_and_crop(image: Image.Image, preprocessing: Preprocessing) -> np.ndarray:
    """The (crop, crop, 3) bytes that a model sees."""
    short = min(image.size)
    width, height = (
        preprocessing.size if preprocessing.resize == "squash" else preprocessing.size * side // short
        for side in image.size
    )
    rounding = round if preprocessing.margin == "round" else int
    left, top = rounding((width - preprocessing.crop) / 2), rounding((height - preprocessing.crop) / 2)
    right, bottom = left + preprocessing.crop, top + preprocessing.crop
    resampling = Image.Resampling[preprocessing.interpolation.upper()]
    if max(width, height) > LONGEST_RESIZED_SIDE:
        # Enlarging all of a thin strip could take gigabytes.
        x, y = image.width / width, image.height / height
        box = (left * x, top * y, min(right * x, image.width), min(bottom * y, image.height))
        return np.asarray(image.resize((preprocessing.crop, preprocessing.crop), resampling, box))
    return np.asarray(image.resize((width, height), resampling).crop((left, top, right, bottom)))


def small_jpeg(image: Image.Image) -> bytes:
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    buffer = io.BytesIO()
    # Going through an array leaves every kind of metadata behind.
    Image.fromarray(np.asarray(image)).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
