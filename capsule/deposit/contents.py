"""What a deposit holds, in the words that its README, its crate and Zenodo share."""

import json
import re
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from capsule import bundled
from capsule.chronology.account import key_options
from capsule.deposit.bag import require_plain_name
from capsule.deposit.citation import Citation, one_line
from capsule.errors import InputError, SetupError
from capsule.record.environment import code_hash
from capsule.record.reading import Record

REHEARSAL = "Rehearsal: "


@dataclass(frozen=True)
class SavedImage:
    path: Path
    tags: tuple[str, ...]

    @classmethod
    def saved_at(cls, path: Path) -> Self:
        try:
            with tarfile.open(path) as saved:
                listing = saved.extractfile("manifest.json")
                images = json.load(listing) if listing else []
            tags = [one_line(tag) for image in images for tag in image["RepoTags"] or ["no tag"]]
        except OSError as error:
            raise InputError(
                f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
            ) from error
        except (tarfile.TarError, EOFError, LookupError, TypeError, ValueError, AttributeError):
            tags = []
        if not tags:
            raise InputError(f"{path} is not a saved image. Make one with `docker save -o FILE.tar IMAGE`.")
        require_plain_name(path.name)
        return cls(path, tuple(tags))


def source_files() -> dict[str, Path]:
    """The same names and bytes from a checkout as from a wheel."""
    for name in (*bundled.BUILD_FILES, "docs/record-format.md"):
        if not (bundled.ROOT / name).is_file():
            raise SetupError(
                f"A deposit needs {name}, which this copy of the capsule lacks, as the container does. "
                "Use `make deposit`, or a capsule installed with pip."
            )
    files = {name: bundled.PACKAGES / name for name in bundled.code()}
    return files | {name: bundled.ROOT / name for name in bundled.companions()}


@dataclass(frozen=True)
class Contents:
    record: Record
    citation: Citation
    images: tuple[SavedImage, ...] = ()

    def _said(self, key: str) -> str:
        with self.record.expecting_form():
            return one_line(self.record.manifest.get(key, ""))

    @property
    def study(self) -> str:
        return self._said("name")

    @property
    def credit(self) -> str:
        return self._said("credit")

    @property
    def rehearsal(self) -> str:
        """Empty for a study's real data."""
        if "stand_in" not in self.record.manifest:
            return ""
        return f"This is a rehearsal, and not the study's result. What stood in: {self._said('stand_in')}"

    @property
    def withheld(self) -> str:
        """Empty unless a cell failed. Such a record replays, but is no result."""
        with self.record.expecting_form():
            is_withheld = self.record.results["summary"]["verdict"] == "withheld"
        return "Part of the run failed, so the record gives no verdict." if is_withheld else ""

    @property
    def key_options(self) -> str:
        return key_options(self.record)

    def titled(self, title: str) -> str:
        return REHEARSAL + title.removeprefix(REHEARSAL) if self.rehearsal else title

    @property
    def title(self) -> str:
        return self.titled(self.citation.title or self._said("title") or f"The study {self.study}")

    @property
    def name(self) -> str:
        """Of the bag's folder, and by default of the archive."""
        words = re.findall(r"[A-Za-z0-9]+", self.titled(self.study[:60]).lower())
        return "-".join([*words, self.record.digest[:12]])

    @property
    def summary(self) -> list[str]:
        what = (
            f"A record of the Rosetta Capsule study {self.study}, with its report and the software that "
            f"recomputes its numbers. The record's digest is {self.record.digest}."
        )
        return [text for text in (self.rehearsal, what, self.withheld, self.credit) if text]

    @property
    def thumbnails(self) -> int:
        return sum(path.startswith("thumbnails/") for path in self.record.hashes)

    def environment(self, key: str) -> str:
        """Replay does not check this file, so any key may be absent or of any type."""
        with self.record.expecting_form():
            return one_line(str(self.record.json("environment.json").get(key) or "unknown"))

    @property
    def source_is_the_records(self) -> bool:
        return self.environment("code_sha256") == code_hash()

    @property
    def about_source(self) -> str:
        if self.source_is_the_records:
            return f"The enclosed capsule has the code hash that the record gives, {code_hash()}."
        return (
            "The enclosed capsule is NOT the source that made the record: its code hash is "
            f"{code_hash()}, and the record gives {self.environment('code_sha256')}. Replay does not use it."
        )

    @property
    def cautions(self) -> list[str]:
        """What a depositor should know before sharing it."""
        other_source = "" if self.source_is_the_records else "Another version of the capsule made the record."
        pictures = f"The record holds {self.thumbnails:,} thumbnails: whoever gets the deposit sees them."
        notes = (
            self.rehearsal,
            self.withheld,
            other_source and f"{other_source} The deposit holds this one, and says so.",
            pictures if self.thumbnails else "",
        )
        return [note for note in notes if note]
