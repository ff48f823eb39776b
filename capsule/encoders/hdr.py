"""HDR and wide-gamut frames to sRGB, by FFmpeg's tone mapping. Read as they are, they look washed out."""

import threading
from fractions import Fraction
from functools import lru_cache

import av
from av.video.reformatter import ColorPrimaries, ColorTrc
from PIL import Image

HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
WIDE_PRIMARIES = (ColorPrimaries.BT2020, ColorPrimaries.SMPTE432)

_lock = threading.Lock()


def frame_in_srgb(frame: av.VideoFrame) -> Image.Image:
    if frame.color_trc not in HDR_TRANSFERS and frame.color_primaries not in WIDE_PRIMARIES:
        return frame.to_image()
    with _lock:
        graph = _graph(frame.width, frame.height, frame.format.name, frame.color_trc in HDR_TRANSFERS)
        graph.vpush(frame)
        return graph.vpull().to_image()


def still_in_srgb(image: Image.Image, transfer: int, primaries: int) -> Image.Image:
    """For a HEIF picture that states its colours in video's terms, and not by a profile."""
    frame = av.VideoFrame.from_image(image)
    frame.color_trc, frame.color_primaries = transfer, primaries
    converted = frame_in_srgb(frame)
    if "A" in image.getbands():
        converted.putalpha(image.getchannel("A"))
    return converted


@lru_cache(maxsize=4)
def _graph(width: int, height: int, pixel_format: str, is_hdr: bool) -> av.filter.Graph:
    """Kept, because a graph spends seconds on its colour table when the first frame arrives."""
    intent = "perceptual" if is_hdr else "relative_colorimetric"
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_buffer(
            width=width, height=height, format=av.VideoFormat(pixel_format), time_base=Fraction(1)
        ),
        graph.add("scale", f"out_transfer=iec61966-2-1:out_primaries=bt709:intent={intent}"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph
