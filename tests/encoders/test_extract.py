"""Extraction around a tiny model: pooling, checks, the feature cache, memory and batches."""

import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from collections import Counter
from contextlib import contextmanager
from functools import partial
from importlib.metadata import PackageNotFoundError

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file

from capsule.encoders import decode, feature_cache, image_models, picture_features
from capsule.encoders.batches import Batch, batches_of
from capsule.encoders.cache import cached_path
from capsule.encoders.extract import check_items, extract
from capsule.encoders.feature import Feature
from capsule.encoders.feature_cache import cached_contents
from capsule.encoders.prefetch import prefetch_map
from capsule.encoders.runtime import MicroBatcher
from capsule.errors import InputError, PinError, SetupError
from capsule.parallel import allowed_threads, fixed_threads
from tests.encoders.support import features, picture, unit


def wrap_models(monkeypatch, wrapper):
    """Every image model that loads from now on runs as `wrapper(forward, crops)`."""
    load = image_models.load
    monkeypatch.setattr(image_models, "load", lambda *arguments: partial(wrapper, load(*arguments)))


@pytest.fixture
def passes(monkeypatch):
    """The size of every micro-batch that reaches a model."""
    sizes = []
    wrap_models(monkeypatch, lambda forward, crops: sizes.append(len(crops)) or forward(crops))
    return sizes


def squashed(recipe, **changes):
    return recipe.model_copy(
        update={"preprocessing": recipe.preprocessing.model_copy(update={"resize": "squash"} | changes)}
    )


def test_rows_are_unit_float32_in_order_and_a_class_is_their_mean(tiny, photos):
    alone = features(tiny, photos[:3])
    items = {"z": [picture(photos[2])], "class": [picture(path) for path in photos[:3]]}
    found = extract({"a": tiny}, items, "cpu")["a"]
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, [unit(alone[2]), unit(unit(alone).mean(axis=0))], atol=1e-6)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("capsule.encoders.batches.USUAL_PICTURES", 4)


@pytest.fixture
def batch_dependent_rounding(monkeypatch):
    """A processor on which a vector depends on the rest of its batch and on the threads."""
    wrap_models(
        monkeypatch, lambda forward, crops: forward(crops) + np.mean(crops) / 255 + torch.get_num_threads()
    )


def test_no_picture_is_encoded_twice_whatever_is_added_or_left_out(
    tiny, photos, cache, batch_dependent_rounding, passes, small_batches, tmp_path
):
    first = features(tiny, photos[:40])
    renamed = shutil.copy(photos[0], tmp_path / "cafe\N{COMBINING ACUTE ACCENT} 1.JPG")
    assert np.array_equal(features(tiny, [*photos[39:0:-1], renamed]), first[::-1])
    with fixed_threads(allowed_threads() % 2 + 1):
        assert np.array_equal(features(tiny, photos[:40:3]), first[::3])
    assert np.array_equal(features(tiny, photos[:41])[:40], first)
    assert passes == [1] * 41
    assert [*map(len, cached_contents(tiny, batches_of({"a": [*map(picture, photos[35:45])]})))] == [6]


def test_encoders_that_lack_different_pictures_each_get_their_own(
    tiny, photos, cache, passes, small_batches, tmp_path
):
    paths = photos[:18]
    for path in photos[18:24]:  # The check keeps these, decoded.
        paths.append(tmp_path / f"{path.stem}.bmp")
        Image.open(path).save(paths[-1])
    recipes = {"a": tiny, "b": squashed(tiny)}
    items = {str(row): [*map(picture, paths[row::8])] for row in range(8)}
    plain = extract(recipes, items, "cpu")
    shutil.rmtree(cache / "features")
    passes.clear()
    features(recipes["a"], paths[::2])
    features(recipes["b"], paths[::5])
    assert check_items(recipes, items) == []
    found = extract(recipes, items, "cpu")
    assert all(np.array_equal(found[name], plain[name]) for name in recipes)
    assert sum(passes) == 2 * len(paths)


