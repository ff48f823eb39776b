import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from capsule import load
from tests import official
from tests.conftest import ROOT, assert_replays

STUDY = """
name = "leak"
analysis = "overlap"
x.train = { features = "../x.npz" }
y.test = { features = "../y.npz" }

[overlap]
sources = "../sources.txt"
splits.val = { file = "../val.csv", columns = ["id"] }
mapping = "../links.csv"
folders = ["../a", "../b"]
"""
ALL_PARTS = "sources.txt val.csv --mapping links.csv --folders a b --features x.npz y.npz"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture
def overlap(capsule, tmp_path):
    """The command, among small inputs with a leak of each kind."""
    write(
        {
            "sources.txt": "1\n1\n2\n3\n4\n",
            "val.csv": "id\n10\n3\n11\n",
            "links.csv": "1,10\n2,10\n3,\n8,11\n",
        }
    )
    write({"a/=one.jpg": "1", 'a/deep/"é".jpg': "1", "a/two.jpg": "2", "b/uno.jpg": "1", "b/three.jpg": "3"})
    write({"a/.DS_Store": "0", "b/.DS_Store": "0"})
    x, y = np.random.default_rng(0).normal(size=(2, 20, 32))
    y[7] = 3 * x[2] + 0.1 * y[7]
    for side, rows in (("x", x), ("y", y)):
        np.savez(f"{side}.npz", features=rows, ids=[f"{tmp_path}/{side}/{row}.jpg" for row in range(20)])
    return lambda arguments: capsule("overlap", *shlex.split(arguments))


def recorded(done):
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    record = Path(results["record"])
    assert_replays(record)
    return results, {path.name: path.read_text() for path in record.glob("lists/*")}


def test_each_kind_of_leak_is_found_and_listed(overlap, tmp_path):
    results, lists = recorded(overlap(f"{ALL_PARTS} --json --out record"))
    assert results["summary"]["verdict"] == "overlap"
    assert results["join"]["splits"]["val"]["matched"] == {"rows": 3, "sources": 2}
    assert results["files"] == {"x": {"all": 3, "copied": 2}, "y": {"all": 2, "copied": 1}, "contents": 1}
    assert re.fullmatch(
        r'"x","y","cosine"\n"folder-1/2.jpg","folder-2/7.jpg","0.999\d{3}"\n', lists.pop("near.csv")
    )
    assert lists == {
        "exclude-val.txt": "1\n2\n",
        "exposed-val.txt": "10\n",
        "unmatched.txt": "3\n4\n",
        "identical-x.txt": '=one.jpg\ndeep/"é".jpg\n',
        "identical-y.txt": "uno.jpg\n",
        "identical.csv": '"x","y"\n"\'=one.jpg","uno.jpg"\n"deep/""é"".jpg","uno.jpg"\n',
        "near-x.txt": "folder-1/2.jpg\n",
        "near-y.txt": "folder-2/7.jpg\n",
    }
    assert not any(bytes(tmp_path) in path.read_bytes() for path in Path("record").rglob("*.*"))


@pytest.mark.parametrize(
    "arguments",
    ["sources.txt b/n.txt b/n.txt", "--folders a/deep b", "--features x.npz y.npz --threshold 0.9999"],
)
def test_each_part_runs_alone_and_can_find_nothing(overlap, arguments):
    write({"b/n.txt": "5\n6\n", "b/uno.jpg": "4"})
    results, lists = recorded(overlap(f"{arguments} --json"))
    assert results["summary"]["verdict"] == "none found"
    assert not any(text for name, text in lists.items() if name.endswith(".txt") and name != "unmatched.txt")
    assert "Verdict: No overlap was found." in overlap(arguments).stdout


def test_the_verdict_is_in_plain_words(overlap):
    words = " ".join(overlap(ALL_PARTS).stdout.split())
    assert "val is the source of 3 rows of x, through 1 of its 3 ids." in words
    assert "2 files of x, and 1 file of y" in words and "0.95 or more: 1 row of x" in words
    assert "does not list 1 row from 1 source" in words and "1 source would have matched falsely" in words
    assert '"Source-disjoint" speaks of known ids only' in words


