"""Holds our ELMo to allennlp. `make oracle` builds allennlp's environment and runs this file."""

import json
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from capsule.encoders.cache import checked_folder, is_cached
from capsule.encoders.catalog import resolve
from capsule.encoders.elmo import Elmo
from capsule.encoders.extract import extract
from capsule.encoders.words import split
from tests.encoders.support import elmo_recipe, unit

HERE = Path(__file__).parent
ALLENNLP_PYTHON = HERE.parent.parent / ".venv" / "allennlp" / "bin" / "python"
TOLERANCE = 1e-5
TEXTS = [
    "cat",
    "coffee cup",
    "a rocket's launch in 2015",
    "tea cup",
    "Crème brûlée, 東京",
    "x" * 70,
    "a child in a pink dress is climbing up a set of stairs in an entry way while two dogs watch from below",
]


def write_random_weights(options, path):
    """The published file's layout, with weights large enough to reach both clipping limits."""
    cnn, lstm = (json.loads(options.read_text())[part] for part in ("char_cnn", "lstm"))
    letter, width = cnn["embedding"]["dim"], sum(count for _, count in cnn["filters"])
    cell, state = lstm["dim"], lstm["projection_dim"]
    shapes = {"char_embed": (261, letter), "CNN_proj/W_proj": (width, state), "CNN_proj/b_proj": (state,)}
    for i, (span, count) in enumerate(cnn["filters"]):
        shapes |= {f"CNN/W_cnn_{i}": (1, span, letter, count), f"CNN/b_cnn_{i}": (count,)}
    for i in range(cnn["n_highway"]):
        for part in ("carry", "transform"):
            shapes |= {f"CNN_high_{i}/W_{part}": (width, width), f"CNN_high_{i}/b_{part}": (width,)}
    for direction in range(2):
        for layer in range(lstm["n_layers"]):
            group = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
            shapes |= {f"{group}/W_0": (2 * state, 4 * cell), f"{group}/B": (4 * cell,)}
            shapes[f"{group}/W_P_0"] = (cell, state)
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for name, shape in shapes.items():
            inputs = 1 if name == "char_embed" else np.prod(shape[:-1])
            gain = 3 if name.endswith("W_P_0") else 1
            file[name] = (random.standard_normal(shape, np.float32) * gain / inputs**0.5).astype(np.float32)


@pytest.fixture(params=["toy", "full size, random weights", "published"])
def model_files(request, shared_data, tmp_path):
    if request.param == "toy":
        yield shared_data / "elmo" / "options.json", shared_data / "elmo" / "lm_weights.hdf5"
    elif request.param == "published":
        recipe = resolve("elmo", tmp_path)
        if not all(map(is_cached, recipe.files)):
            pytest.skip("the published ELMo is not in the cache; running a study that uses it puts it there")
        with checked_folder(recipe) as folder:
            yield [folder / file.name for file in recipe.files]
    else:
        options = shared_data / "elmo" / "original-options.json"
        write_random_weights(options, tmp_path / "weights.hdf5")
        yield options, tmp_path / "weights.hdf5"


def test_elmo_agrees_with_allennlp_whatever_came_before(model_files, tmp_path, monkeypatch):
    sentences = [split(text, "unicode")[0] for text in TEXTS]
    (tmp_path / "sentences.json").write_text(json.dumps(sentences))
    arguments = [*model_files, tmp_path / "sentences.json", tmp_path / "out.npz"]
    subprocess.run([ALLENNLP_PYTHON, HERE / "allennlp_elmo.py", *arguments], check=True)
    expected = list(np.load(tmp_path / "out.npz").values())

    model = Elmo(*model_files, "cpu")
    pairs = zip(sentences, expected, strict=True)
    by_token = max(np.abs(model.top_layer([words])[0].numpy() - layer).max() for words, layer in pairs)

    vectors = {text: unit(layer.mean(axis=0)) for text, layer in zip(TEXTS, expected, strict=True)}
    by_feature = 0.0
    for run, texts in enumerate([TEXTS, TEXTS[::-1], TEXTS[3:4]]):
        monkeypatch.setenv("CAPSULE_CACHE", str(tmp_path / f"cache{run}"))
        recipes = {"elmo": elmo_recipe(*model_files, words="unicode")}
        found = extract(recipes, {text[:12]: [text] for text in texts}, "cpu")["elmo"]
        by_feature = max(by_feature, np.abs(found - [vectors[text] for text in texts]).max())
    print(f"\nLargest difference from allennlp: {by_token:.1e} in a token, {by_feature:.1e} in a feature")
    assert by_token < TOLERANCE
    assert by_feature < TOLERANCE
