import json
from pathlib import Path

import numpy as np
import pytest

from capsule.data.scenes import render, world
from capsule.study.manifest import read_manifest
from tests.conftest import ROOT, assert_replays

REFERENCE = ROOT / "features/synthetic-ladders/reference"


def test_segments_show_what_was_drawn():
    for index, scene in enumerate(render.draw_scenes(40, 3)):
        segments = world.describe(render.picture(scene, 3, index))
        assert len(segments) == render.COUNTS[scene.copies]
        for segment in segments:
            assert segment.colour == pytest.approx([*render.COLOURS.values()][scene.colour], abs=0.06)
            assert np.exp(segment.log_area[0]) == pytest.approx([*render.AREAS.values()][scene.size], rel=0.2)


def test_the_manifests_factors_are_the_captions_blocks():
    factors = read_manifest(ROOT / "manifests/synthetic-ladders").match.factors
    for scene in render.draw_scenes(20, 0):
        blocks = [
            render.caption(scene)[slice(*factors[name])] for name in ("shape", "colour", "size", "count")
        ]
        assert [block.tolist().index(1) for block in blocks] == [*scene]


def test_the_reference_holds_the_world_that_is_rendered_now():
    seen = world.observe(256, 0)
    assert (seen["captions"] == np.load(REFERENCE / "features/y/captions.npy")).all()
    assert len(np.unique(seen["captions"], axis=0)) == 256
    assert np.abs(seen["pixels"] - np.load(REFERENCE / "features/x/pixels.npy")).max() < 1e-3


def test_another_world_runs_from_a_manifest(capsule):
    manifest = (
        'name = "w"\nanalysis = "match"\nitems.world = { scenes = 40, seed = 7 }\n'
        'x.a.world = "pixels"\ny.b.world = "captions"\nmatch = { zscore = true, effort = 0.02 }'
    )
    Path("study.toml").write_text(manifest)
    assert capsule("lock", ".").returncode == 0
    result = json.loads(capsule("run", ".", "--json").stdout)
    assert result["n"] == 40 and result["correct"] >= 36
    assert_replays(result["record"])
    Path("study.toml").write_text(manifest.replace('world = "captions"', 'encoder = "mpnet"'))
    assert "go together" in capsule("lock", ".").stderr
