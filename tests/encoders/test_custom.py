"""Encoders that one manifest entry describes, against their own libraries."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import timm
import torch
import transformers
from gensim.models import KeyedVectors
from PIL import Image
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from capsule.encoders.cache import checked_folder
from capsule.encoders.fetch import fetch
from capsule.errors import InputError, PinError, SetupError
from tests.encoders.support import SMALL, custom, features, unit

VIT = SMALL | {"image_size": 32, "patch_size": 8}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 4}
CONVOLUTIONS = {"hidden_sizes": [8] * 4, "depths": [1] * 4}
SQUARE = {"height": 32, "width": 32}


@pytest.fixture
def scene(camera):
    return camera / "progressive.jpg"


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def save(folder, model_type, config, processor, **settings):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(model_type, **config)).eval()
    processor = getattr(transformers, f"{processor}ImageProcessorPil")(**settings)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@torch.inference_mode()
def test_a_timm_model_from_the_hub(published, scene):
    recipe = published(timm="timm/resnet18.a1_in1k")
    assert all("/main/" not in file.source and file.size for file in recipe.files)
    with checked_folder(recipe) as folder:
        model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0).eval()
    rule = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    assert np.abs(features(recipe, [scene]) - unit(model(rule(Image.open(scene))[None]))).max() < 1e-5


@torch.inference_mode()
def test_a_transformers_model_from_the_hub(published, scene):
    recipe = published(transformers="microsoft/resnet-50")
    with checked_folder(recipe) as folder:
        pixels = transformers.ConvNextImageProcessorPil.from_pretrained(folder)(
            Image.open(scene), return_tensors="pt"
        )
        expected = transformers.AutoModel.from_pretrained(folder)(**pixels).pooler_output.flatten(1)
    assert np.abs(features(recipe, [scene]) - unit(expected)).max() < 1e-5


FAMILIES = {
    "vit": (VIT, "ViT", {"size": SQUARE}),
    "deit": (VIT, "DeiT", {"size": {"height": 39, "width": 39}, "crop_size": SQUARE}),
    "dinov2": (VIT, "Bit", {"size": {"shortest_edge": 35}, "crop_size": SQUARE}),
    "dinov2_with_registers": (VIT, "Bit", {"size": {"shortest_edge": 32}, "crop_size": SQUARE}),
    "vit_msn": (VIT, "ViT", {"size": SQUARE}),
    "swin": (SWIN, "ViT", {"size": SQUARE}),
    "swinv2": (SWIN, "ViT", {"size": SQUARE}),
    "regnet": (CONVOLUTIONS | {"groups_width": 4}, "ConvNext", {"size": {"shortest_edge": 32}}),
    "convnextv2": (CONVOLUTIONS, "ConvNext", {"size": {"shortest_edge": 32}}),
    "mobilenet_v2": (
        {"depth_multiplier": 0.25, "initializer_range": 0.3},
        "MobileNetV2",
        {"size": {"shortest_edge": 36}, "crop_size": SQUARE},
    ),
    "beit": (VIT, "Beit", {"size": SQUARE, "do_center_crop": False}),
    "convnext": (CONVOLUTIONS, "ConvNext", {"size": {"shortest_edge": 384}}),
    "clip": (
        {"vision_config": VIT, "text_config": SMALL},
        "CLIP",
        {"size": {"shortest_edge": 32}, "crop_size": SQUARE},
    ),
    "siglip": ({"vision_config": VIT, "text_config": SMALL}, "Siglip", {"size": SQUARE}),
}


@pytest.mark.parametrize("family", FAMILIES)
@torch.inference_mode()
def test_each_family_gets_its_own_preprocessing_and_pooling(tmp_path, scene, family):
    config, processor, settings = FAMILIES[family]
    model, processor = save(tmp_path / "model", family, config, processor, **settings)
    run = getattr(model, "get_image_features", model)
    output = run(**processor(Image.open(scene), return_tensors="pt"))
    by_class_token = family.startswith(("vit", "deit", "dinov2"))
    expected = output.last_hidden_state[:, 0] if by_class_token else output.pooler_output.flatten(1)
    assert np.abs(features(custom(tmp_path, transformers="./model"), [scene]) - unit(expected)).max() < 1e-5


@torch.inference_mode()
def test_any_transformers_mae_sees_every_patch(tmp_path, scene):
    config = VIT | {"layer_norm_eps": 1e-6}
    model, processor = save(tmp_path / "model", "vit_mae", config, "ViT", size=SQUARE)
    model.config.mask_ratio = 0.0
    expected = model(**processor(Image.open(scene), return_tensors="pt")).last_hidden_state[:, 0]
    assert np.abs(features(custom(tmp_path, transformers="./model"), [scene]) - unit(expected)).max() < 1e-5


def test_what_cannot_be_read_from_the_config_must_be_in_the_entry(tmp_path, scene):
    save(tmp_path / "model", "ijepa", VIT, "ViT", size=SQUARE)
    edit(tmp_path / "model" / "preprocessor_config.json", do_flip_channel_order=True)
    with pytest.raises(InputError, match="give pooling"):
        custom(tmp_path, transformers="./model")
    with pytest.raises(InputError, match="Give `preprocessing`"):
        custom(tmp_path, transformers="./model", pooling="mean")
    rule = {
        "resize": "squash",
        "size": 32,
        "crop": 32,
        "interpolation": "bilinear",
        "mean": [0] * 3,
        "std": [1] * 3,
    }
    assert features(
        custom(tmp_path, transformers="./model", pooling="mean", preprocessing=rule), [scene]
    ).shape == (1, 16)
    with pytest.raises(InputError, match="no class token"):
        features(custom(tmp_path, transformers="./model", pooling="cls", preprocessing=rule), [scene])


@pytest.fixture
def sentence_folder(tmp_path):
    """A tiny BERT with class-token pooling, a dense layer and a default prompt."""
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", "red", "fox", "a"]
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(
        tmp_path / "bert"
    )
    config = transformers.BertConfig(vocab_size=len(words), initializer_range=0.5, **SMALL)
    transformers.BertModel(config).save_pretrained(tmp_path / "bert")
    parts = [modules.Transformer(str(tmp_path / "bert")), modules.Pooling(16, "cls"), modules.Dense(16, 8)]
    model = SentenceTransformer(
        modules=parts, prompts={"query": "query "}, default_prompt_name="query", device="cpu"
    )
    model.save(str(tmp_path / "model"), create_model_card=False)
    return tmp_path / "model"


@pytest.mark.parametrize("prompt", [None, "", "a "])
def test_a_sentence_model_keeps_its_pooling_layers_and_prompt(sentence_folder, prompt):
    recipe, texts = custom(sentence_folder, sentence_transformers=".", prompt=prompt), ["red fox", "fox"]
    assert (recipe.pooling, recipe.max_tokens, recipe.prompt) == (
        "cls",
        512,
        "query " if prompt is None else prompt,
    )
    expected = SentenceTransformer(str(sentence_folder), device="cpu").encode(texts, prompt=prompt)
    assert np.abs(features(recipe, texts) - unit(expected)).max() < 1e-5


def test_the_same_model_by_entry_is_the_built_in_one(published):
    built_in = published("minilm")
    revision = built_in.files[0].source.split("/")[6]
    by_entry = published(sentence_transformers="sentence-transformers/all-MiniLM-L6-v2", revision=revision)
    assert set(by_entry.files) == set(built_in.files)
    assert by_entry.model_dump(exclude={"files"}) == built_in.model_dump(exclude={"files"})


def test_missing_weights_are_never_filled_with_random_ones(sentence_folder, tmp_path, scene):
    save(tmp_path / "vit", "vit", VIT, "ViT", size=SQUARE)
    for entry, member in [({"transformers": "./vit"}, scene), ({"sentence_transformers": "./model"}, "fox")]:
        path = tmp_path / next(iter(entry.values())) / "model.safetensors"
        weights = {name: tensor.clone() for name, tensor in load_file(path).items() if "position" not in name}
        save_file(weights, path)
        with pytest.raises(InputError, match="lack 1 of the weights"):
            features(custom(tmp_path, **entry), [member])


def test_a_models_own_code_is_neither_pinned_nor_run(tmp_path, scene):
    save(tmp_path / "model", "vit", VIT, "ViT", size=SQUARE)
    (tmp_path / "model" / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit(tmp_path / "model" / "config.json", model_type="own", auto_map={"AutoConfig": "own.Config"})
    recipe = custom(tmp_path, transformers="./model", pooling="cls")
    assert "own.py" not in recipe.model_dump_json()
    with pytest.raises(InputError, match="code of its own"):
        features(recipe, [scene])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("config.json", {"attn_implementation": "someone/kernels"}),
        ("sentence_bert_config.json", {"tokenizer_name_or_path": "../bert"}),
        ("sentence_bert_config.json", {"model_args": {"weights_only": False}}),
        ("2_Dense/config.json", {"activation_function": "own.Activation"}),
    ],
)
def test_a_config_cannot_reach_beyond_the_pinned_files(sentence_folder, name, setting):
    edit(sentence_folder / name, **setting)
    with pytest.raises(InputError, match=r"not pinned|code of its own"):
        features(custom(sentence_folder, sentence_transformers="."), ["fox"])


def test_a_run_needs_only_the_cache(tiny, tiny_folder, scene):
    shutil.rmtree(tiny_folder)
    fetch([tiny], tiny_folder.parent)
    assert features(tiny, [scene]).shape == (1, 24)


def test_the_wrong_kind_of_folder_gets_a_hint(tiny_folder):
    with pytest.raises(InputError, match="Try the key `timm`"):
        custom(tiny_folder, transformers=".")
    with pytest.raises(InputError, match=r"no modules\.json"):
        custom(tiny_folder, sentence_transformers=".")
    with pytest.raises(InputError, match="not a folder"):
        custom(tiny_folder, timm="./absent")


def test_locking_checks_small_files_against_the_hubs_listing(server, hub, tmp_path):
    with pytest.raises(SetupError, match="Cannot look up some/model"):
        custom(tmp_path, timm="some/model")
    commit, stated = "a" * 40, hashlib.sha1(b"blob 2\0{}").hexdigest()
    listing = {"id": "some/model", "sha": commit, "siblings": [{"rfilename": "config.json"}]}
    server.replies["/api/models/some/model"] = [json.dumps(listing).encode()]
    server.replies[f"/some/model/resolve/{commit}/config.json"] = [
        (b"[]", {"ETag": stated, "X-Repo-Commit": commit})
    ]
    with pytest.raises(PinError, match=stated):
        custom(tmp_path, timm="some/model")


@pytest.mark.parametrize(
    ("name", "layout"), [("a.txt", "glove"), ("a.vec.gz", "word2vec"), ("a.bin", "word2vec-binary")]
)
def test_word_vectors_in_each_format_keep_accents_and_case(tmp_path, name, layout):
    vectors = KeyedVectors(4)
    vectors.add_vectors(["caf\xe9", "Paris", "paris", "हिन्दी"], np.eye(4))
    vectors.save_word2vec_format(
        str(tmp_path / name), binary="binary" in layout, write_header=layout != "glove"
    )
    found = features(
        custom(tmp_path, word_vectors=name, format=layout), ["Cafe\u0301", "Paris", "PARIS", "हिन्दी"]
    )
    assert np.array_equal(found, np.eye(4))


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("2 3\na 1 2 3\nb 4 5 6\n", "glove"),
        ("a 1 2 3\nb 4 5 6\n", "word2vec"),
        ("3 3\na 1 2 3\nb 4 5 6\n", "word2vec"),
        ("2 2\na 0.10 0.20\nb 0.30 0.40\n", "word2vec-binary"),
        ("b 1 2 3\na 4\n", "glove"),
        ("a nan 2 3\n", "glove"),
    ],
    ids=["header", "no header", "cut short", "text as binary", "short row", "not a number"],
)
def test_word_vectors_that_would_be_misread_are_refused(tmp_path, content, layout):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(InputError):
        features(custom(tmp_path, word_vectors="a.txt", format=layout), ["a"])


def test_real_vectors_load_although_some_of_their_words_are_not_utf8(tmp_path, shared_data):
    source = shutil.copy(shared_data / "glove" / "glove.6B.50d.sample.txt", tmp_path / "vectors.txt")
    word, *numbers = source.read_bytes().splitlines()[0].decode().split()
    found = features(custom(tmp_path, word_vectors="vectors.txt", format="glove"), [word])
    expected = np.array(numbers, dtype=float)
    assert found[0] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-6)
