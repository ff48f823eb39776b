"""Damaged and hostile input gets a refusal that says why."""

import io
import os
import pickle
import shutil
import stat
import zipfile
from pathlib import Path

import numpy as np
import pytest

from replay import sources
from replay.errors import Disagreement
from replay.sums import SealedFiles, parse_sums
from replay.verify import verify
from tests.replay.forging import edit_json, reseal, write_sums
from tests.replay.outcomes import accepted, refused, rejected

FEATURES = "features/x/a.npy"


def zipped(record, prefix="", method=zipfile.ZIP_DEFLATED, more=()):
    with zipfile.ZipFile(record.with_suffix(".zip"), "w", method) as archive:
        for path in sorted(record.rglob("*")):
            archive.write(path, prefix + path.relative_to(record).as_posix())
        for member in more:
            archive.writestr(member, "more")
    return record.with_suffix(".zip")


def header(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return stream.getvalue()


def test_a_mismatch_lists_extra_missing_and_changed_files(record):
    (record / "notes.txt").write_text("")
    (record / "environment.json").unlink()
    (record / FEATURES).write_text("")
    rejected(record, f"extra: notes.txt; missing: environment.json; changed: {FEATURES}")


def test_a_file_that_changes_after_it_was_hashed(record):
    with sources.open_source(record) as source:
        files = SealedFiles(source, parse_sums(source.read("SHA256SUMS")))
        (record / "environment.json").write_text("[]")
        with pytest.raises(Disagreement, match="changed while"):
            files["environment.json"]


@pytest.mark.parametrize(
    ("line", "code", "reason"),
    [
        ("  ../outside\n", 2, "leaves the record's folder"),
        ("  /outside\n", 2, "leaves the record's folder"),
        ("  C:\\outside\n", 2, "leaves the record's folder"),
        ("  items.json\n", 1, "listed twice"),
        ("  ./items.json\n", 1, "not a path that a record may list"),
        ("  Thumbs.db\n", 1, "not a path that a record may list"),
        ("  SHA256SUMS\n", 1, "not a path that a record may list"),
        (" *notes\n", 1, "two spaces"),
        ("  notes", 1, "expected a line feed"),
    ],
)
def test_a_bad_line_of_hashes(line, code, reason, record):
    with (record / "SHA256SUMS").open("a") as sums:
        sums.write("0" * 64 + line)
    rejected(record, reason, code)


class Trap:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("bare", [True, False])
def test_a_pickle_is_never_loaded(bare, record, tmp_path):
    trap = Trap(tmp_path / "sprung")
    if bare:
        (record / FEATURES).write_bytes(pickle.dumps(trap))
    else:
        np.save(record / FEATURES, np.array([trap]), allow_pickle=True)
    write_sums(record)
    refused(record, "pickle")
    assert not trap.path.exists()


@pytest.mark.parametrize(
    ("content", "code", "reason"),
    [
        (header((5, 10**12)), 2, "the header claims 40000000000000 bytes"),
        (header((5, 1)) + bytes(41), 2, "the file holds 41"),
        (header((-5, -1)) + bytes(40), 2, "impossible shape"),
        (header((0, 2**62, 2**62)), 2, "impossible shape"),
        (header(()) + bytes(8), 1, "expected 5 rows"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", 1, "expected a .npy header"),
        (b"\x93NUMPY\x01\x00\x00\x10" + b"(" * 4096, 1, "expected a .npy header"),
        (b"", 1, "expected a .npy header"),
    ],
    ids=["terabytes", "trailing", "negative", "overflow", "scalar", "long header", "deep header", "empty"],
)
def test_a_lying_array(content, code, reason, record):
    (record / FEATURES).write_bytes(content)
    write_sums(record)
    rejected(record, reason, code)


@pytest.mark.parametrize("path", [FEATURES, "features", "SHA256SUMS"])
def test_a_link(path, record, tmp_path):
    (record / path).rename(tmp_path / "outside")
    (record / path).symlink_to(tmp_path / "outside")
    refused(record, "found a link")


def test_a_pipe_is_never_opened(record):
    (record / FEATURES).unlink()
    os.mkfifo(record / FEATURES)
    refused(record, "found a special file")
    refused(record / FEATURES, "neither a folder nor a zip")


@pytest.mark.parametrize(("path", "size"), [(FEATURES, 8 << 30), ("results.json", 256 << 20)])
def test_a_file_past_its_limit(path, size, record):
    os.truncate(record / path, size + 1)  # Sparse, so it takes no room.
    refused(record, f"limit: {path}")
    (record / path).unlink()


def test_too_many_files(record, monkeypatch):
    monkeypatch.setattr(sources, "MOST_FILES", 10)
    refused(record, "at most 10 files")


@pytest.mark.parametrize("depth", [64, 100_000])
def test_deep_nesting(depth, record):
    (record / "environment.json").write_text('{"a":' + "[" * depth + "]" * depth + "}")
    write_sums(record)
    refused(record, "64 levels")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"format": 3, "new": 1}, "knows formats up to 2, not 3"),
        ({"analysis": "tarot"}, "not 'tarot'"),
        ({"seeds": list(range(2000))}, "at most 10,000 cells"),
    ],
)
def test_a_manifest_beyond_this_replayer(change, reason, record):
    with edit_json(record / "manifest.json") as manifest:
        manifest |= change
    reseal(record)
    refused(record, reason)


def test_no_record(record, tmp_path):
    refused(tmp_path / "absent", "no such folder")
    refused(record / "results.json", "not a readable zip")
    refused(record / "features", "has no SHA256SUMS")
    refused(tmp_path, f"records beneath it: {record}")


@pytest.mark.parametrize("prefix", ["", "deposit/record/"])
def test_a_zip_is_the_same_record(prefix, record):
    archive = zipped(record, prefix, more=["__MACOSX/SHA256SUMS", *(["deposit/README.md"] if prefix else [])])
    assert accepted(archive) == accepted(record)
    assert verify(archive).digest == verify(record).digest


@pytest.mark.parametrize(
    ("member", "code", "reason"),
    [
        ("../outside", 2, "leaves the record's folder"),
        ("/outside", 2, "leaves the record's folder"),
        ("./results.json", 2, "holds this path twice"),
        ("other/SHA256SUMS", 2, "found SHA256SUMS, other/SHA256SUMS"),
        ("notes.txt", 1, "extra: notes.txt"),
    ],
)
def test_a_bad_member_of_a_zip(member, code, reason, record):
    rejected(zipped(record, more=[member]), reason, code)


def test_a_link_in_a_zip(record):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    refused(zipped(record, more=[link]), "found a link")


def test_zip_bombs(record):
    refused(zipped(record, method=zipfile.ZIP_BZIP2), "neither stored nor deflated")
    with zipfile.ZipFile(zipped(record), "a") as archive:
        archive.writestr("bomb", "")
        archive.getinfo("bomb").file_size = 1 << 30
    refused(record.with_suffix(".zip"), "bytes when unpacked")


def test_a_corrupt_zip_is_never_a_fault(record):
    shutil.rmtree(record / "witnesses")  # So that no outcome may be agreement.
    archive = zipped(record)
    whole, random, checks = archive.read_bytes(), np.random.default_rng(0), set()
    for _ in range(200):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(len(whole), size=3)] = random.integers(256, size=3)
        archive.write_bytes(damaged.tobytes())
        checks.add(verify(archive).error.check)
    assert {"unreadable", "no record"} <= checks <= {"unreadable", "no record", "hashes", "unsafe", "limit"}
