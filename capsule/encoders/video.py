"""The frame that a player shows at a given time, upright and with square pixels."""

import hashlib
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from capsule.encoders.hdr import frame_in_srgb
from capsule.errors import PinError
from capsule.pins import RELOCK, Pin, PinnedFile

# Playlist formats would have FFmpeg open other files, which no pin covers.
CONTAINERS = "mov,matroska"
# A time typed to the microsecond may fall just short of the frame that it means.
SLACK = Fraction(1, 1_000_000)


@contextmanager
def open_video(file: PinnedFile) -> Iterator[InputContainer]:
    """A video may not fit in memory, so it is hashed and decoded through one handle, and must not change."""
    with file.path.open("rb") as stream:
        before = os.fstat(stream.fileno())
        found = Pin(sha256=hashlib.file_digest(stream, "sha256").hexdigest(), size=stream.tell())
        file.pin.require(found, str(file.path), RELOCK)
        stream.seek(0)
        with av.open(stream, "r", container_options={"format_whitelist": CONTAINERS}) as container:
            if not container.streams.video:
                raise ValueError("it has no video track")
            yield container
        if os.fstat(stream.fileno()).st_ctime_ns != before.st_ctime_ns:
            raise PinError(f"{file.path} changed while it was being read. {RELOCK}")


def frame_at(container: InputContainer, seconds: float | None) -> Image.Image:
    if seconds is None or not 0 <= seconds < math.inf:
        raise ValueError("a video needs the time of its frame, in seconds from 0")
    stream = container.streams.video[0]
    tick, start = stream.time_base, stream.start_time or 0
    if tick is None:
        raise ValueError("its frames have no times")
    wanted = start + (Fraction(seconds) + SLACK) / tick
    shown, followed = _last_frame_until(container, wanted, seek_to=int(wanted))
    if shown is None:
        # Where frames are reordered, a seek can land after its target.
        shown, followed = _last_frame_until(container, wanted, seek_to=start)
    if shown is None or shown.pts is None:
        raise ValueError(f"it has no frame at {seconds:g} s")
    end = shown.pts + (shown.duration or 1 / ((stream.guessed_rate or 1) * tick))
    if not followed and wanted >= end:
        raise ValueError(f"it ends at {float((end - start) * tick):g} s, so has no frame at {seconds:g} s")
    if shown.is_corrupt:
        raise ValueError(f"its frame at {seconds:g} s is damaged")
    image = frame_in_srgb(shown)
    if (aspect := stream.sample_aspect_ratio) and aspect != 1:
        image = image.resize((round(image.width * aspect), image.height), Image.Resampling.BICUBIC)
    return _upright(image, shown)


def _last_frame_until(
    container: InputContainer, wanted: Fraction, seek_to: int
) -> tuple[av.VideoFrame | None, bool]:
    """Also says whether another frame follows it."""
    stream, shown = container.streams.video[0], None
    container.seek(seek_to, stream=stream)
    for frame in container.decode(stream):
        if frame.pts is None:
            raise ValueError("its frames have no times")
        if frame.pts > wanted:
            return shown, True
        shown = frame
    return shown, False


def _upright(image: Image.Image, frame: av.VideoFrame) -> Image.Image:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    # The matrix takes a stored pixel (x, y) to (a x + c y, b x + d y) on the screen, and may mirror.
    a, b, _, c, d = np.frombuffer(bytes(matrix), dtype=np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = image.transpose(Image.Transpose.TRANSPOSE), c, b
    if a < 0:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if d < 0 else image
