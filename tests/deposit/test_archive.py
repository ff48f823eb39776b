import json
import os
import re
import shutil
import subprocess
import sys
import time
import tracemalloc
import zipfile
from pathlib import Path

import pytest
import yaml
from PIL import Image as Picture

from capsule import report
from capsule.deposit import archive
from capsule.deposit.citation import Citation
from capsule.deposit.contents import Contents, SavedImage
from capsule.record.environment import code_hash
from capsule.record.reading import Record
from tests.conftest import ROOT, assert_replays, replay
from tests.deposit.support import DIGEST, TRIAL, change, graph, members, saved_image
from tests.replay.forging import copy_record, edit_json, write_sums


def refused(result, *words):
    assert result.returncode == 2 and all(word in result.stderr for word in words), result
    assert not [*Path().glob("*.zip"), *Path().rglob(".partial-*")]


def test_it_holds_the_record_the_report_the_source_and_no_other_study(made):
    files = members(made)
    record = {name.removeprefix("data/record/"): files[name] for name in files if "data/record/" in name}
    assert record == {
        p.relative_to(TRIAL).as_posix(): p.read_bytes() for p in TRIAL.rglob("*") if p.is_file()
    }
    assert files["data/report.html"].decode() == report.page(Record(TRIAL))
    formats = [f"docs/{page.name}" for page in ROOT.glob("docs/*-format.md")]
    for name in ("replay/cli.py", "capsule/py.typed", "requirements/capsule.txt", "LICENSE", *formats):
        assert files[f"data/source/{name}"] == (ROOT / name).read_bytes()
    assert files["data/images/replay.tar"] == made.with_name("replay.tar").read_bytes()
    assert not [name for name in files if re.match("data/source/(features|manifests)|.*__pycache__", name)]
    assert_replays(made)


def test_the_citation_is_what_the_depositor_said_and_stays_text(made):
    files = members(made)
    title = 'A "trial": <b>bold</b> | [link](x) # no heading'
    cited, entities = yaml.safe_load(files["data/CITATION.cff"]), graph(files)
    root = entities["./"]
    assert cited["title"] == root["name"] == title
    assert cited["authors"] == [
        {"family-names": "Collector", "given-names": "Thé"},
        {"family-names": "Reviewer"},
        {"name": "Example Lab, example.org"},
    ]
    authors = [entities[author["@id"]] for author in root["author"]]
    assert [author["@type"] for author in authors] == ["Person", "Person", "Organization"]
    assert (cited["license"], cited["doi"]) == ("CC-BY-4.0", "10.5072/example.1")
    assert cited["date-released"] == root["datePublished"] == "2027-01-02"
    assert entities["record/"]["identifier"] == cited["identifiers"][0]["value"] == f"sha256:{DIGEST}"
    heading = files["README.md"].decode().splitlines()[0]
    assert heading == r'# A "trial": \<b\>bold\</b\> \| \[link\](x) \# no heading'


def test_the_bytes_depend_on_no_day_zone_umask_or_folder(capsule, record, tmp_path):
    first = json.loads(capsule("deposit", TRIAL, "--json").stdout)
    assert (first["deposit"], first["digest"]) == (f"original-trial-{DIGEST[:12]}.zip", DIGEST)
    for path in record.rglob("*"):
        os.utime(path, (1e9, 1e9))
        path.chmod(0o700)
    zipped = shutil.make_archive(tmp_path / "elsewhere/sent", "zip", tmp_path, "record")
    subprocess.run(
        [sys.executable, "-m", "capsule", "deposit", zipped, "--out", "again.zip"],
        cwd=tmp_path / "elsewhere",
        env=os.environ | {"PYTHONPATH": str(ROOT), "TZ": "XXX-14", "LC_ALL": "C", "PYTHONHASHSEED": "7"},
        umask=0o077,
        check=True,
    )
    content = Path(first["deposit"]).read_bytes()
    assert content == Path("elsewhere/again.zip").read_bytes()
    for trace in (time.strftime("%Y-%m-%d", time.gmtime()), str(tmp_path), f"{ROOT}/capsule"):
        assert not [
            n
            for n, file in members(first["deposit"]).items()
            if trace.encode() in file and "source/" not in n
        ]
    assert {entry.date_time for entry in zipfile.ZipFile(first["deposit"]).infolist()} == {
        (1980, 1, 1, 0, 0, 0)
    }


def test_it_says_whether_the_source_made_the_record(capsule, record):
    for code, differs in ((code_hash(), False), ("0" * 64, True)):
        change(record, "environment.json", code_sha256=code)
        said = capsule("deposit", record, "--out", f"{code}.zip").stderr
        files = members(f"{code}.zip")
        assert ("Another version" in said) == differs
        for text in (files["README.md"].decode(), graph(files)["source/"]["description"]):
            assert code in text and ("NOT the source" in text) == differs


def test_a_stand_in_is_a_rehearsal_in_every_title(capsule, record):
    change(record, "manifest.json", stand_in="made-up numbers")
    assert "rehearsal" in capsule("deposit", record, "--title", "The result").stderr
    (deposit,) = Path().glob("rehearsal-original-trial-*.zip")
    files = members(deposit)
    titles = [graph(files)[entity]["name"] for entity in ("./", "record/", "report.html", "#run")]
    titles += [yaml.safe_load(files["data/CITATION.cff"])["title"], files["README.md"].decode()[2:]]
    titles += re.findall("<title>(.*)</title>", files["data/report.html"].decode())[:1]
    assert len(titles) == 7 and all(title.startswith("Rehearsal: ") for title in titles)
    assert b"made-up numbers" in files["README.md"]


