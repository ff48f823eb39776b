"""SHA256SUMS: the record's digest, and the hash of every other file."""

import re
from collections.abc import Iterator, Mapping
from hashlib import sha256

from replay.errors import CannotCheck, Disagreement, differences, quote
from replay.sources import MOST_FILES, SUMS, Source, is_stray, refuse_escape

LINE = re.compile(r"([0-9a-f]{64})  (.+)")
PART = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


def parse_sums(content: bytes) -> dict[str, str]:
    """Each listed path's hash."""
    if content.count(b"\n") > MOST_FILES:
        raise CannotCheck("limit", SUMS, f"expected at most {MOST_FILES:,} files, found more")
    *lines, rest = content.decode("ascii", "replace").split("\n")
    if rest:
        raise Disagreement("hashes", SUMS, f"expected a line feed after {quote(rest)}")
    hashes: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        where = f"{SUMS}, line {number}"
        if not (parsed := LINE.fullmatch(line)):
            raise Disagreement(
                "hashes", where, f"expected a hash, two spaces and a path, found {quote(line)}"
            )
        digest, path = parsed.groups()
        refuse_escape(path)
        if path == SUMS or is_stray(path) or not all(map(PART.fullmatch, path.split("/"))):
            raise Disagreement("hashes", where, f"{quote(path)} is not a path that a record may list")
        if path in hashes:
            raise Disagreement("hashes", where, f"{quote(path)} is listed twice")
        hashes[path] = digest
    return hashes


class SealedFiles(Mapping[str, bytes]):
    """The listed files by path, once the source is found to hold exactly those.

    Files are not kept in memory, so each look-up hashes the bytes that it returns. A file that changes
    during the check cannot show one content to the hash and another to the arithmetic.
    """

    def __init__(self, source: Source, sums: bytes) -> None:
        self._source = source
        self._hashes = parse_sums(sums)
        listed, present = self._hashes.keys(), source.sizes.keys() - {SUMS}
        changed = [path for path in listed & present if self._hash(path) != self._hashes[path]]
        if problem := differences(extra=present - listed, missing=listed - present, changed=changed):
            raise Disagreement("hashes", f"the files differ from {SUMS}", problem)

    def _hash(self, path: str) -> str:
        digest = sha256()
        for chunk in self._source.chunks(path):
            digest.update(chunk)
        return digest.hexdigest()

    def __getitem__(self, path: str) -> bytes:
        content = b"".join(self._source.chunks(path))
        if sha256(content).hexdigest() != self._hashes[path]:
            raise Disagreement("hashes", path, "the file changed while it was being checked")
        return content

    def __contains__(self, path: object) -> bool:
        return path in self._hashes

    def __iter__(self) -> Iterator[str]:
        return iter(self._hashes)

    def __len__(self) -> int:
        return len(self._hashes)
