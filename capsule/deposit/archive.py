"""A deposit's file: written beside its place, replayed, and only then given its name."""

import filecmp
import os
import zipfile
from pathlib import Path

import capsule
from capsule import report
from capsule.deposit import HOURS, crate, documents
from capsule.deposit.bag import Bag, file_chunks, require_plain_name
from capsule.deposit.contents import Contents, source_files
from capsule.deposit.replaying import replay_archive, replay_record
from capsule.errors import InputError
from capsule.pins import read_file
from capsule.record.reading import SUMS, Record
from capsule.storage import partial_name, writing_to
from capsule.terminal import stages


def claim(contents: Contents, out: Path, *, may_exist: bool = False) -> None:
    """Fail now, rather than after the work, if the deposit cannot go there."""
    if out.suffix.lower() != ".zip":
        raise InputError(
            f"A deposit is one zip archive, so give --out a name such as deposit.zip, not {out}."
        )
    contents.record.keep_out(out, "--out")
    with writing_to(out):
        if os.path.lexists(out) and not (may_exist and out.is_file()):
            raise _taken(out)
        out.parent.mkdir(parents=True, exist_ok=True)
        probe = partial_name(out)
        probe.touch()
        probe.unlink()
    if len({image.path.name.lower() for image in contents.images}) < len(contents.images):
        raise InputError("Two images have the same file name. Rename one.")
    for name in source_files():
        require_plain_name(name)


def write(contents: Contents, out: Path, hours: float = HOURS) -> str:
    """Returns the deposit's digest. A file at `out` is left as it is, and must have the very same bytes."""
    begin, partial = stages("Deposit"), partial_name(out)
    if not _holds_nothing_else(contents.record):
        replay_record(contents.record, hours)
    try:
        with writing_to(out):
            with partial.open("xb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    digest = _fill(Bag(archive, contents.name), contents)
                file.flush()
                os.fsync(file.fileno())
            begin("replaying the archive")
            replay_archive(contents.record, partial, f"{contents.name}/data/source", hours)
            try:
                out.touch(exist_ok=False)  # Takes the name, or fails if another process has meanwhile.
                partial.replace(out)
            except FileExistsError:
                if not filecmp.cmp(partial, out, shallow=False):
                    raise _taken(out) from None
    finally:
        partial.unlink(missing_ok=True)
    return digest


def _taken(out: Path) -> InputError:
    return InputError(f"{out} already exists, and is never overwritten. Move it, or choose another --out.")


def _holds_nothing_else(record: Record) -> bool:
    """Whether the archive's copy will be the whole of the record, so that one replay speaks for both."""
    paths = [path for path in record.location.rglob("*") if path.is_symlink() or not path.is_dir()]
    return len(paths) == len(record.hashes) + 1 and not any(path.is_symlink() for path in paths)


def _fill(bag: Bag, contents: Contents) -> str:
    record = contents.record
    bag.add(f"record/{SUMS}", record.sums)
    for path in sorted(record.hashes):
        bag.add_stream(f"record/{path}", record.chunks(path), record.size(path))
    bag.add("report.html", report.page(record).encode())
    for name, file in source_files().items():
        bag.add(f"source/{name}", read_file(file))
    for image in contents.images:
        bag.add_stream(f"images/{image.path.name}", file_chunks(image.path), image.path.stat().st_size)
    bag.add("CITATION.cff", documents.render("CITATION.cff", contents))
    bag.add("ro-crate-metadata.json", crate.describe(contents, bag.payload))
    info = {"Bag-Software-Agent": f"rosetta-capsule {capsule.__version__}", "Record-Digest": record.digest}
    return bag.finish(documents.render("README.md", contents), info)
