import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from capsule.encoders.cache import cache_folder
from capsule.encoders.catalog import describe, resolve
from capsule.encoders.recipe import EncoderEntry, ModelFile, Recipe, modality_of
from capsule.errors import InputError
from capsule.pins import Pin

ENTRY, RECIPE = TypeAdapter(EncoderEntry), TypeAdapter(Recipe)


@pytest.mark.parametrize("row", describe(), ids=lambda row: row.name)
def test_a_built_in_is_documented_and_survives_json(row):
    recipe = resolve(row.name, Path())
    assert all(row)
    assert recipe.modality == modality_of(row.name) == row.modality
    assert RECIPE.validate_json(recipe.model_dump_json()) == recipe
    assert RECIPE.validate_json(recipe.model_dump_json(exclude_none=True)) == recipe
    assert all(file.source.startswith("https://") and "/main/" not in file.source for file in recipe.files)


def test_the_pin_of_elmos_options_is_the_real_files(shared_data):
    assert (
        resolve("elmo", Path()).files[0].matches(Pin.of_file(shared_data / "elmo" / "original-options.json"))
    )


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="nearest is 'minilm'"):
        resolve("MiniLM6", Path())


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("dinvo2", "nearest is 'dinov2'"),
        ({}, "exactly one of"),
        ({"timm": "a/b", "transformers": "a/b"}, "exactly one of"),
        ({"timm": "a/b", "prompt": "query: "}, "not prompt"),
        ({"timm": "a/b", "poling": "cls"}, "poling"),
        ({"word_vectors": "vectors.txt"}, "needs format"),
        ({"timm": "/models/mine"}, "path of this machine"),
        ({"timm": "~/mine"}, "path of this machine"),
    ],
)
def test_a_faulty_entry_is_refused(entry, message):
    with pytest.raises(ValidationError, match=message):
        ENTRY.validate_python(entry)


def test_an_entry_dumps_as_it_was_written():
    written = {"sentence_transformers": "intfloat/e5-small-v2", "prompt": "query: "}
    entry = ENTRY.validate_python(written)
    assert ENTRY.dump_python(entry, exclude_none=True) == written
    assert modality_of(entry) == "text"


@pytest.mark.parametrize("name", ["../outside", "/outside", "a/../../outside", "."])
def test_a_file_cannot_be_placed_outside_the_models_folder(name):
    with pytest.raises(ValidationError):
        ModelFile(name=name, source="weights", sha256="0" * 64)


def test_the_cache_folder_follows_the_environment(monkeypatch, cache, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_folder() == cache
    monkeypatch.delenv("CAPSULE_CACHE")
    assert cache_folder() == tmp_path / "xdg" / "rosetta-capsule"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_folder() == Path.home() / ".cache" / "rosetta-capsule"


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("recipe, catalog, fetch, picture", {"numpy", "huggingface_hub"}),
        ("extract, custom", {"torch", "PIL"}),
    ],
)
def test_importing_stays_light(modules, absent):
    script = f"import sys; from capsule.encoders import {modules}; print(*sys.modules)"
    assert not absent & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
