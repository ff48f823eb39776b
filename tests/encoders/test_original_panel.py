"""The original trial's loaders, on real excerpts and on checkpoints of the same layout from loopback."""

import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import load_file

from capsule.encoders import old_checkpoint
from capsule.encoders.cache import cached_path
from capsule.encoders.catalog import resolve
from capsule.encoders.elmo import Elmo
from capsule.encoders.extract import check_items, extract
from capsule.encoders.fetch import fetch
from capsule.encoders.words import split
from capsule.errors import InputError
from capsule.pins import Pin
from tests.encoders.support import elmo_recipe, features, served, trial_pixels, unit


def from_loopback(name, checkpoint, server, **options):
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer, **options)
    recipe = served(resolve(name, Path()), server, buffer.getvalue())
    fetch([recipe], Path())
    return recipe


def test_dino_and_mae_load_from_their_original_layouts(published, server, camera):
    """timm kept the original names, so its DINO weights are a real checkpoint of 150 tensors for both."""
    hub, scene = published("dino"), [camera / "progressive.jpg"]
    weights = load_file(cached_path(hub.files[-1].sha256))
    assert len(weights) == 150
    expected = features(hub, scene)
    for name, checkpoint in {"dino-original": weights, "mae-original": {"model": weights}}.items():
        assert np.abs(features(from_loopback(name, checkpoint, server), scene) - expected).max() < 1e-6


@pytest.mark.parametrize("counts_batches", [True, False])
@torch.inference_mode()
def test_moco_is_torchvisions_resnet_from_the_query_encoder(published, server, camera, counts_batches):
    weights = load_file(cached_path(published(timm="timm/resnet50.a1_in1k").files[-1].sha256))
    backbone = {name: tensor for name, tensor in weights.items() if not name.startswith("fc.")}
    reference = torchvision.models.resnet50()
    reference.fc = torch.nn.Identity()
    reference.load_state_dict(backbone)
    head = {"fc.0.weight": torch.ones(8, 2048), "fc.2.weight": torch.ones(128, 8)}
    state = {
        f"module.encoder_q.{name}": tensor
        for name, tensor in (backbone | head).items()
        if counts_batches or "num_batches" not in name
    }
    state |= {"module.encoder_k.conv1.weight": torch.zeros(64, 3, 7, 7), "module.queue": torch.zeros(128, 4)}
    # MoCo is older than torch's zip format.
    checkpoint = {"epoch": 800, "arch": "resnet50", "state_dict": state}
    recipe = from_loopback("moco-original", checkpoint, server, _use_new_zipfile_serialization=False)
    scene = [camera / "progressive.jpg"]
    assert np.abs(features(recipe, scene) - unit(reference.eval()(trial_pixels(scene)))).max() < 1e-5


def test_an_old_checkpoint_keeps_views_and_types_and_must_be_whole(tmp_path):
    grid, path = torch.arange(12.0).view(3, 4), tmp_path / "old.pth"
    tensors = {"turned": grid.T, "part": grid[1:, 2:], "count": torch.tensor(7), "none": torch.empty(0)}
    torch.save(
        tensors | {"half": torch.nn.Parameter(grid.half())}, path, _use_new_zipfile_serialization=False
    )
    torch.testing.assert_close(old_checkpoint.load(path), tensors | {"half": grid.half()}, rtol=0, atol=0)
    torch.save(grid, path, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(pickle.UnpicklingError, match="truncated"):
        old_checkpoint.load(path)


def test_a_checkpoint_that_lacks_weights_is_refused(server, photos):
    recipe = from_loopback("dino-original", {"cls_token": torch.zeros(1, 1, 768)}, server)
    with pytest.raises(InputError, match="Missing key"):
        features(recipe, photos[:1])


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_of_anything_but_tensors_is_not_run(server, photos, tmp_path, zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="more than tensors"):
        features(
            from_loopback(
                "mae-original", {"model": MakesAFolder()}, server, _use_new_zipfile_serialization=zipped
            ),
            photos[:1],
        )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "words", "dropped"),
    [
        ("The dog's 2 BALLS, o'clock!", ["the", "dog's", "2", "balls", "o'clock"], None),
        ("\N{LATIN SMALL LIGATURE FI}sh mp3", ["fish", "mp", "3"], None),
        ("caf\xe9", ["caf"], "\xe9"),
        ("cafe\u0301", ["caf"], "\xe9"),
        ("東京 tower \N{DOG}", ["tower"], "東京\N{DOG}"),
    ],
)
def test_the_trials_text_rule(text, words, dropped):
    found, note = split(text, "ascii")
    assert found == words
    assert repr(dropped) in note if dropped else note == ""


