"""EPIC-KITCHENS' `EPIC_train_action_labels.csv` and `EPIC_video_info.csv`."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from capsule.data.files.tables import read_records
from capsule.errors import InputError

FRAMES_IN_A_CLIP = 4
LABEL_COLUMNS = (
    "uid",
    "participant_id",
    "video_id",
    "narration",
    "start_timestamp",
    "stop_timestamp",
    "verb_class",
    "noun_class",
)


class Clip(NamedTuple):
    uid: str
    participant: str
    video: str
    narration: str
    noun: str
    verb: str
    seconds: list[float]


class Video(NamedTuple):
    duration: float
    rate: float


def read_videos(data: bytes, name: str) -> dict[str, Video]:
    videos: dict[str, Video] = {}
    for line, row in read_records(data, name, ("video", "duration", "fps")):
        try:
            video = Video(*(float(row[column].replace(",", ".")) for column in ("duration", "fps")))
        except ValueError:
            video = Video(0, 0)
        if not all(0 < value < math.inf for value in video):
            raise InputError(
                f"{name}, line {line}: the duration and fps must be positive numbers. Use the official file."
            )
        if videos.setdefault(row["video"], video) != video:
            raise InputError(
                f"{name}, line {line}: {row['video']} has another duration or fps above. "
                "Use the official file."
            )
    return videos


def read_clips(data: bytes, name: str, videos: dict[str, Video]) -> Iterator[Clip]:
    seen: set[str] = set()
    for line, row in read_records(data, name, LABEL_COLUMNS):
        place = f"{name}, line {line}"
        for column in ("uid", "verb_class", "noun_class"):
            # The selection hashes the uid as it is spelt, so 12.0 would pick other clips than 12.
            if not re.fullmatch("0|[1-9][0-9]*", row[column]):
                raise InputError(
                    f"{place}: {column} is {row[column]!r}, not a plain number. Use the official file."
                )
        if row["uid"] in seen:
            raise InputError(f"{place}: the uid {row['uid']} is given twice. Use the official file.")
        seen.add(row["uid"])
        if (video := videos.get(row["video_id"])) is None:
            raise InputError(
                f"{place}: the file of video information lacks {row['video_id']}. Use the official files."
            )
        start, stop = (_seconds(row[f"{end}_timestamp"], place) for end in ("start", "stop"))
        if not start <= stop or start >= video.duration:
            raise InputError(
                f"{place}: the clip ends before it starts, or starts after its video has ended. "
                "Use the official files."
            )
        yield Clip(
            row["uid"],
            row["participant_id"],
            row["video_id"],
            row["narration"],
            row["noun_class"],
            row["verb_class"],
            frame_times(float(start), float(stop), video),
        )


def _seconds(text: str, place: str) -> Fraction:
    if not (parts := re.fullmatch(r"(\d{1,2}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)", text)):
        raise InputError(f"{place}: {text!r} is not a time such as 00:01:02.34. Use the official file.")
    return 3600 * int(parts[1]) + 60 * int(parts[2]) + Fraction(parts[3])


def frame_times(start: float, stop: float, video: Video) -> list[float]:
    """The frames nearest to the middle of each quarter, each named by the middle of its time on screen."""
    last = max(0, math.floor(video.duration * video.rate + 1e-3) - 1)
    wanted = (start + (j + 0.5) * (stop - start) / FRAMES_IN_A_CLIP for j in range(FRAMES_IN_A_CLIP))
    return [round((min(round(time * video.rate), last) + 0.5) / video.rate, 6) for time in wanted]
