"""What each version of our own computation gives, on every path from an input to a feature.

`golden_vectors/MODALITY-VERSION.json` holds it. After raising a `COMPUTATION_VERSION`, or adding a case, run

    python -m tests.encoders.golden

which adds the cases that are missing and never changes one. Weights come from NumPy's frozen legacy
generator, so that no library's initialisation enters them.
"""

import json
import os
import tempfile
import zlib
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from gensim.models import KeyedVectors
from PIL import Image
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from capsule.encoders.batches import batches_of
from capsule.encoders.extract import extract
from capsule.encoders.feature_cache import COMPUTATION_VERSION, FeatureCache
from capsule.encoders.recipe import CheckpointRecipe
from capsule.encoders.repository import pin_file
from capsule.errors import InputError
from tests.conftest import ROOT
from tests.encoders.support import SMALL, TINY_VIT, custom, elmo_recipe, picture, save_tiny_timm

DATA = ROOT.parent / "shared" / "data"
VIT = SMALL | {"image_size": 32, "patch_size": 8}
CROPPED = {"resize": "short-side", "size": 37, "crop": 32, "interpolation": "bicubic"}
CROPPED |= {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "red", "fox", "Fox", "caf\xe9", "fox's", "2"]
TEXTS = ["a red Fox", "fox fox red", "Cafe\u0301 fox\u2019s 2", "red zebra", "zebra", "\u6771\u4eac", " "]
TEXTS += ["a " * 20, "red " + "x" * 60]


def draws(name, shape):
    return np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)


def seeded(weights):
    """Matrices keep activations near unit size, and a normalisation's scale and variance are near 1."""

    def tensor(name, shape):
        values = draws(name, shape)
        if len(shape) > 1:
            return values / np.sqrt(np.prod(shape[1:]))
        return values / 10 + name.endswith(("weight", "running_var", "lambda1"))

    return {
        name: torch.tensor(tensor(name, old.shape), dtype=old.dtype) if old.is_floating_point() else old
        for name, old in weights.items()
    }


def reseed(folder):
    for path in folder.rglob("*.safetensors"):
        save_file(seeded(load_file(path)), path, {"format": "pt"})


def drawn_pictures(folder):
    """Wide, tall, and a strip too long to enlarge whole. The first two leave an odd margin to a crop."""
    shapes = {"wide": (40, 64, 3), "tall": (70, 44, 3), "strip": (2, 1000, 3)}
    for name, shape in shapes.items():
        pixels = (128 + 60 * draws(name, shape)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{name}.png")
    return {name: picture(folder / f"{name}.png") for name in shapes}


def of_timm(folder, pooling="pooled", **preprocessing):
    reseed(save_tiny_timm(folder, num_classes=5))
    return custom(folder, timm=".", pooling=pooling, preprocessing=CROPPED | preprocessing)


def of_transformers(folder, pooling, model_type="vit", config=VIT):
    config = transformers.AutoConfig.for_model(model_type, **config)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    reseed(folder)
    return custom(folder, transformers=".", pooling=pooling, preprocessing=CROPPED)


def of_checkpoint(folder, layout):
    architecture, arguments = ("resnet10t", {}) if layout == "moco" else ("vit_tiny_patch16_224", TINY_VIT)
    weights = seeded(timm.create_model(architecture, num_classes=0, **arguments).state_dict())
    query_encoder = {f"module.encoder_q.{name}": tensor for name, tensor in weights.items()}
    saved = {"dino": weights, "mae": {"model": weights}, "moco": {"state_dict": query_encoder}}[layout]
    torch.save(saved, folder / "model.pth", _use_new_zipfile_serialization=layout != "moco")
    return CheckpointRecipe(
        loader="timm-checkpoint",
        files=[pin_file("model.pth", "model.pth", folder)],
        layout=layout,
        architecture=architecture,
        arguments=arguments,
        preprocessing=CROPPED,
        pooling="pooled" if layout == "moco" else "cls",
    )


def of_sentences(folder, pooling):
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(WORDS)}).save_pretrained(
        folder / "bert"
    )
    config = transformers.BertConfig(vocab_size=len(WORDS), **SMALL)
    transformers.BertModel(config).save_pretrained(folder / "bert")
    parts = [modules.Transformer(str(folder / "bert")), modules.Pooling(16, pooling), modules.Dense(16, 8)]
    SentenceTransformer(modules=parts, device="cpu").save(str(folder / "model"), create_model_card=False)
    reseed(folder / "model")
    return custom(folder, sentence_transformers="./model", prompt="a ", max_tokens=12)


