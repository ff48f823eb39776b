"""No scored pair has a near-copy, on either side, among the pairs that a map is fitted on."""

from pathlib import Path

import numpy as np
import pytest
import tomli_w

import capsule as api
from capsule.analyses.align.rows import split
from capsule.analyses.align.rows.copies import NearCopies, PairCopies
from tests.align.conftest import QUICK
from tests.conftest import ROOT, assert_replays

THINGS = {
    "replicates": np.repeat(np.arange(100), 5),
    "popular items": np.repeat(np.arange(154), [160, 80, 40, 20] + [1] * 150),
}


def noise(things, jitters, width=32):
    """Independent sides, whose rows recur together."""
    rng = np.random.default_rng(0)
    return [
        rng.normal(size=(things.max() + 1, width))[things] + jitter * rng.normal(size=(len(things), width))
        for jitter in jitters
    ]


@pytest.mark.parametrize("jitters", [(1e-6, 1e-6), (0, 0.3), (1, 0), (0.03, 0.03), (0.1, 0.1)])
@pytest.mark.parametrize("kind", THINGS)
def test_noise_that_recurs_is_not_alignable(kind, jitters):
    result = api.align(*noise(THINGS[kind], jitters), **QUICK)
    assert (result.verdict, result.grade) == ("neither works", "none")


def test_a_few_dozen_things_that_recur_closely_are_not_alignable():
    result = api.align(*noise(np.repeat(np.arange(45), 5), (0.01, 0.01), width=64), **QUICK)
    assert (result.verdict, result.grade) == ("neither works", "none")


def test_ignoring_them_flatters_and_says_so():
    result = api.align(*noise(THINGS["replicates"], (0, 0.3)), near_copies="ignore", **QUICK)
    assert result.verdict == "only paired works" and "not kept apart" in " ".join(str(result).split())
    assert_replays(result.path)


@pytest.mark.parametrize("known", [0, 7])
@pytest.mark.parametrize("holdout", ["fifth", 0, 11, "part"])
@pytest.mark.parametrize("seed", range(3))
def test_no_thing_is_both_scored_and_trained_on(holdout, known, seed):
    """Some things recur on x alone, some on y alone, and some on both."""
    rng = np.random.default_rng(seed)
    things = rng.integers(400, size=(2, 1_500))
    things[1, :500] = things[0, :500]
    x, y = (noise(own, [1e-4], 48)[0] for own in things)
    truth = np.column_stack([np.arange(1_500)] * 2)
    held = rng.random(1_500) < 0.1 if holdout == "part" else holdout
    made = split.paired(1_500, 1_500, truth, known, held, seed, (x, y), PairCopies(x, y))
    for own in things:
        scored = own[made.scored[:, 0]]
        assert len(set(scored)) == len(scored) >= 11
        assert not set(scored) & set(own[(made.known if holdout == 0 else made.training)[:, 0]])
    if holdout == "part":
        assert held[made.scored[:, 0]].all() and not held[made.fit[:, 0]].any()


def test_the_copies_of_a_pair_that_is_not_scored_are_still_fitted():
    result = api.align(*noise(THINGS["replicates"], (0, 0.3)), **QUICK)
    cell = result.cell()
    assert (cell["scored_pairs"], cell["near_copies"], cell["fits"]["blind"]["rows"]["x"]) == (20, 80, 200)
    assert "80 pairs only repeat others, or nearly" in str(result)
    assert_replays(result.path)


@pytest.mark.parametrize("width", [3, 20, 200])
def test_the_quick_count_is_the_plain_one(width):
    rng = np.random.default_rng(width)
    rows = rng.normal(size=(300, width))[rng.integers(300, size=700)] + 0.02 * rng.normal(size=(700, width))
    copies, some, others = NearCopies(rows), np.arange(500), np.arange(200, 700)
    expected = (copies.near(some, others) & (some[:, None] != others)).sum(axis=1)
    assert expected.any() and not expected.all() and (copies.counts(some, others) == expected).all()


def test_distinct_real_rows_are_not_taken_for_copies(shared_data):
    files = [*shared_data.glob("pbmc/*.npy"), *(ROOT / "manifests/digits").glob("*.npy")]
    for file in [*files, *shared_data.glob("suite/things-two-groups/*.npy")]:
        every = np.arange(len(rows := np.load(file)))
        assert not NearCopies(rows.astype(np.float32)).counts(every, every).any(), file


def test_a_side_of_class_names_is_refused_with_the_option_that_allows_it():
    x, y = noise(np.arange(200) % 4, (1, 0))
    with pytest.raises(api.CapsuleError, match="--near-copies ignore"):
        api.align(x, y, **QUICK)
    assert api.align(x, y, near_copies="ignore", **QUICK).grade != "items"


def designed(things, **settings):
    """The last hundred rows are scored."""
    Path("study").mkdir()
    for side, rows in zip("xy", noise(things, (0, 0.3)), strict=True):
        np.save(f"study/{side}", rows)
    parts = ["fit"] * (len(things) - 100) + ["test"] * 100
    Path("study/items.csv").write_text("id,part\n" + "".join(f"r{k},{p}\n" for k, p in enumerate(parts)))
    design = {
        "sets": {name: {"part": name} for name in ("fit", "test")},
        "fits": {"ridge": {"kind": "ridge", "x": "fit", "y": "fit"}},
        "scores": {"test": {"queries": "test", "gallery": "test"}},
    }
    manifest = {"name": "copies", "analysis": "map", "items": {"table": "items.csv"}}
    manifest |= {side: {side: {"features": f"{side}.npy"}} for side in "xy"}
    Path("study/study.toml").write_text(tomli_w.dumps(manifest | {"map": {"design": design, **settings}}))


@pytest.mark.parametrize(("rule", "left_out"), [("apart", 60), ("ignore", 0)])
def test_a_design_scores_no_near_copy_of_a_fitted_row(capsule, rule, left_out):
    designed(np.r_[np.tile(np.arange(60), 4), np.arange(100)], near_copies=rule)
    assert capsule("lock", "study").returncode == 0
    result = api.run_study("study")
    assert result.cell()["near_copies"] == left_out
    assert (result.scores["foscttm"][0] < 0.35) == (rule == "ignore")
    assert_replays(result.path)


def test_a_design_whose_queries_are_all_copies_is_refused(capsule):
    designed(np.tile(np.arange(100), 3))
    capsule("lock", "study")
    done = capsule("run", "study")
    assert done.returncode == 2 and 'near_copies = "ignore"' in done.stderr
