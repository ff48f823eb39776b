"""Which inputs are encoded and cached together.

On some processors a vector's last bits depend on the rest of its batch. So the batches follow from the set of
inputs alone, and are cached whole: neither resuming, nor sharding, nor another study's cache can alter them.
A micro-batch is the part of a batch that goes through a model at once.
"""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, Self

from capsule.device import Device
from capsule.encoders.picture import Picture
from capsule.encoders.recipe import Modality
from capsule.storage import key_of

# A picture or a text of an item.
Member = Picture | str
MembersByItem = Mapping[str, Sequence[Picture] | Sequence[str]]

USUAL_PICTURES, USUAL_TEXTS = 64, 1024
MICRO_BATCH_SIZE: dict[tuple[Modality, Device], int] = {
    ("image", "cpu"): 1,
    ("image", "cuda"): 64,
    ("text", "cpu"): 64,
    ("text", "cuda"): 256,
}


class Batch(NamedTuple):
    key: str
    members: list[Member]

    @classmethod
    def of(cls, members: list[Member]) -> Self:
        return cls(key_of(*map(content, members)), members)


def content(member: Member) -> str:
    """The two ways in which Unicode can spell an accent are one text."""
    return unicodedata.normalize("NFC", member) if isinstance(member, str) else member.content


def video_of(member: Member) -> str:
    return "" if isinstance(member, str) or member.seconds is None else member.file.pin.sha256


def batches_of(items: MembersByItem) -> list[Batch]:
    """Texts by length; stills; then each video's frames in time, in batches of their own."""
    distinct = {content(member): member for group in items.values() for member in group}
    texts = sorted((key for key, m in distinct.items() if isinstance(m, str)), key=lambda t: (len(t), t))
    pictures = sorted(
        (member for member in distinct.values() if isinstance(member, Picture)),
        key=lambda picture: (video_of(picture), picture.seconds or 0, picture.content),
    )
    runs = [*_cut(texts, USUAL_TEXTS)]
    runs += [run for _, group in groupby(pictures, video_of) for run in _cut(group, USUAL_PICTURES)]
    return list(map(Batch.of, runs))


def _cut(members: Iterable[Member], usual: int) -> Iterator[list[Member]]:
    """A member's own hash decides whether it ends a batch, so adding one leaves most batches as they were."""
    run: list[Member] = []
    for member in members:
        run.append(member)
        draw = int.from_bytes(hashlib.sha256(content(member).encode()).digest()[:4])
        if len(run) == 2 * usual or (len(run) > usual // 4 and draw % usual == 0):
            yield run
            run = []
    if run:
        yield run


def shards_of(batches: Sequence[Batch], count: int) -> list[list[Batch]]:
    """At most `count` groups with about as many members each. No video is divided."""
    pieces = [
        [*group] for _, group in groupby(batches, lambda batch: video_of(batch.members[0]) or batch.key)
    ]
    shards: list[list[Batch]] = [[] for _ in range(count)]
    sizes = [0] * count
    for piece in pieces:
        smallest = sizes.index(min(sizes))
        shards[smallest] += piece
        sizes[smallest] += sum(len(batch.members) for batch in piece)
    return [shard for shard in shards if shard]
