"""A page's sh and python blocks run in order, in a scratch folder that looks like a checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from PIL import Image

from benchmarks.planted import planted
from capsule import bundled
from tests.authority import Authority, Collector
from tests.conftest import ROOT
from tests.docs.pages import FENCED, PAGES, blocks, text

# By the page and the block's first words. `test_names.py` still checks their commands and options.
NOT_RUN = {
    ("README.md", "make capsule"): "make, Docker and the demo's models; .ci/run runs it",
    ("own-study.md", "make capsule"): "make, Docker and the demo's models",
    ("containers.md", "docker build"): "Docker",
    ("clusters.md", "capsule run pilot"): "a Slurm cluster, COCO and make",
    ("clusters.md", "docker save"): "Docker, Apptainer and a Slurm cluster",
    ("studies.md", "capsule plan epic55"): "EPIC-KITCHENS, and make",
    ("studies.md", "capsule new mine"): "the Hugging Face hub, to lock E5",
    ("ladders.md", "capsule lock scenes-population"): "256 photographs, and large models",
}
# What a page says of an example, and the words that show it.
PRINTS = {
    ("own-embeddings.md", "capsule match"): ["1/5", " 94 ", "Not recovered"],
    ("own-embeddings.md", "capsule align"): ["Both work"],
    ("own-embeddings.md", "replay verify"): ["2 of 2"],
    ("own-study.md", "capsule new"): ["to be fetched"],
    ("overlap.md", "printf"): ["val is the source of 2 rows", "1 of 1.\n1\n"],
    ("python.md", "import numpy"): ["recovered [0 1 2 3 4 5 6 7 8 9]", "Both work", "True"],
    ("python.md", "from sklearn"): ["1.0"],
    ("python.md", "import capsule"): ["confirmed []", "{'seeds': ([0], [7])}"],
    ("rerun.md", "capsule rerun features"): ["Confirmed", "x/dino: identical", "The rerun is exact"],
    ("rerun.md", "capsule compare"): ["Settings that differ", "y/elmo: identical"],
    ("chronology.md", "replay verify"): ["proved", "attested"],
}
WORDS = ["rose", "fern", "moss", "ivy", "oak"]
# The blocks get this checkout's code, and cannot start a build.
COMMANDS = "".join(f'{name}() {{ "$0" -m {name} "$@"; }}\n' for name in ("capsule", "replay"))
COMMANDS += "make() { false; }\ndocker() { false; }\n"


def few_items():
    rng = np.random.default_rng(0)
    for name in ("images", "texts"):
        np.save(f"{name}.npy", rng.normal(size=(6, 4)))


def cells(count=80):
    rna, atac, types = planted(count)
    for name, rows in (("rna", rna), ("atac", atac), ("new-rna", rna[:3])):
        np.save(f"{name}.npy", rows)
    np.savetxt("types.txt", types, fmt="type %d")


def garden():
    Path("Pictures/Garden 2026").mkdir(parents=True)
    with xlsxwriter.Workbook("labels.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["picture", "label"])
        for row, word in enumerate(WORDS, start=1):
            Image.new("RGB", (8, 8), (40 * row, 0, 0)).save(f"Pictures/Garden 2026/IMG_{row}.jpg")
            sheet.write_row(row, 0, [f"IMG_{row}.jpg", word])


def outing():
    """A study whose encoders are two tiny files of word vectors."""
    study, manifest = (
        Path("manifests/outing"),
        'name = "outing"\nanalysis = "match"\nitems.table = "labels.csv"\n',
    )
    study.mkdir()
    for seed, side in enumerate("xy"):
        vectors = np.random.default_rng(seed).normal(size=(len(WORDS), 4))
        np.savetxt(study / f"{side}.txt", np.column_stack([WORDS, vectors]), fmt="%s")
        manifest += f'{side}.words.encoder = {{ word_vectors = "./{side}.txt", format = "glove" }}\n'
    (study / "study.toml").write_text(manifest)


def captured():
    Path("manifests/outing/labels.csv").write_text("id,text\n" + "".join(f"{w},{w}\n" for w in WORDS))
    collector = Collector(Path(".ssh").absolute())
    collector.key.rename(".ssh/id_ed25519")
    collector.allowed_signers.rename("allowed_signers")


# What the reader has in hand before a block.
GIVEN = {
    ("match.md", "capsule match"): few_items,
    ("align.md", "capsule align"): cells,
    ("baselines.md", "capsule align"): lambda: cells(190),
    ("own-study.md", "capsule new"): garden,
    ("chronology.md", "capsule register"): outing,
    ("chronology.md", "capsule lock"): captured,
}


def entry(table, page, code):
    return next(
        (value for (name, start), value in table.items() if name == page and code.startswith(start)), None
    )


def runnable(page):
    return [(kind, code) for kind, code in blocks(page, "sh", "python") if not entry(NOT_RUN, page, code)]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name in bundled.studies():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    authority = Authority(tmp_path / "authority")
    shutil.copy(authority.root, "authority.pem")
    with authority.serving() as url:
        own = {"HOME": tmp_path, "CAPSULE_CACHE": tmp_path / "cache", "PYTHONPATH": ROOT, "TSA_URL": url}
        yield os.environ | {name: str(value) for name, value in own.items()} | {"HF_HUB_OFFLINE": "1"}


@pytest.mark.parametrize("page", sorted(filter(runnable, PAGES)))
def test_the_examples_work(page, checkout):
    for language, code in runnable(page):
        if prepare := entry(GIVEN, page, code):
            prepare()
        command = ["sh", "-ec", COMMANDS + code, sys.executable]
        if language == "python":
            command = [sys.executable, "-c", code]
        done = subprocess.run(command, env=checkout, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stdout + done.stderr
        for words in entry(PRINTS, page, code) or []:
            assert words in done.stdout


@pytest.mark.parametrize(("page", "start"), [*{**NOT_RUN, **PRINTS, **GIVEN}])
def test_each_entry_here_is_of_one_block(page, start):
    assert sum(code.startswith(start) for _, code in blocks(page, "sh", "python")) == 1


@pytest.mark.parametrize("page", sorted(PAGES))
def test_no_example_escapes_under_another_language(page):
    for language, code in FENCED.findall(text(page)):
        assert language in ("sh", "python", "toml", "csv", "json", "text", "")
        assert language == "sh" or not re.search(r"^(capsule|replay|make|docker) [a-z]", code, re.MULTILINE)
