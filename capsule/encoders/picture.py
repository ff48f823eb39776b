"""One picture: a still file, or the frame that a video shows at some time."""

from typing import NamedTuple

from capsule.encoders.extra import needs_extra
from capsule.pins import PinnedFile

PICTURE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo", ".png"}
    | {".pbm", ".pgm", ".ppm", ".tif", ".tiff", ".webp"}
)
# Not AVI, which does not store when each frame is shown.
VIDEO_SUFFIXES = frozenset({".3gp", ".m4v", ".mkv", ".mov", ".mp4", ".webm"})


class Picture(NamedTuple):
    file: PinnedFile
    seconds: float | None = None

    @property
    def content(self) -> str:
        """What identifies the picture, whatever its file is called."""
        return self.file.pin.sha256 + ("" if self.seconds is None else f"@{float(self.seconds)!r}")

    def __str__(self) -> str:
        return str(self.file.path) + ("" if self.seconds is None else f" at {self.seconds:g} s")


def thumbnail(picture: Picture) -> bytes:
    """A small upright JPEG with no metadata."""
    with needs_extra():
        from capsule.encoders.decode import decode, small_jpeg

        return small_jpeg(decode(picture).image)
