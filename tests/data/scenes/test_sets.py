import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from capsule.data.scenes import pooling, segments
from capsule.errors import InputError
from capsule.study.lock import open_protocol
from tests.conftest import ROOT, assert_replays
from tests.encoders.conftest import cache, tiny_folder  # noqa: F401

WORDS = ["red", "green", "blue", "grey"]
STUDY = """
name = "scenes"
analysis = "match"
[items]
pictures = "photos"
{items}
[x]
a = {{ encoder = {{ timm = "./tiny" }}, sets = {sets} }}
[y.b]
encoder = {{ word_vectors = "./words.txt", format = "glove" }}
sets = {{ width = 3, discriminant = 0.5 }}
"""
REGIONS = 'table = "regions.json"\nlayout = "visual-genome"'


def two_part_grid():
    """The top quarter points along the first axis, and the rest along the second."""
    grid = np.random.default_rng(0).normal(scale=0.02, size=(16, 16, 3))
    grid[:4, :, 0] += 1
    grid[4:, :, 1] += 1
    return grid


def test_spectral_segments_find_the_parts():
    found = segments.spectral(two_part_grid(), 2, 0)
    assert found[np.argsort(-found[:, 0])] == pytest.approx(np.eye(3)[:2], abs=0.02)
    assert np.allclose(segments.spectral(np.ones((16, 16, 4)), 6, 0), 0.5)


def test_a_box_weighs_patches_by_its_cover():
    found = segments.boxed(two_part_grid(), [(0, 0, 1, 0.25), (0.2, 0.15, 0.9, 0.55)])
    assert found == pytest.approx(np.array([[1, 0, 0], [0.25, 0.75, 0]]), abs=0.02)


def test_the_discriminant_keeps_what_tells_scenes_apart():
    rng = np.random.default_rng(0)
    sides = np.repeat([-1, 1], 20)
    sets = [rng.normal(size=(8, 3)) * [0.05, 1, 1] + [0.3 * side, 0, 0] for side in sides]
    assert abs(pooling.pool(sets, 1, 0.5)[:, 0] @ sides) == 40
    assert abs(pooling.pool(sets, 1, None)[:, 0] @ sides) < 15
    with pytest.raises(InputError, match="several different"):
        pooling.pool([members[:1] for members in sets], 1, 0.5)
    with pytest.raises(InputError, match="only 3 values"):
        pooling.pool(sets, 4, None)


@pytest.fixture
def run(capsule, tiny_folder):  # noqa: F811
    """Six pictures of two coloured halves, and descriptions that also cover a seventh."""
    halves = [(left, right) for index, left in enumerate(WORDS) for right in WORDS[index + 1 :]]
    Path("photos").mkdir()
    for index, (left, right) in enumerate(halves):
        picture = Image.new("RGB", (80, 40), left)
        picture.paste(right, (40, 0, 80, 40))
        picture.save(f"photos/{index}.png")
    halves.append(("red", "red"))
    box = {"y": 0, "width": 45, "height": 50}
    scenes = [
        {"id": index, "regions": [{"phrase": word, "x": 40 * k, **box} for k, word in enumerate(pair)]}
        for index, pair in enumerate(halves)
    ]
    Path("regions.json").write_text(json.dumps(scenes))
    lines = [f"{index}.png,{word}" for index, pair in enumerate(halves) for word in pair]
    Path("captions.csv").write_text("\n".join(["image,caption", *lines]))
    vectors = np.random.default_rng(0).normal(size=(4, 5)).astype(str)
    Path("words.txt").write_text(
        "".join(" ".join([w, *v]) + "\n" for w, v in zip(WORDS, vectors, strict=True))
    )

    def call(items, sets):
        Path("study.toml").write_text(STUDY.format(items=items, sets=sets))
        locked = capsule("lock", ".")
        return locked if locked.returncode else capsule("run", ".", "--json")

    return call


@pytest.mark.parametrize(
    ("items", "sets"),
    [(REGIONS, "{ boxes = true }"), ('table = "captions.csv"\nskip_absent = true', "{ segments = 2 }")],
)
def test_scenes_run_from_regions_or_captions(run, items, sets):
    finished = run(items, sets)
    assert finished.returncode == 0, finished.stderr
    result = json.loads(finished.stdout)
    assert result["n"] == 6 and result["truth_pearson"] is not None
    recipe = json.loads(Path("protocol.lock.json").read_text())["encoders"]["x/a"]
    assert (recipe["pooling"], recipe["preprocessing"]["resize"]) == ("patches", "squash")
    assert_replays(result["record"])


def test_bad_scenes_name_their_cause(run):
    assert "no picture 6.png" in run('table = "captions.csv"', "{ segments = 2 }").stderr
    assert "visual-genome" in run('table = "captions.csv"', "{ boxes = true }").stderr
    assert "needs segments or boxes" in run(REGIONS, "{ width = 2 }").stderr
    regions = Path("regions.json")
    regions.write_text(regions.read_text().replace('"y": 0', '"y": 400'))
    assert "no box within its picture" in run(REGIONS, "{ boxes = true }").stderr
    regions.write_text('[{"id": 1, "regions": [{"phrase": "red"}]}]')
    assert "not in the layout" in run(REGIONS, "{ boxes = true }").stderr


@pytest.mark.parametrize("folder", sorted(ROOT.glob("manifests/scenes-*")), ids=lambda path: path.name)
def test_the_bundled_protocols_are_locked(folder):
    manifest, protocol = open_protocol(folder)
    assert {protocol.encoders[f"x/{name}"].pooling for name in manifest.x} == {"patches"}
