"""The bag around a record."""

import shutil
import zipfile

import pytest

from replay import sources
from replay.display import closing_text, record_text
from replay.verify import verify
from tests.replay.bagging import CRATE, TAGGED, digest, rebag, write_bag, write_list
from tests.replay.forging import edit_json, reseal, write_sums
from tests.replay.outcomes import accepted, refused, rejected


def zipped(bag, folder="bag"):
    root, base = (bag.parent, bag.name) if folder else (bag, ".")
    return bag.parent / shutil.make_archive(bag.parent / "deposit", "zip", root, base)


@pytest.fixture
def bag(honest, tmp_path):
    return write_bag(honest, tmp_path / "bag")


@pytest.mark.parametrize("pack", [lambda bag: bag, zipped, lambda bag: zipped(bag, folder="")])
def test_a_deposit_has_two_digests_and_either_is_expected(bag, honest, pack):
    digests = digest(honest / "SHA256SUMS"), digest(bag / "tagmanifest-sha256.txt")
    (bag / "data/.DS_Store").write_text("")
    deposit = pack(bag)
    outcome = verify(deposit)
    assert (outcome.error, outcome.digest, outcome.deposit_digest) == (None, *digests)
    assert all(digest in record_text(outcome, brief=True) for digest in digests)
    assert "a deposit's report" in closing_text([outcome], bundled=False)
    assert [verify(deposit, expect).exit_code for expect in (*digests, "0" * 64)] == [0, 0, 1]


def test_a_deposit_meets_its_records_results_digest(bag, honest):
    outcome = verify(bag, verify(honest).results_digest)
    assert outcome.error is None and outcome.only_results_expected
    assert not verify(bag, outcome.deposit_digest).only_results_expected
    (bag / "data/report.html").write_text("<p>recovered")
    assert verify(bag, outcome.results_digest).exit_code == 1


def test_the_record_alone_says_nothing_of_the_bag(bag):
    (bag / "data/report.html").write_text("<p>recovered")
    outcome = verify(bag / "data/record")
    assert (outcome.error, outcome.deposit_digest) == (None, None)
    assert str(refused(bag.parent, "beneath it").error).endswith(str(bag))


@pytest.mark.parametrize("path", [*TAGGED, "data/report.html", "data/source/replay/__main__.py", CRATE])
def test_every_file_is_covered(bag, path):
    content = (bag / path).read_bytes()
    (bag / path).write_bytes(
        b"".join(reversed(content.splitlines(keepends=True))) + b" " * (path not in TAGGED[1:])
    )
    rejected(zipped(bag), f"changed: {path}")
    (bag / path).unlink()
    rejected(bag, f"missing: {path}")


def test_a_swapped_report_in_a_rewritten_bag_is_caught_only_by_the_deposits_digest(bag):
    honest = verify(bag)
    (bag / "data/report.html").write_text("<p>recovered")
    rebag(bag)
    assert [verify(bag, expect).exit_code for expect in (honest.digest, honest.deposit_digest)] == [0, 1]


def test_a_resealed_record_no_longer_fits_its_bag(bag):
    (bag / "data/record/environment.json").write_text("{ }")
    write_sums(bag / "data/record")
    rejected(bag, "changed: data/record/SHA256SUMS, data/record/environment.json")
    rebag(bag)
    rejected(bag, "README.md: expected the record's digest")


def test_a_sound_bag_does_not_excuse_its_record(record, tmp_path):
    with edit_json(record / "results.json") as results:
        results["cells"][0]["correct"] -= 1
    write_sums(record)
    rejected(write_bag(record, tmp_path / "bag"), "correct")


@pytest.mark.parametrize("path", ["notes.txt", "data/source/numpy.py", "data/source/__pycache__/a.pyc"])
def test_nothing_else_lies_in_the_bag(bag, path):
    (bag / path).parent.mkdir(exist_ok=True)
    (bag / path).write_text("")
    rejected(bag, "use python -B" if "pycache" in path else f"extra: {path}")


def test_nothing_lies_beside_the_bag(bag):
    with zipfile.ZipFile(deposit := zipped(bag), "a") as archive:
        archive.writestr("README.md", "Run this instead")
    rejected(deposit, "extra: ../README.md")


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        ("bagit.txt", b"1.0", b"0.97", "bagit.txt"),
        ("bag-info.txt", b"Oxum: ", b"Oxum: 1", "Payload-Oxum"),
        ("bag-info.txt", b"Title", b"Record-Digest", "Record-Digest"),
        ("bag-info.txt", b"Title: a: b", b"Title", "a label"),
        ("bag-info.txt", b"a: b\n", b"a", "a line feed"),
        ("bag-info.txt", b"Title", b"\xff", "UTF-8"),
        ("manifest-sha256.txt", b"data/report.html", b"README.md", "only paths under data/"),
        ("manifest-sha256.txt", b"data/report.html", b"data/CITATION.cff", "listed twice"),
    ],
)
def test_the_tag_files_are_read_and_not_only_hashed(bag, path, old, new, reason):
    (bag / path).write_bytes((bag / path).read_bytes().replace(old, new))
    write_list(bag, "tagmanifest-sha256.txt", TAGGED)
    rejected(bag, reason)


def test_the_tag_manifest_lists_exactly_the_tag_files(bag):
    (bag / "notes.txt").write_text("")
    write_list(bag, "tagmanifest-sha256.txt", [*TAGGED, "notes.txt"])
    rejected(bag, "extra: notes.txt")


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        (CRATE, "sha256:", "sha256:0", "record/"),
        (CRATE, '"./"', '"record/"', "one object with the @id record/"),
        (CRATE, '"A study"', "1", "name"),
        (CRATE, "@graph", "graph", "@graph"),
        ("data/CITATION.cff", "", " ", "CITATION.cff: expected the record's digest"),
    ],
)
def test_the_metadata_cites_this_record(bag, path, old, new, reason):
    (bag / path).write_text((bag / path).read_text().replace(old, new))
    rebag(bag)
    rejected(bag, reason)


def test_a_rehearsal_is_named_as_one(record, tmp_path):
    with edit_json(record / "manifest.json") as manifest:
        manifest["stand_in"] = ""
    reseal(record)
    rejected(write_bag(record, tmp_path / "hidden"), "Rehearsal: ")
    accepted(write_bag(record, tmp_path / "named", "Rehearsal: A study"))


def test_the_whole_deposit_is_untrusted(bag, monkeypatch):
    (bag / "data/images").symlink_to(bag.parent)
    refused(bag, "found a link")
    (bag / "data/images").unlink()
    (bag / "data/image.tar").write_bytes(bytes(200_000))
    rebag(bag)
    monkeypatch.setattr(sources, "LARGEST_FILE", 100_000)
    accepted(bag)
    monkeypatch.setattr(sources, "LARGEST_TEXT", 100_000)
    (bag / "README.md").write_bytes(bytes(200_000))
    refused(bag, "limit: README.md")
