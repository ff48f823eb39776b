"""Lists of hashes, such as SHA256SUMS, and the files that they seal."""

import re
from collections.abc import Iterator, Mapping
from hashlib import sha256

from replay.errors import Disagreement, differences, limit, quote
from replay.sources import MOST_FILES, SUMS, Source, is_stray, refuse_escape

LINE = re.compile(r"([0-9a-f]{64})  (.+)")
PART = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
NOT_RESULTS = re.compile(rb"^[0-9a-f]{64}  (environment\.json|chronology/.*)\n", re.MULTILINE)


def results_digest(sums: bytes) -> str:
    """The SHA-256 of SHA256SUMS, less the lines that an exact rerun need not repeat."""
    return sha256(NOT_RESULTS.sub(b"", sums)).hexdigest()


def parse_sums(content: bytes, name: str = SUMS, part: re.Pattern[str] = PART) -> dict[str, str]:
    """Each path's hash, from the list of this name."""
    limit(content.count(b"\n"), MOST_FILES, "files", name)
    *lines, rest = content.decode("ascii", "replace").split("\n")
    if rest:
        raise Disagreement("hashes", name, f"expected a line feed after {quote(rest)}")
    hashes: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        where = f"{name}, line {number}"
        if not (parsed := LINE.fullmatch(line)):
            raise Disagreement(
                "hashes", where, f"expected a hash, two spaces and a path, found {quote(line)}"
            )
        digest, path = parsed.groups()
        refuse_escape(path)
        if path == name or is_stray(path) or not all(map(part.fullmatch, path.split("/"))):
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

    def __init__(
        self, source: Source, hashes: dict[str, str], name: str = SUMS, known: Mapping[str, str] = {}
    ) -> None:
        """`name` says where `hashes` came from. `known` has those of files that were hashed already."""
        self._source = source
        self.hashes = hashes
        listed, present = hashes.keys(), source.sizes.keys() - {SUMS}
        changed = [path for path in listed & present if (known.get(path) or self._hash(path)) != hashes[path]]
        if problem := differences(extra=present - listed, missing=listed - present, changed=changed):
            raise Disagreement("hashes", f"the files differ from {name}", problem)

    def _hash(self, path: str) -> str:
        digest = sha256()
        for chunk in self._source.chunks(path):
            digest.update(chunk)
        return digest.hexdigest()

    def __getitem__(self, path: str) -> bytes:
        content = self._source.read(path)
        if sha256(content).hexdigest() != self.hashes[path]:
            raise Disagreement("hashes", path, "the file changed while it was being checked")
        return content

    def __contains__(self, path: object) -> bool:
        return path in self.hashes

    def __iter__(self) -> Iterator[str]:
        return iter(self.hashes)

    def __len__(self) -> int:
        return len(self.hashes)
