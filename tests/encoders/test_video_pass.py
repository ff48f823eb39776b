"""Many frames of one video: one hash and one pass, and the frames that a full decode shows."""

import hashlib
import os
import random
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import av
import numpy as np
import pytest

from capsule.encoders import video
from capsule.encoders.batches import batches_of, shards_of, video_of
from capsule.encoders.decode import decode_each, reader
from capsule.encoders.extract import check_items, extract
from capsule.encoders.picture import Picture
from capsule.errors import PinError
from capsule.parallel import fixed_threads
from capsule.run.placement import Placement
from capsule.run.workers import Workers
from tests.encoders.support import picture

RATE, FRAMES = 10, 600


def write_minute(path, codec="libx264", **options):
    ground = np.random.default_rng(len(path.name)).integers(256, size=(48, 64 + FRAMES, 3), dtype=np.uint8)
    with av.open(path, "w") as container:
        options = {"g": "30", "bf": "3"} | options
        stream = container.add_stream(codec, rate=RATE, width=64, height=48, options=options)
        for n in range(FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(ground[:, n : n + 64].copy())))
        container.mux(stream.encode())
    return picture(path).file


@pytest.fixture
def decoded(monkeypatch):
    """The time of every frame that leaves the decoder."""
    times, open_container = [], av.open

    class Counting:
        def __init__(self, container):
            self.container = container

        def __getattr__(self, name):
            return getattr(self.container, name)

        def decode(self, *streams):
            for frame in self.container.decode(*streams):
                times.append(frame.pts)
                yield frame

    @contextmanager
    def counting(*arguments, **options):
        with open_container(*arguments, **options) as container:
            yield Counting(container)

    # Only the product's own containers, not those with which a test writes and reads.
    monkeypatch.setattr(video, "av", SimpleNamespace(open=counting))
    return times


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mkv", {}), ("open.mp4", {"x264-params": "open-gop=1"}), ("long.mp4", {"g": "250"})],
)
def test_times_in_order_decode_no_frame_twice_and_skip_long_gaps(tmp_path, decoded, name, options):
    file = write_minute(tmp_path / name, **options)
    with av.open(file.path) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    numbers = [0, 0, 1, 29, 30, 31, 59, 61, 100, 539, 540, 570, 599]
    frames = [Picture(file, (n + 0.5) / RATE) for n in numbers]
    found = list(decode_each(frames, lambda frame: np.asarray(frame.image)))
    assert np.array_equal(found, [expected[n] for n in numbers])
    assert decoded == sorted(set(decoded)) and len(decoded) < FRAMES / 2
    # As a resumed run does, and in any other order.
    with reader(file) as read:
        for n in [*range(62, 55, -1), *random.Random(0).sample(range(FRAMES), 12)]:
            assert np.array_equal(read(n / RATE).image, expected[n])


def test_a_video_that_refreshes_gradually_is_played_from_its_start(tmp_path, decoded):
    file = write_minute(tmp_path / "a.mp4", g="20", bf="0", **{"x264-params": "intra-refresh=1"})
    with av.open(file.path) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    with reader(file) as read:
        for n in range(75, FRAMES, 61):
            assert np.array_equal(read(n / RATE).image, expected[n])
        assert len(decoded) <= FRAMES
        for n in range(200, 80, -3):
            assert np.array_equal(read(n / RATE).image, expected[n])


def test_a_run_hashes_each_video_once_and_passes_over_it_once(tiny, tmp_path, decoded, monkeypatch):
    files = [write_minute(tmp_path / name) for name in ("a.mp4", "bb.mp4")]
    hashed, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda f, kind: hashed.append(f.name) or digest(f, kind))
    frames = [Picture(file, n / RATE) for file in files for n in range(0, FRAMES, 3)]
    random.Random(0).shuffle(frames)
    items = {str(row): frames[row : row + 4] for row in range(0, len(frames), 4)}
    assert check_items({"model": tiny}, items) == []
    assert len(decoded) < 2 * 70
    decoded.clear()
    extract({"model": tiny}, items, "cpu")
    assert sorted(name for name in hashed if name.endswith("mp4")) == [str(file.path) for file in files]
    assert len(decoded) <= 2 * FRAMES
    batches = batches_of(items)
    assert len(batches) > 2
    assert [len({video_of(b.members[0]) for b in shard}) for shard in shards_of(batches, 5)] == [1, 1]


def test_worker_processes_give_the_vectors_of_a_plain_extraction(tiny, photos, cache, tmp_path):
    file = write_minute(tmp_path / "a.mp4")
    pictures = [Picture(file, n / RATE) for n in range(0, FRAMES, 4)] + [picture(p) for p in photos[:20]]
    items = {str(one): [one] for one in pictures}
    with fixed_threads(1):
        plain = extract({"model": tiny}, items, "cpu")["model"]
        shutil.rmtree(cache / "features")
        workers = Workers(Placement("local", 2), 1, "cpu", tmp_path)
        assert np.array_equal(extract({"model": tiny}, items, "cpu", workers=workers)["model"], plain)
    assert workers.seen_device == "cpu"


def test_a_video_that_changes_after_its_hash_is_refused(tmp_path):
    file = write_minute(tmp_path / "a.mp4")
    with pytest.raises(PinError, match="changed while"), reader(file) as read:
        read(0)
        with file.path.open("r+b") as stream:
            stream.seek(-1, os.SEEK_END)
            stream.write(b"?")
        os.utime(file.path, (0, 0))
        read(1)
    with pytest.raises(PinError, match="not the pinned file"), reader(file):
        pass
