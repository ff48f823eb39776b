"""The frame that a player shows at a given time, upright and with square pixels."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from PIL import Image

from capsule.encoders.hdr import frame_in_srgb
from capsule.encoders.picture import HASHED_VIDEOS, HashedVideo
from capsule.errors import PinError
from capsule.pins import RELOCK, Pin, PinnedFile

# Playlist formats would have FFmpeg open other files, which no pin covers.
CONTAINERS = "mov,matroska"
# A time typed to the microsecond may fall just short of the frame that it means.
TOLERANCE_SECONDS = Fraction(1, 1_000_000)
REORDERING_SECONDS = Fraction(1, 2)

TimedFrame = tuple[int, av.VideoFrame]


class Player:
    """Decodes onward from the last frame that it showed, so times in order cost one pass."""

    def __init__(self, container: InputContainer, require_unchanged: Callable[[], None]) -> None:
        if not container.streams.video:
            raise ValueError("it has no video track")
        self.container, self.stream = container, container.streams.video[0]
        self.stream.thread_type = "AUTO"
        self.require_unchanged = require_unchanged
        self.frames: Iterator[av.VideoFrame] = iter(())
        self.shown: TimedFrame | None = None
        self.following: TimedFrame | None = None
        self.seeks_are_exact = True

    def frame_at(self, seconds: float | None) -> Image.Image:
        if seconds is None or not 0 <= seconds < math.inf:
            raise ValueError("a video needs the time of its frame, in seconds from 0")
        tick, start = self.stream.time_base, self.stream.start_time or 0
        if tick is None:
            raise ValueError("its frames have no times")
        wanted = start + (Fraction(seconds) + TOLERANCE_SECONDS) / tick
        try:
            self._reach(wanted, start, tick)
        except Exception:
            self.shown = None  # The decoder's place is unknown, so the next time starts with a seek.
            raise
        finally:
            self.require_unchanged()
        if self.shown is None:
            raise ValueError(f"it has no frame at {seconds:g} s")
        time, frame = self.shown
        end = time + (frame.duration or 1 / ((self.stream.guessed_rate or 1) * tick))
        if self.following is None and wanted >= end:
            raise ValueError(
                f"it ends at {float((end - start) * tick):g} s, so has no frame at {seconds:g} s"
            )
        if frame.is_corrupt:
            raise ValueError(f"its frame at {seconds:g} s is damaged")
        image = frame_in_srgb(frame)
        if (aspect := self.stream.sample_aspect_ratio) and aspect != 1:
            image = image.resize((round(image.width * aspect), image.height), Image.Resampling.BICUBIC)
        return _upright(image, frame)

    def _reach(self, wanted: Fraction, start: int, tick: Fraction) -> None:
        # Where frames are reordered, a seek can land after its target. So it aims a little early.
        lead = REORDERING_SECONDS / tick
        # The index may give the time at which a key frame is decoded, which is as much earlier again.
        if (
            self.shown
            and self.shown[0] <= wanted
            and not self._key_frame_in(self.shown[0], wanted - 2 * lead)
        ):
            self._play_until(wanted)
            return
        while True:
            target = max(start, int(wanted - lead)) if self.seeks_are_exact else start
            self.container.seek(target, stream=self.stream)
            self.frames = self.container.decode(self.stream)
            self.shown, self.following = None, self._next()
            if target > start and self.following and not _is_intra_frame(self.following, start):
                self.seeks_are_exact = False
                continue
            self._play_until(wanted)
            if self.shown or target == start:
                return
            lead *= 8

    def _key_frame_in(self, after: int, until: Fraction) -> bool:
        """Whether a seek would skip anything. Without one, it would go back and decode frames again."""
        index = self.stream.index_entries
        entry = index.search_timestamp(int(until))
        return self.seeks_are_exact and entry >= 0 and index[entry].timestamp > after

    def _play_until(self, wanted: Fraction) -> None:
        while self.following and self.following[0] <= wanted:
            self.shown, self.following = self.following, self._next()

    def _next(self) -> TimedFrame | None:
        if (frame := next(self.frames, None)) is None:
            return None
        if frame.pts is None:
            raise ValueError("its frames have no times")
        return frame.pts, frame


def _is_intra_frame(first: TimedFrame, start: int) -> bool:
    """Low-latency encoders refresh a picture strip by strip. From such a key frame, the pixels can differ."""
    time, frame = first
    return frame.pict_type == PictureType.I or time <= start


@contextmanager
def open_video(file: PinnedFile) -> Iterator[Player]:
    """A video may not fit in memory. So it is hashed once in a run, and from then on must not be touched."""
    with file.path.open("rb") as stream:

        def identity() -> HashedVideo:
            state = os.fstat(stream.fileno())
            return file.pin.sha256, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns

        def require_unchanged() -> None:
            if identity() != before:
                raise PinError(f"{file.path} changed while it was being read. {RELOCK}")

        if (before := identity()) not in HASHED_VIDEOS:
            found = Pin(sha256=hashlib.file_digest(stream, "sha256").hexdigest(), size=stream.tell())
            file.pin.require(found, str(file.path), RELOCK)
            HASHED_VIDEOS.add(before)
            stream.seek(0)
        with av.open(stream, "r", container_options={"format_whitelist": CONTAINERS}) as container:
            yield Player(container, require_unchanged)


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
