"""The feature cache's key changes with whatever changes a feature, and with nothing else."""

import json
import platform
import shutil
import subprocess
import sys
from typing import get_args

import pytest

from capsule.encoders import batches, feature_cache
from capsule.encoders.feature_cache import FeatureCache
from capsule.encoders.recipe import CheckpointRecipe, ImagePooling, VectorFormat
from tests.conftest import ROOT
from tests.encoders import golden
from tests.encoders.support import features

ADVICE = (
    "Cached features no longer agree with the code. If that is meant, raise COMPUTATION_VERSION[{!r}] in "
    "capsule/encoders/feature_cache.py. Then run `python -m tests.encoders.golden`."
)


@pytest.mark.parametrize("case", golden.CASES)
def test_no_feature_changes_unless_the_version_does(case, tmp_path, request):
    if case in ("camera files", "elmo"):
        request.getfixturevalue("shared_data")
    if case == "camera files" and platform.machine() != "x86_64":
        pytest.skip("lossy decoders may round differently on another kind of processor")
    modality, found = golden.compute(case, tmp_path)
    expected = {
        name: pytest.approx(row, abs=2e-5) for name, row in golden.recorded(modality).get(case, {}).items()
    }
    assert found == expected, ADVICE.format(modality)


def test_every_loader_and_choice_has_a_golden_case():
    layouts = get_args(CheckpointRecipe.model_fields["layout"].annotation)
    assert {f"checkpoint {layout}" for layout in layouts} <= golden.CASES.keys()
    poolings = {f"{loader} {p}" for loader in ("timm", "transformers") for p in get_args(ImagePooling)}
    assert poolings <= golden.CASES.keys()
    assert set(get_args(VectorFormat)) <= {case.split()[0] for case in golden.CASES}
    covered = {"timm", "timm-checkpoint", "transformers", "sentence-transformers", "word-vectors", "elmo"}
    assert feature_cache.LIBRARIES_OF_LOADER.keys() == covered


def test_editing_a_comment_keeps_the_cache(tiny, photos, tmp_path):
    expected = features(tiny, photos[:1])
    edited = tmp_path / "edited"
    shutil.copytree(ROOT / "capsule", edited / "capsule", ignore=shutil.ignore_patterns("__pycache__"))
    for source in edited.glob("capsule/encoders/*.py"):
        source.write_text(f"{source.read_text()}# A new comment.\n")
    script = f"""
import sys
from pathlib import Path
sys.path[:0] = [{str(edited)!r}, {str(ROOT)!r}]
from capsule.encoders import recipe
from tests.encoders.support import features
assert "A new comment" in Path(recipe.__file__).read_text()
tiny = recipe.TimmRecipe.model_validate_json({tiny.model_dump_json()!r})
print(features(tiny, [Path({str(photos[0])!r})]).tolist())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == expected.tolist()
    assert done.stderr == "model: 1 of 1 features are in the cache\n"


def test_a_model_keeps_its_features_when_it_moves(tiny):
    moved = tuple(file.model_copy(update={"source": f"elsewhere/{file.name}"}) for file in tiny.files)
    assert (
        FeatureCache(tiny.model_copy(update={"files": moved}), "cpu").folder
        == FeatureCache(tiny, "cpu").folder
    )


def test_a_new_version_for_texts_keeps_the_features_of_pictures(tiny, monkeypatch):
    before = FeatureCache(tiny, "cpu").folder
    monkeypatch.setitem(feature_cache.COMPUTATION_VERSION, "text", 0)
    assert FeatureCache(tiny, "cpu").folder == before


def test_whatever_can_change_a_vector_changes_the_key(tiny, monkeypatch):
    other_weights = (tiny.files[0], tiny.files[1].model_copy(update={"sha256": "0" * 64}))
    other_crop = tiny.preprocessing.model_copy(update={"crop": 16})
    changes = [{}, {"files": other_weights}, {"pooling": "mean"}, {"preprocessing": other_crop}]
    folders = [FeatureCache(tiny.model_copy(update=change), "cpu").folder for change in changes]
    folders += [FeatureCache(tiny, "cuda").folder, FeatureCache(tiny, "cuda", 3).folder]
    for change in (
        lambda: monkeypatch.setitem(batches.MICRO_BATCH_SIZE, ("image", "cuda"), 7),
        lambda: monkeypatch.setitem(feature_cache.COMPUTATION_VERSION, "image", 0),
        lambda: monkeypatch.setattr(feature_cache, "version", lambda library: "another"),
        lambda: monkeypatch.setattr(platform, "machine", lambda: "another"),
    ):
        change()
        folders.append(FeatureCache(tiny, "cuda").folder)
    assert len(set(folders)) == len(folders)
