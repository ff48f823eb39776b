"""The built-in encoders, with their real weights, against their publishers' own implementations."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from sentence_transformers import SentenceTransformer
from torchvision import transforms

from capsule.encoders.cache import checked_folder
from capsule.encoders.extract import extract
from capsule.errors import InputError
from tests.encoders.support import features, standardised, trial_pixels, unit

TOLERANCE = 1e-5
TEXTS = [
    "cat",
    "coffee cup",
    "tea cup",
    "A child in a pink dress is climbing up a set of stairs .",
    "Crème brûlée",
]


@pytest.fixture
def scenes(camera):
    """Neither is square, so that the crop matters. The second leaves an odd margin."""
    return [camera / "progressive.jpg", camera / "icc-profile-srgb.jpg"]


def distance(a, b):
    return 1 - (unit(a) * unit(b)).sum(axis=1)


@torch.inference_mode()
def test_dino_is_the_class_token_under_the_trials_rule_and_not_timms(published, scenes):
    import timm

    recipe = published("dino")
    with checked_folder(recipe) as folder:
        model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    found = features(recipe, scenes)
    assert np.abs(found - unit(model(trial_pixels(scenes)))).max() < TOLERANCE
    timms_rule = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    assert distance(found[:1], model(timms_rule(Image.open(scenes[0]))[None])) > 1e-3


@torch.inference_mode()
def test_mae_sees_every_patch_and_gives_the_same_vector_twice(published, scenes, cache):
    recipe = published("mae")
    # The original's epsilon; transformers' config has 1e-12.
    config = transformers.ViTMAEConfig(mask_ratio=0.0, layer_norm_eps=1e-6)
    with checked_folder(recipe) as folder:
        model = transformers.ViTMAEModel.from_pretrained(folder, config=config).eval()
    found = features(recipe, scenes)
    assert np.abs(found - unit(model(trial_pixels(scenes)).last_hidden_state[:, 0])).max() < TOLERANCE
    shutil.rmtree(cache / "features")
    assert np.array_equal(features(recipe, scenes), found)
    model.config.mask_ratio = 0.75
    torch.manual_seed(0)
    assert distance(found, model(trial_pixels(scenes)).last_hidden_state[:, 0]).min() > 1e-3


@pytest.mark.parametrize("name", ["dinov2", "dinov2-small"])
@torch.inference_mode()
def test_dinov2_is_the_mean_token_of_the_squashed_picture(published, scenes, name):
    recipe = published(name)
    with checked_folder(recipe) as folder:
        model = transformers.Dinov2Model.from_pretrained(folder).eval()
    rule = transforms.Compose([transforms.Resize((224, 224)), standardised])
    expected = model(torch.stack([rule(Image.open(path)) for path in scenes])).last_hidden_state.mean(dim=1)
    assert np.abs(features(recipe, scenes) - unit(expected)).max() < TOLERANCE


def test_pictures_agree_across_batch_sizes_and_with_features_computed_elsewhere(published, photos, cache):
    recipe, folder = published("dinov2-small"), photos[0].parent.parent
    together = features(recipe, photos[:4])
    shutil.rmtree(cache / "features")
    assert np.abs(features(recipe, photos[:4], micro_batch_size=1) - together).max() < TOLERANCE
    names = (folder / "names.txt").read_text().split()
    stored = np.load(folder / "dinov2-small.npy")[[names.index(path.name) for path in photos[:4]]]
    assert distance(together, stored).max() < TOLERANCE


def test_a_photograph_stored_sideways_has_the_upright_ones_features(published, camera, tmp_path):
    Image.fromarray(np.asarray(Image.open(camera / "orientation-6.jpg"))).save(tmp_path / "ignored.bmp")
    paths = [camera / "orientation-1.jpg", camera / "orientation-6.jpg", tmp_path / "ignored.bmp"]
    found = features(published("dinov2-small"), paths)
    turned, ignored = distance(found[:1], found[1:])
    assert turned < ignored / 4  # Not zero: each file has its own digit drawn on it.


@pytest.mark.parametrize("name", ["mpnet", "minilm"])
@torch.inference_mode()
def test_a_sentence_model_follows_its_model_card_at_any_batch_size(published, cache, name):
    recipe = published(name)
    with checked_folder(recipe) as folder:
        model, tokenizer = (
            kind.from_pretrained(folder) for kind in (transformers.AutoModel, transformers.AutoTokenizer)
        )
        library = SentenceTransformer(str(folder), device="cpu")
        assert (
            json.loads((folder / "sentence_bert_config.json").read_text())["max_seq_length"]
            == recipe.max_tokens
        )
    found = features(recipe, TEXTS)
    alone = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(dim=0) for text in TEXTS]
    assert np.abs(found - unit(torch.stack(alone))).max() < TOLERANCE
    assert np.abs(found - library.encode(TEXTS)).max() < TOLERANCE
    shutil.rmtree(cache / "features")
    assert np.abs(features(recipe, TEXTS[::-1], micro_batch_size=1)[::-1] - found).max() < TOLERANCE


def test_what_a_sentence_model_cannot_read_is_told_by_item_on_every_run(published, capsys):
    recipes = {"minilm": published("minilm")}
    items = {"essay": ["word " * 300], "pet": ["dog \N{DOG}"], "plain": ["caf\xe9"], "apart": ["cafe\u0301"]}
    for _ in range(2):
        capsys.readouterr()
        found = extract(recipes, items, "cpu")["minilm"]
        notes = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Item")]
        assert [note.split("'")[1] for note in notes] == ["essay", "pet"]
        assert "first 256 of its 302 tokens" in notes[0]
    assert np.array_equal(found[2], found[3])
    with pytest.raises(InputError, match=r"Item 'emoji'.*vocabulary"):
        extract(recipes, {"emoji": ["\N{DOG}"]}, "cpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("name", ["dino", "mae", "dinov2", "mpnet", "minilm"])
def test_the_gpu_agrees_with_the_cpu(published, photos, name):
    recipe = published(name)
    members = photos[:4] if recipe.modality == "image" else TEXTS
    assert np.abs(features(recipe, members, "cuda") - features(recipe, members)).max() < TOLERANCE