def test_as_many_pictures_go_at_once_as_there_are_threads(tiny, photos, monkeypatch):
    together = threading.Barrier(2, timeout=30)

    def waiting(forward, crops):
        together.wait()
        assert torch.get_num_threads() == 1
        return forward(crops)

    wrap_models(monkeypatch, waiting)
    with fixed_threads(2):
        features(tiny, photos[:4])


def test_a_damaged_batch_lends_no_vector(tiny, photos, cache, passes):
    expected = features(tiny, photos[:4])[:2]
    (stored,) = cache.glob("features/*/*")
    stored.write_bytes(stored.read_bytes()[:-1] + b"\x7f")
    assert np.array_equal(features(tiny, photos[:2]), expected)
    assert sum(passes) == 4 + 2


def test_where_pictures_go_together_only_the_batch_that_one_joins_is_computed(
    tiny, photos, passes, small_batches
):
    features(tiny, photos[:40], micro_batch_size=8)
    features(tiny, photos[:41], micro_batch_size=8)
    assert 41 < sum(passes) <= 56


class InTurn:
    def shards(self, batches):
        return 3

    def map_or_raise(self, work, tasks):
        assert len(tasks) == 3
        for task in reversed(tasks.values()):
            work(task)


@pytest.mark.parametrize("size", [None, 8])
def test_resuming_sharding_and_other_studies_change_no_vector(
    tiny, photos, cache, batch_dependent_rounding, passes, small_batches, monkeypatch, size
):
    def afresh():
        shutil.rmtree(cache / "features")
        passes.clear()

    def vectors(paths=photos[:30], **options):
        return features(tiny, paths, micro_batch_size=size, **options)

    plain = vectors()
    assert not np.array_equal(features(tiny, photos[:30], micro_batch_size=3), plain)
    afresh()
    assert np.array_equal(vectors(workers=InTurn()), plain)
    afresh()
    vectors(photos[20:45])
    with fixed_threads(allowed_threads() % 2 + 1):
        assert np.array_equal(vectors(), plain) == (size is None)
    assert np.array_equal(vectors(), plain)
    afresh()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):

        def stopping(forward, crops):
            if sum(passes) >= 12:
                raise KeyboardInterrupt
            return forward(crops)

        wrap_models(patch, stopping)
        vectors()
    before = sum(passes)
    assert np.array_equal(vectors(), plain)
    assert sum(passes) - before <= 30 - 5  # A batch holds at most 8, and only the one in progress is lost.


def test_only_long_abandoned_partial_files_are_removed(tiny, photos, cache):
    (cache / "features").mkdir()
    old, new = cache / "features/.partial-old", cache / "features/.partial-new"
    old.touch()
    new.touch()
    os.utime(old, (0, 0))
    features(tiny, photos[:1])
    assert new.exists() and not old.exists()


def test_damaged_or_swapped_features_are_computed_again(tiny, photos, cache, passes, capsys):
    expected = [features(tiny, [path]) for path in photos[:4]]
    cut, flipped, replaced, intact = cache.glob("features/*/*")
    cut.write_bytes(cut.read_bytes()[:20])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\x7f")
    replaced.write_bytes(intact.read_bytes())
    assert np.array_equal([features(tiny, [path]) for path in photos[:4]], expected)
    assert len(passes) == 4 + 3
    assert capsys.readouterr().err.count("is damaged") == 3


def test_no_change_to_a_byte_of_a_cached_batch_is_believed(tiny, photos, cache):
    store, batch = feature_cache.FeatureCache(tiny, "cpu"), Batch.of([*map(picture, photos[:2])])
    store.put(batch, [Feature(np.ones(3, np.float32), "note"), "problem"])
    (path,) = cache.glob("features/*/*")
    data = path.read_bytes()
    assert load_file(path)["vectors"].tolist() == [[1, 1, 1]]
    flipped = [data[:n] + bytes([byte ^ 1]) + data[n + 1 :] for n, byte in enumerate(data)]
    for damaged in [*flipped, *(data[:n] for n in range(len(data))), data.replace(b"F32", b"I32")]:
        path.write_bytes(damaged)
        assert max(map(len, cached_contents(tiny, [batch]))) <= 2
        assert feature_cache.FeatureCache(tiny, "cpu").get(batch) == [None, None]