def test_thumbnails_that_the_record_shares_are_pointed_out(capsule, record, made):
    (record / "thumbnails/x").mkdir(parents=True)
    for row in range(5):
        Picture.new("RGB", (8, 8)).save(record / f"thumbnails/x/{row}.jpg")
    change(record, "manifest.json", items=Record(record).manifest["items"] | {"thumbnails": True})
    assert "5 thumbnails" in capsule("deposit", record, "--out", "pictures.zip").stderr
    assert b"5 thumbnails" in members("pictures.zip")["README.md"]
    assert b"no photographs" in members(made)["README.md"]


def test_an_unpacked_deposit_is_not_spoilt_and_can_be_deposited_again(capsule, bag, monkeypatch):
    assert json.loads(capsule("deposit", bag, "--json").stdout)["digest"] == DIGEST
    monkeypatch.chdir(bag)
    refused(capsule("deposit", "data/record"), "would spoil")
    assert not list(bag.glob("*.zip"))


def test_a_record_with_a_failed_cell_is_not_passed_off_as_a_result(record, made):
    with edit_json(record / "results.json") as results:
        results["summary"]["verdict"] = "withheld"
    write_sums(record)
    contents = Contents(Record(record), Citation())
    assert all("gives no verdict" in " ".join(texts) for texts in (contents.summary, contents.cautions))
    assert b"no verdict" not in members(made)["README.md"]


def test_only_its_failed_cells_may_keep_a_record_from_replaying(capsule):
    failed = copy_record(ROOT / "tests/released/format-1/records/match-failed", Path("failed"))
    done = capsule("deposit", failed, "--out", "made/failed.zip")
    assert "Its finished cells replay." in done.stdout and "gives no verdict" in done.stderr
    assert b"exits with 2 and names the failed cells" in members("made/failed.zip")["README.md"]
    refused(capsule("deposit", failed, "--hours", 0), "needs more than 0 hours")

    # Replay cannot check this one either, but for another reason.
    unsafe = copy_record(failed, Path("unsafe"))
    (unsafe / "link").symlink_to("results.json")
    assert replay(unsafe).returncode == 2
    refused(capsule("deposit", unsafe), "does not replay", "link")

    with edit_json(failed / "results.json") as results:
        results["cells"][0]["best_cost"] += 0.01
    write_sums(failed)
    refused(capsule("deposit", failed), "does not replay", "best_cost")


def test_a_forged_record_is_refused(capsule, record):
    with edit_json(record / "results.json") as results:
        results["cells"][0]["best_cost"] /= 2
    write_sums(record)
    refused(capsule("deposit", record), "does not replay", "best_cost")


def test_the_deadline_reaches_the_replayer(capsule, record):
    refused(capsule("deposit", record, "--hours", 0), "needs more than 0 hours", "Raise --hours")
    assert capsule("deposit", record, "--hours", "1e20").returncode == 0


@pytest.mark.parametrize("hours", ["-1", "nan", "inf", "soon"])
def test_a_deadline_that_is_no_number_of_hours_is_refused(capsule, record, hours):
    refused(capsule("deposit", record, f"--hours={hours}"), "--hours")


def test_a_changed_or_an_added_file_is_refused(capsule, record):
    (record / "holiday.jpg").write_bytes(b"private")
    refused(capsule("deposit", record), "does not replay", "holiday.jpg")
    (record / "holiday.jpg").unlink()
    (record / "features/x/mae.npy").write_bytes((record / "features/x/dino.npy").read_bytes())
    refused(capsule("deposit", record), "mae.npy does not match")


def test_it_is_the_archive_that_is_replayed(capsule, record, monkeypatch):
    whole = archive.source_files()
    monkeypatch.setattr(archive, "source_files", lambda: whole | {"replay/verify.py": ROOT / "LICENSE"})
    refused(capsule("deposit", record), "The replayer stopped", "SyntaxError")


def test_nothing_is_overwritten_even_by_a_race(capsule, record, monkeypatch):
    out = Path("mine/mine.zip")
    monkeypatch.setattr(archive, "replay_archive", lambda *_: out.write_text("mine"))
    for _ in ("appears meanwhile", "is there from the start"):
        refused(capsule("deposit", record, "--out", out), "never overwritten")
        assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--out", "record/inside.zip"], "inside the record"),
        (["--out", "deposit.tar.gz"], "one zip archive"),
        (["--out", "a.tar/under.zip"], "Cannot write"),
        (["--creator", "The Collector"], "Family, Given"),
        (["--organisation", " "], "is empty"),
        (["--license", "cc-by"], "CC-BY-4.0"),
        (["--date", "2027-02-30"], "YYYY-MM-DD"),
        (["--doi", "zenodo.1"], "not a DOI"),
        (["--image", "record/features/x/mae.npy"], "docker save"),
        (["--image", "absent.tar"], "Cannot read"),
        (["--image", "a b.tar"], "Rename it"),
        (["--image", "a.tar", "--image", "a.tar"], "same file name"),
        (["--sandbox"], "--zenodo"),
    ],
)
def test_a_bad_option_is_explained(capsule, record, options, words):
    saved_image("a.tar"), saved_image("a b.tar")
    refused(capsule("deposit", record, *options), words)


def test_large_files_are_streamed_and_may_need_zip64(tmp_path, monkeypatch, made):
    size = 40 << 20
    contents = Contents(
        Record(TRIAL), Citation(), (SavedImage.saved_at(saved_image(tmp_path / "a.tar", size)),)
    )
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", size // 2)
    monkeypatch.setattr(report, "page", lambda record: "")  # Slow when traced.
    tracemalloc.start()
    archive.write(contents, tmp_path / "large.zip")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 4 and (tmp_path / "large.zip").stat().st_size > size
