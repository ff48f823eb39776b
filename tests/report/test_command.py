import csv
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.conftest import ROOT
from tests.replay.forging import copy_record
from tests.report.records import HOSTILE, edited, reference

DIGITS = reference("digits")


def refusal(done):
    assert done.returncode == 2 and "Traceback" not in done.stderr
    return done.stderr


def rows(path):
    return list(csv.reader(Path(path).read_text().splitlines(keepends=True)))


def test_another_process_with_other_settings_and_no_extras_writes_the_same_bytes(tmp_path, page_of):
    archive = shutil.make_archive(
        tmp_path / "sent", "zip", reference("synthetic-ladders").parent, "reference"
    )
    (tmp_path / "matplotlibrc").write_text("font.size: 30\nsvg.fonttype: path\ntext.usetex: True\n")
    script = "import sys; sys.modules.update(torch=None, skimage=None); from capsule.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "report", archive],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"Report: {tmp_path / 'sent.html'}\n", done.stderr
    assert (tmp_path / "sent.html").read_bytes() == page_of("ladders").encode()


def test_the_page_goes_beside_the_record_and_replaces_only_a_report(capsule, monkeypatch):
    record = copy_record(DIGITS, Path("run.1")).resolve()
    assert capsule("report", "run.1/").stdout == "Report: run.1.html\n"
    monkeypatch.chdir(record)
    assert capsule("report", ".").stdout == f"Report: {record}.html\n"
    Path("../run.1.html").write_text("mine")
    assert "is not a report" in refusal(capsule("report", "."))
    assert Path("../run.1.html").read_text() == "mine"


def test_nothing_is_written_into_a_record_or_a_deposit(capsule):
    record = copy_record(DIGITS, Path("bag/data/record"))
    Path("bag/bagit.txt").touch()
    Path("link").symlink_to(record)
    before = sorted(Path().rglob("*"))
    assert "never changed" in refusal(capsule("report", record, "--out", "link/page.html"))
    assert "never changed" in refusal(capsule("report", record, "--out", "a.html", "--export", record))
    assert "would spoil" in refusal(capsule("report", DIGITS, "--out", record / "page.html"))
    assert "would spoil" in refusal(capsule("report", record))
    assert "one HTML file" in refusal(capsule("report", record, "--out", "results.json"))
    assert sorted(Path().rglob("*")) == before


def test_an_unpacked_deposit_is_read_as_its_record(capsule, page_of):
    copy_record(DIGITS, Path("bag/data/record"))
    assert capsule("report", "bag").stdout == "Report: bag.html\n"
    assert Path("bag.html").read_text() == page_of("map")


def test_what_is_no_sound_record_gets_a_plain_error(capsule):
    def refused(record):
        return refusal(capsule("report", record, "--out", "page.html"))

    assert "no record at" in refused("nowhere")
    assert "no SHA256SUMS" in refused(".")
    Path("notes.txt").write_text("text")
    assert "nor a zip" in refused("notes.txt")
    with zipfile.ZipFile("two.zip", "w") as archive:
        for folder in "ab":
            archive.write(DIGITS / "SHA256SUMS", f"{folder}/SHA256SUMS")
    assert "it has 2 SHA256SUMS" in refused("two.zip")
    with zipfile.ZipFile("bare.zip", "w") as archive:
        archive.write(DIGITS / "SHA256SUMS", "SHA256SUMS")
    assert "manifest.json is missing" in refused("bare.zip")

    changed = copy_record(DIGITS, Path("changed"))
    (changed / "results.json").write_text((changed / "results.json").read_text().replace("0.00", "0.01"))
    assert "results.json does not match" in refused(changed)
    (changed / "SHA256SUMS").write_text(f"{'0' * 64}  ../notes.txt\n")
    assert "line 1 of SHA256SUMS" in refused(changed)
    assert "is damaged" in refused(edited(DIGITS, Path("a"), results=lambda value: value.pop("summary")))
    assert "has format 3" in refused(edited(DIGITS, Path("b"), manifest=lambda value: value.update(format=3)))
    assert "does not know the analysis 'z'" in refused(
        edited(DIGITS, Path("c"), manifest=lambda value: value.update(analysis="z"))
    )
    assert not Path("page.html").exists()


def test_the_export_has_the_figures_and_replaces_nothing_else(capsule, record_of):
    arguments = "report", record_of("decided").location, "--out", "page.html", "--export", "files"
    assert capsule(*arguments).returncode == capsule(*arguments).returncode == 0
    header, first, *_ = rows("files/cells.csv")
    scores = record_of("decided").results["cells"][0]["fits"]["blind"]["scores"]
    column = header.index("fits.blind.scores.test.x_to_y.foscttm")
    assert float(first[column]) == scores["test"]["x_to_y"]["foscttm"]
    effect = record_of("decided").results["summary"]["view_pairs"][0]["effects"]["pairs"]["test"]["x_to_y"]
    assert float(rows("files/effects.csv")[1][1]) == pytest.approx(effect["foscttm"]["mean"], abs=1e-4)
    Path("files/fits.csv").write_text("mine")
    assert "other content" in refusal(capsule(*arguments))
    assert Path("files/fits.csv").read_text() == "mine"


def test_a_designed_records_maps_can_be_applied_but_not_its_probes(capsule, record_of):
    record = record_of("decided").location
    done = capsule("apply", record, record / "features/x/x.npy", "--cell", "x__y__ridge")
    assert done.returncode == 0 and "the fit ridge" in done.stderr and done.stdout.startswith("id,rank")
    assert "with a map" in refusal(
        capsule("apply", record, record / "features/x/x.npy", "--cell", "x__y__probe")
    )


def test_labels_stay_text_in_the_export_and_the_terminal(capsule, record_of):
    done = capsule("report", record_of("hostile").location, "--out", "\x1b[31m.html", "--export", "files")
    assert done.returncode == 0 and "\x1b" not in done.stdout + done.stderr
    assert all(path.name.startswith("rehearsal-") for path in Path("files").iterdir())
    chosen = rows("files/rehearsal-choices.csv")
    assert [row[0] for row in chosen[1:4]] == [*HOSTILE[:2], "'=1+1"] and chosen[5][0] == HOSTILE[4]
    assert not any(entry.startswith("=") or "\x1b" in entry for row in chosen for entry in row)
    assert rows("files/rehearsal-results.csv")[1][1].startswith("'")  # Such as 1/5, which is no date.
    plot = ElementTree.parse("files/rehearsal-field-y-mpnet.svg").getroot()
    assert {"<script>docum…", "=1+1", "$\\frac{$ _ 猫 …", "REHEARSAL"} <= {*plot.itertext()}
    assert plot.find(".//{*}script") is None
