"""Small records of every kind, and ways to read a page."""

import base64
import io
import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from capsule.record.reading import Record
from capsule.run.pipeline import run
from capsule.study.lock import pin_study
from capsule.study.manifest import parse_manifest
from tests.conftest import ROOT
from tests.replay.forging import copy_record, edit_json, reseal

HOSTILE = [
    '<script>document.title = "run"</script>',
    '"><img src="stolen.png" onerror="document.title = \'run\'">',
    "=1+1",
    "$\\frac{$ _ 猫 &amp; \x1b[31m\u202e",
    "W" * 400,
]
QUICK = {"method": "paper", "clusters": 4, "restarts": 2, "steps": 2, "effort": 100}
DESIGN = {
    "sets": {"fit": {"part": "fit"}, "test": {"part": "test"}},
    "fits": {
        "blind": {"kind": "blind", "x": "fit", "y": "fit"},
        "ridge": {"kind": "ridge", "x": "fit", "y": "fit"},
        "shuffled": {"kind": "ridge", "x": "fit", "y": "fit", "shuffled": True},
        "probe": {"kind": "probe", "x": "fit", "classes": "class"},
    },
    "scores": {
        "test": {"queries": "test", "gallery": "test", "by": ["group", "class"], "weigh_groups": True}
    },
    "effects": {"pairs": {"of": "blind", "less": "shuffled"}},
    "bootstrap": 200,
}
TWO_VIEWS = {name: {"features": f"{name}.npy"} for name in ("x", "unrelated")}
DECISION = {
    "score": "test",
    "measure": "foscttm",
    "unpaired": "blind",
    "paired": ["ridge"],
    "controls": ["shuffled"],
}


def reference(study):
    return ROOT / "features" / study / "reference"


def made(folder, analysis, rows, noise=0.3, **manifest):
    """A record of two noisy copies of the same random rows."""
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(rows, 6))
    for side in "xy":
        np.save(folder / side, latent + noise * rng.normal(size=latent.shape))
    np.save(folder / "unrelated", rng.normal(size=latent.shape))
    views = {side: {side: {"features": f"{side}.npy"}} for side in "xy"}
    manifest = parse_manifest({"name": "small", "analysis": analysis, **views, **manifest}, "The test")
    run(pin_study(manifest, folder), folder / "record", "cpu")
    return folder / "record"


def designed(folder, design, **manifest):
    folder.mkdir()
    rows = (
        f"{k},item {k},{'fit' if k < 60 else 'test'},g{k // 6},{HOSTILE[2] if k % 2 else 'b'}\n"
        for k in range(90)
    )
    (folder / "items.csv").write_text("id,text,part,group,class\n" + "".join(rows))
    settings = {"items": {"table": "items.csv"}, "seeds": [0, 1], "map": QUICK | {"design": design}}
    return made(folder, "map", 90, **settings, **manifest)


def edited(record, destination, **changes):
    """A resealed copy. Each of `changes` takes the content of the JSON file of its name, and alters it."""
    copy = copy_record(record, destination)
    for name, change in changes.items():
        with edit_json(copy / f"{name}.json") as value:
            change(value)
    reseal(copy)
    return copy


def with_thumbnails(record, destination):
    copy = edited(record, destination, manifest=lambda value: value["items"].update(thumbnails=True))
    (copy / "thumbnails/x").mkdir(parents=True, exist_ok=True)
    for row in range(len(Record(copy).items["x"]["id"])):
        Image.new("RGB", (8 + row, 8), "teal").save(copy / f"thumbnails/x/{row}.jpg")
    reseal(copy)
    return copy


def words(page):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def table(page, name):
    body = re.search(f'<table[^>]* id="{name}">(.*?)</table>', page, re.DOTALL)[1]
    return [
        [words(entry) for entry in re.findall("<t[dh][^>]*>(.*?)</t[dh]>", row)]
        for row in body.split("<tr")[1:]
    ]


def plots(page):
    found = re.findall(r' src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [ElementTree.fromstring(base64.b64decode(data)) for data in found]


def cards(page):
    """For each photograph: its row, which is in its width; its true label; and the chosen ones."""
    for card in re.findall("<figure>(.*?)</figure>", page, re.DOTALL):
        jpeg = base64.b64decode(re.search('base64,([^"]*)"', card)[1])
        label = words(re.search("<b .*?</b>", card)[0])
        yield Image.open(io.BytesIO(jpeg)).width - 8, label, re.findall("<dd[^>]*>(.*?)</dd>", card)


def across(plot, name):
    """Where the points of the shape with that id lie, from left to right."""
    shape = plot.find(f".//*[@id='{name}']")
    dots = [float(dot.get("x")) for dot in shape.findall(".//{*}use")]
    return dots or [float(x) for x in re.findall(r"[ML] (\S+)", shape.find(".//{*}path").get("d"))]