def of_word_vectors(folder, file_format, words):
    vectors = KeyedVectors(6)
    vectors.add_vectors(WORDS, draws("words", (len(WORDS), 6)))
    vectors.save_word2vec_format(
        str(folder / "vectors"), binary="binary" in file_format, write_header=file_format != "glove"
    )
    return custom(folder, word_vectors="vectors", format=file_format, words=words)


def of_elmo(folder):
    return elmo_recipe(DATA / "elmo" / "options.json", DATA / "elmo" / "lm_weights.hdf5")


# Each case makes a recipe in an empty folder.
CASES = {
    **{f"timm {p}": partial(of_timm, pooling=p) for p in ("cls", "mean", "pooled", "projection", "patches")},
    **{f"timm {i}": partial(of_timm, interpolation=i) for i in ("nearest", "bilinear", "lanczos")},
    "timm squash": partial(of_timm, resize="squash"),
    "timm floor": partial(of_timm, margin="floor"),
    "camera files": of_timm,
    **{
        f"transformers {p}": partial(of_transformers, pooling=p) for p in ("cls", "mean", "pooled", "patches")
    },
    "transformers projection": partial(
        of_transformers,
        pooling="projection",
        model_type="clip",
        config={"vision_config": VIT, "text_config": SMALL},
    ),
    "checkpoint transformers-mae": partial(of_transformers, pooling="cls", model_type="vit_mae"),
    **{f"checkpoint {name}": partial(of_checkpoint, layout=name) for name in ("dino", "mae", "moco")},
    **{f"sentences {p}": partial(of_sentences, pooling=p) for p in ("cls", "mean")},
    "glove ascii": partial(of_word_vectors, file_format="glove", words="ascii"),
    "word2vec unicode": partial(of_word_vectors, file_format="word2vec", words="unicode"),
    "word2vec-binary unicode": partial(of_word_vectors, file_format="word2vec-binary", words="unicode"),
    "elmo": of_elmo,
}


def compute(case, folder):
    """The modality, and for each input its problem, or its note and four projections of its vector."""
    recipe = CASES[case](folder)
    if case == "camera files":
        paths = sorted((DATA / "camera-files").iterdir())
        members = {path.name: picture(path, 0.2 if path.suffix == ".mp4" else None) for path in paths}
    else:
        members = drawn_pictures(folder) if recipe.modality == "image" else {text: text for text in TEXTS}
    items = {name: [member] for name, member in members.items()}
    # Some of the texts have a problem, which is cached before it is raised.
    with suppress(InputError) if recipe.modality == "text" else nullcontext():
        extract({"model": recipe}, items, "cpu")
    cache, found = FeatureCache(recipe, "cpu"), {}
    for batch in batches_of(items):
        for member, outcome in zip(batch.members, cache.get(batch), strict=True):
            name = member if isinstance(member, str) else member.file.path.name
            if isinstance(outcome, str):
                found[name] = [outcome]
            else:
                projected = draws("projection", (4, len(outcome.vector))) @ outcome.vector
                found[name] = [outcome.note, *projected.round(6).tolist()]
    return recipe.modality, found


def path_of(modality):
    return Path(__file__).with_name("golden_vectors") / f"{modality}-{COMPUTATION_VERSION[modality]}.json"


def recorded(modality):
    return json.loads(path_of(modality).read_bytes()) if path_of(modality).exists() else {}


def record_missing_cases():
    for case in CASES:
        with tempfile.TemporaryDirectory() as model, tempfile.TemporaryDirectory() as cache:
            os.environ["CAPSULE_CACHE"] = cache
            modality, found = compute(case, Path(model))
        cases = {case: found} | recorded(modality)
        lines = [f"{json.dumps(name)}: {json.dumps(cases[name])}" for name in sorted(cases)]
        path_of(modality).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record_missing_cases()