def test_another_user_can_read_cached_features(tiny, photos, cache, tmp_path):
    features(tiny, photos[:1])
    (tmp_path / "plain").touch()
    assert [path.stat().st_mode for path in cache.glob("features/*/*")] == [
        (tmp_path / "plain").stat().st_mode
    ]


def test_a_reader_never_sees_half_of_what_two_writers_write(tiny, capsys):
    store = feature_cache.FeatureCache(tiny, "cpu")
    feature = Feature(np.arange(50_000, dtype=np.float32), "note")
    batch = Batch.of(["a"])
    store.put(batch, [feature])
    writers = [
        threading.Thread(target=lambda: [store.put(batch, [feature]) for _ in range(100)]) for _ in range(2)
    ]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert np.array_equal(store.get(batch)[0].vector, feature.vector)
    assert len(list(store.folder.parent.rglob("*"))) == 2


@pytest.mark.parametrize("warm", [False, True])
def test_changed_weights_stop_the_run_even_with_features_cached(tiny, photos, warm):
    if warm:
        features(tiny, photos[:1])
    weights = cached_path(tiny.files[1].sha256)
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(PinError, match=f"(?s)model.safetensors.*expected SHA-256 {tiny.files[1].sha256}"):
        features(tiny, photos[:1])


def test_a_changed_picture_is_caught_even_with_its_features_cached(tiny, photos, tmp_path):
    items = {"a": [picture(shutil.copy(photos[0], tmp_path / "a.jpg"))]}
    extract({"model": tiny}, items, "cpu")
    (tmp_path / "a.jpg").unlink()
    shutil.copy(photos[1], tmp_path / "a.jpg")
    assert "is not the pinned file" in check_items({"model": tiny}, items)[0]
    with pytest.raises(PinError):
        extract({"model": squashed(tiny)}, items, "cpu")