@pytest.fixture
def glove(shared_data, server):
    """The built-in recipe, on the first rows of the real file in a zip like the real one."""
    rows, recipe = (shared_data / "glove" / "glove.6B.300d.sample.txt").read_bytes(), resolve("glove", Path())
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(recipe.files[0].name, rows)
    server.replies["/glove.6B.zip"] = [buffer.getvalue()]
    pins = {"source": f"{server.url}/glove.6B.zip", "archive_sha256": Pin.of_bytes(buffer.getvalue()).sha256}
    recipe = served(recipe, server, rows, **pins)
    fetch([recipe], Path())
    return recipe, {word: np.array(row, float) for word, *row in map(str.split, rows.decode().splitlines())}


def test_glove_is_the_mean_of_known_words_with_repeats_in_any_order(glove):
    recipe, table = glove
    found = features(recipe, ["The new, new year", "year NEW the new", "the zebra"])
    np.testing.assert_allclose(found[0], unit(table["the"] + 2 * table["new"] + table["year"]), atol=1e-7)
    assert np.array_equal(found[0], found[1])
    np.testing.assert_allclose(found[2], unit(table["the"]), atol=1e-7)


def test_dropped_letters_and_words_are_told_by_item_on_every_run(glove, capsys):
    for _ in range(2):
        extract({"glove": glove[0]}, {"a": ["the year"], "b": ["the caf\xe9"], "c": ["new zebra"]}, "cpu")
        first, second = (line for line in capsys.readouterr().err.splitlines() if line.startswith("Item"))
        assert all(part in first for part in ("'b'", "drops '\xe9'", "left out: caf"))
        assert all(part in second for part in ("'c'", "left out: zebra"))


def test_items_with_no_known_word_are_all_named(glove):
    recipes, items = {"glove": glove[0]}, {"a": ["zebra"], "b": ["the"], "c": ["東京"], "d": [" "]}
    assert [problem.split("'")[1] for problem in check_items(recipes, items)] == ["c", "d"]
    with pytest.raises(InputError) as failure:
        extract(recipes, items, "cpu")
    assert [line.split("'")[1] for line in str(failure.value).splitlines()[1:]] == ["a", "c", "d"]


@pytest.fixture
def toy_elmo(shared_data):
    return shared_data / "elmo" / "options.json", shared_data / "elmo" / "lm_weights.hdf5"


@pytest.mark.parametrize("stream", range(3))
def test_elmo_gives_tensorflows_top_layer_and_keeps_no_state(toy_elmo, stream):
    """TensorFlow carried its state along each stream of sentences, so only the first began afresh."""
    folder, model = toy_elmo[0].parent, Elmo(*toy_elmo, "cpu")
    sentences = json.loads((folder / "sentences.json").read_text())[stream]
    with h5py.File(folder / f"lm_embeddings_{stream}.hdf5") as saved:
        later, first = (
            np.abs(model.top_layer([sentences[i].split()])[0].numpy() - np.hstack(saved[str(i)][...])).max()
            for i in (1, 0)
        )
    assert first < 1e-5
    assert later > 1e-2


def test_an_elmo_feature_is_the_mean_over_real_tokens_whatever_its_neighbours(toy_elmo, capsys):
    texts = ["Red fox", "a much longer label here", "blue jay", "x" * 60]
    model = Elmo(*toy_elmo, "cpu")
    expected = [unit(model.top_layer([text.lower().split()])[0].mean(dim=0)) for text in texts]
    np.testing.assert_allclose(features(elmo_recipe(*toy_elmo), texts), expected, atol=1e-6)
    assert "cut to 48 bytes" in capsys.readouterr().err