def test_ids_that_are_paths_still_join_and_leave_no_folder_in_the_record(overlap):
    write(
        {
            "p.txt": "/home/a/b/1.jpg\n",
            "q.txt": "/home/c/d/x.jpg\n",
            "m.csv": "/home/a/b/1.jpg,/home/c/d/x.jpg\n",
        }
    )
    results, lists = recorded(overlap("p.txt q.txt --mapping m.csv --json"))
    assert lists["exclude-q.txt"] == "folder-1/1.jpg\n"
    assert "home" not in Path(results["record"], "items.json").read_text()


def test_ids_spelt_two_ways_are_not_called_disjoint(overlap):
    write({"names.txt": "COCO_val2014_000000000001.jpg\nCOCO_val2014_000000000002.jpg\n"})
    refused = overlap("sources.txt names.txt")
    assert refused.returncode == 2 and "another spelling" in refused.stderr
    accepted = overlap("sources.txt names.txt --exact")
    assert "No overlap" in accepted.stdout and "another spelling" in accepted.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "two or more lists"),
        ("sources.txt", "one or more splits"),
        ("--mapping links.csv --folders a b", "needs sources"),
        ("sources.txt absent.txt", "Cannot read"),
        ("a b", "use --folders"),
        ("sources.txt val.csv --mapping links.csv:1", "two columns"),
        ("sources.txt val.csv --mapping val.csv", "two columns"),
        ("sources.txt val.csv --mapping other.csv", "No source"),
        ("--folders a a/deep", "match themselves"),
        ("--folders a absent", "Cannot read"),
        ("--folders a empty", "no files"),
        ("--folders a pipe", "not a plain file"),
        ("--folders a lines", "one line"),
        ("--folders a b --threshold 0.9", "needs --features"),
        ("--features x.npz y.npz --threshold 95", "0.9999"),
        ("--features x.npz y.npz --threshold nan", "threshold"),
        ("--features x.npz narrow.npy", "one encoder"),
        ("--features x.npz zero.npy", "all zeros"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_record(overlap, arguments, message):
    write({"other.csv": "70,80\n", "lines/a\nb.jpg": "1", "empty/.hidden": "", "pipe/a.jpg": "1"})
    os.mkfifo("pipe/b.jpg")
    np.save("narrow.npy", np.ones((3, 5)))
    np.save("zero.npy", np.zeros((3, 32)))
    done = overlap(f"{arguments} --out record")
    assert done.returncode == 2 and message in done.stderr
    assert not Path("record").exists()


@pytest.mark.parametrize("changed", ["a/two.jpg", "a/new.jpg", "links.csv"])
def test_a_locked_study_runs_until_an_input_changes(overlap, capsule, changed):
    write({"leak/study.toml": STUDY})
    assert capsule("lock", "leak").returncode == 0
    assert recorded(capsule("run", "leak", "--json"))[1] == recorded(overlap(f"{ALL_PARTS} --json"))[1]
    write({changed: "1,11\n"})
    refused = capsule("run", "leak")
    assert refused.returncode == 2 and Path(changed).name in refused.stderr


def test_the_bundled_study_gives_the_published_counts(capsule, shared_data, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPSULE_DATA", str(official.write_all(tmp_path / "data", shared_data)))
    study = shutil.copytree(ROOT / "manifests/source-overlap", tmp_path / "study")
    (study / "items.lock.json").unlink(missing_ok=True)
    results, lists = recorded(capsule("run", study, "--json"))
    join = results["join"]
    found = {name: (s["matched"]["rows"], s["exposed"]["sources"]) for name, s in join["splits"].items()}
    assert found == {"train2014": (6_261, 6_258), "val2014": (3_337, 3_335)}
    assert join["all"] == {"rows": 19_561, "sources": 19_551}
    assert (join["unmatched"]["rows"], join["coincidences"]["sources"]) == (9_963, 58)
    title, _, shown = str(result := load(results["record"])).partition("\n\n")
    assert title == result.manifest["title"]
    assert shown in (ROOT / "docs/overlap.md").read_text()
    removed = set(lists["exclude-val2014.txt"].split())
    assert (
        sum(s.paragraphs for s in official.sources(shared_data) if str(s.image_id) not in removed) == 16_224
    )
