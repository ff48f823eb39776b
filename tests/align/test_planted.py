"""Data whose right answer is known by construction, through the bundled studies' own designs."""

from hashlib import sha256

import numpy as np
import pytest

from tests import official, stand_ins

GROUPS, ROWS, CLASSES, DEPTH = 28, 40, 8, 8


def kitchens(folder, plant):
    """EPIC's design, on a small table of one's own."""
    manifest = stand_ins.bundled("epic55")
    manifest["items"] = {"table": "items.csv"}
    manifest["map"] |= {"method": "search", "clusters": CLASSES, "restarts": 3, "steps": 8, "effort": 800}
    rounds = [{"batch": 256, "steps": 6, "keep": 1}]
    manifest["map"]["search"] = {"trials": 4, "clusters": [CLASSES], "rounds": rounds}
    folder.mkdir()
    rows = [
        f"{group}-{row},P{group},P{group}-{row // 10},noun {row % CLASSES},verb {row % 3}"
        for group in range(GROUPS)
        for row in range(ROWS)
    ]
    (folder / "items.csv").write_text("\n".join(["id,group,source,class noun,class verb", *rows]))
    return stand_ins.with_features(folder, manifest, plant)


def nouns(things):
    return stand_ins.numbers([thing.classes["noun"] for thing in things])


def alike(things):
    return stand_ins.shared_geometry(nouns(things), range(len(things)), (12, 10))


def symmetric(things):
    """Every class is equally far from every other, so geometry cannot say which is which."""
    rng = np.random.default_rng(0)
    return [stand_ins.embedded(np.eye(CLASSES)[nouns(things)], width, 0.3, rng) for width in (12, 10)]


def unrelated(things):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(len(things), width)) for width in (12, 10)]


def is_fitted(things):
    groups = [thing.tags["group"] for thing in things]
    order = sorted(set(groups), key=lambda g: sha256(f"epic55-clean-v1|participant|{g}".encode()).hexdigest())
    return np.isin(groups, order[:16])


def mispaired(things):
    """The geometry is shared, but in the kitchens that are fitted, each text is another clip's."""
    (x, y), fitted = alike(things), is_fitted(things)
    y[fitted] = np.random.default_rng(0).permutation(y[fitted])
    return x, y


@pytest.mark.parametrize(
    ("plant", "verdict"),
    [
        (alike, "both work"),
        (symmetric, "only paired works"),
        (unrelated, "neither works"),
        (mispaired, "investigate"),
    ],
)
def test_each_row_of_the_decision_table(plant, verdict, replayed, tmp_path):
    results = replayed(kitchens(tmp_path / "study", plant))
    assert results["summary"]["verdict"] == verdict
    assert results["printed"].startswith("This is a rehearsal") and verdict.capitalize() in results["printed"]


def test_no_fit_depends_on_a_scored_row(replayed, tmp_path):
    def other_test_rows(things):
        (x, y), scored = alike(things), ~is_fitted(things)
        x[scored], y[scored] = -x[scored], 5 + y[scored]
        return x, y

    records = [replayed(kitchens(tmp_path / p.__name__, p))["record"] for p in (alike, other_test_rows)]
    witnesses, results = (
        [[line for line in (r / "SHA256SUMS").read_text().splitlines() if name in line] for r in records]
        for name in ("witnesses/", "results.json")
    )
    assert witnesses[0] == witnesses[1] and results[0] != results[1]


def test_a_leak_that_only_the_source_disjoint_arm_removes(data, replayed, tmp_path):
    """Only the training pictures that also have a paragraph carry any structure; the rest is isotropic."""
    train, val = range(1, 701), range(1001, 1301)
    official.write_captions(data, "train2014", train)
    official.write_captions(data, "val2014", val)
    origins = [*train[:500], *val[:100], *[None] * 300]
    sources = [official.Source(number, coco_id, 1) for number, coco_id in enumerate(origins)]
    official.write_paragraphs(data, sources)
    official.write_image_data(data, sources)

    def plant(things):
        rng, names = np.random.default_rng(0), [thing.tags["source"] for thing in things]
        latent = {name: rng.normal(size=DEPTH) for name in dict.fromkeys(names)}
        centres = 2 * rng.normal(size=(12, DEPTH))
        for number in train[:500]:
            latent[f"coco-{number}"] = centres[number % 12] + 0.2 * latent[f"coco-{number}"]
        return [stand_ins.embedded(np.array([latent[name] for name in names]), w, 0.1, rng) for w in (12, 10)]

    manifest = stand_ins.bundled("pilot-full")
    manifest["map"] |= {"method": "search", "clusters": 12, "restarts": 3, "steps": 10, "effort": 1200}
    manifest["map"]["search"] = {"trials": 24, "restarts": 1, "clusters": [12, 16, 20]}
    manifest["seeds"] = [0]
    results = replayed(stand_ins.with_features(tmp_path / "study", manifest, plant))
    [view_pair] = results["summary"]["view_pairs"]
    arms, effects = (
        {name: found["clean"]["x_to_y"]["foscttm"]["mean"] for name, found in view_pair[kind].items()}
        for kind in ("fits", "effects")
    )
    assert arms.pop("d") > 0.25 and max(arms.values()) < 0.05, arms
    assert abs(effects["validation-sources"]) < 0.05 and effects["training-sources"] > 0.2