def test_every_unreadable_item_is_listed_at_once(tiny, camera, tmp_path):
    items = {}
    for name in [
        "orientation-1.jpg",
        "progressive.jpg",
        "iphone-rotated.heic",
        "palette-transparency.png",
        "alpha.webp",
        "rotated-mirrored.avif",
        "video-h264.mp4",
    ]:
        data = (camera / name).read_bytes()
        (tmp_path / name).write_bytes(data[: len(data) // 2])
        items[f"half of {name}"] = [picture(tmp_path / name, 0.5 if name.endswith("mp4") else None)]
    for name, data in {"empty.jpg": b"", "page.png": b"<html>", "gone.jpg": b"x", "gone.mp4": b"x"}.items():
        (tmp_path / name).write_bytes(data)
        items[name] = [picture(tmp_path / name)]
    (tmp_path / "gone.jpg").unlink()
    (tmp_path / "gone.mp4").unlink()
    clip = camera / "video-h264.mp4"
    items |= {
        "late": [picture(clip, 60)],
        "untimed": [picture(clip)],
        "timed": [picture(camera / "cmyk.jpg", 1)],
    }
    items["nothing"] = []
    good = {"still": [picture(camera / "cmyk.jpg")], "frame": [picture(clip, 0)]}
    problems = check_items({"model": tiny}, good | items)
    assert sorted(problem.split("'")[1] for problem in problems) == sorted(items)


def test_a_long_list_of_notes_or_problems_is_cut_and_kept_whole(tiny, cache, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("capsule.encoders.extract.MOST_LINES", 3)
    path = tmp_path / "a.png"
    Image.new("RGB", (8, 8)).save(path, icc_profile=b"damaged")
    items = {f"item{n}": [picture(path)] for n in range(10)}
    extract({"model": tiny}, items, "cpu")
    notes = capsys.readouterr().err.splitlines()[1:]
    path.unlink()
    for *shown, last in (notes, check_items({"model": tiny}, items)):
        whole = (cache / last.split()[6].rstrip(",")).read_text().splitlines()
        assert last.startswith("And 7 more") and len(whole) == 10 and whole[:3] == shown


def test_each_picture_is_decoded_in_full_once_and_off_the_main_thread(tiny, camera, monkeypatch):
    decodes, threads, reader = Counter(), set(), decode.reader

    def counted(name, read, seconds):
        decoded = read(seconds)
        decodes[name] += not decoded.is_draft
        threads.add(threading.current_thread())
        return decoded

    @contextmanager
    def counting(file, **options):
        with reader(file, **options) as read:
            yield partial(counted, file.path.name, read)

    for module in (decode, picture_features):
        monkeypatch.setattr(module, "reader", counting)
    recipes = {"cropped": tiny, "squashed": squashed(tiny)}
    items = {
        name: [picture(camera / name)] for name in ("orientation-6.jpg", "alpha.webp", "10bit-alpha.heif")
    }
    for _ in range(2):
        assert check_items(recipes, items) == []
        extract(recipes, items, "cpu")
    assert decodes == dict.fromkeys(items, 1)
    assert threading.main_thread() not in threads


def test_files_as_people_have_them_give_the_features_of_clean_ones(tiny, camera, tmp_path, capsys):
    names = ["orientation-8.jpg", "cmyk.jpg", "alpha.webp", "grey-16bit-narrow-range.tif", "video-h264.mp4"]
    items = {name: [picture(camera / name, 0.4 if name.endswith("mp4") else None)] for name in names}
    for name, (member,) in items.items():
        Image.fromarray(np.asarray(decode.decode(member).image)).save(tmp_path / f"{name}.bmp")
    assert check_items({"model": tiny}, items) == []
    found = extract({"model": tiny}, items, "cpu")["model"]
    assert np.array_equal(found, features(tiny, [tmp_path / f"{name}.bmp" for name in names]))
    assert "Item 'grey-16bit-narrow-range.tif'" in capsys.readouterr().err


def test_decoding_stays_a_bounded_way_ahead():
    started = []
    for done in prefetch_map(lambda job: job, (started.append(n) or n for n in range(100)), 4):
        assert len(started) - done <= 5
    assert len(started) == 100


def test_memory_grows_only_by_the_features(tiny, photos):
    def peak(paths):
        tracemalloc.start()
        features(squashed(tiny, size=224), paths)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    features(tiny, photos[:1])
    (few, _), (many, _) = peak(photos[:56]), peak(photos[56:])
    # Keeping each picture's file, or even its 32 x 32 square, would cost more than this.
    assert (many - few) / 144 < 3072


def test_running_out_of_memory_shrinks_the_batch():
    tried = []

    def forward(batch):
        tried.append(len(batch))
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return torch.tensor(batch)[:, None]

    room = 3
    assert np.concatenate(MicroBatcher(forward, 8)(list(range(9)))).tolist() == list(range(9))
    assert tried == [8, 4, 2, 2, 2, 2, 1]
    room = 0
    with pytest.raises(SetupError, match="even one input"):
        MicroBatcher(forward, 8)([1, 2])


def test_tf32_is_off_whatever_was_set_before(tiny, photos):
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    features(tiny, photos[:1])
    assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.conv.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "ieee"


def test_texts_are_refused_by_an_image_encoder(tiny):
    with pytest.raises(InputError, match="encodes images, but was given texts"):
        features(tiny, ["a cat"])


def test_a_missing_library_names_the_extra(tiny, photos, monkeypatch):
    def absent(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(feature_cache, "version", absent)
    with pytest.raises(SetupError, match=r"pip install 'rosetta-capsule\[encoders\]'"):
        features(tiny, photos[:1])


def test_a_cached_run_does_not_import_torch(tiny, photos):
    features(tiny, photos[:1])
    script = f"""
import sys
from pathlib import Path
from capsule.encoders.recipe import TimmRecipe
from tests.encoders.support import features
features(TimmRecipe.model_validate_json({tiny.model_dump_json()!r}), [Path({str(photos[0])!r})])
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
