"""A folder of pictures, and which of them a name in a table means."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from capsule.encoders.picture import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from capsule.errors import InputError, listed

CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
VIDEO_ENDINGS = tuple(VIDEO_SUFFIXES)


def walk(root: Path, *, only_videos: bool = False) -> list[Path]:
    """Every file below `root`, links followed, less what is hidden or left by file browsers."""

    def refuse(error: OSError) -> None:
        raise InputError(
            f"Cannot read the folder {error.filename}: {error.strerror}. Check the path and its permissions."
        )

    def wanted(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in CLUTTER

    found: list[Path] = []
    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(parent).resolve()
        # A link to a folder above would be walked for ever.
        folders[:] = [f for f in folders if wanted(f) and not here.is_relative_to(Path(parent, f).resolve())]
        found += [
            Path(parent, name) for name in files if (not only_videos or is_video(name)) and wanted(name)
        ]
    return found


def below(root: Path, *, only_videos: bool = False) -> list[tuple[str, Path]]:
    """Those files, each after its path from `root`."""
    return [(path.relative_to(root).as_posix(), path) for path in walk(root, only_videos=only_videos)]


def has_picture_suffix(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in {*PICTURE_SUFFIXES, *VIDEO_SUFFIXES}


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_ENDINGS)


class Album:
    """`paths` maps each picture's name (relative, in composed Unicode) to its file.

    `files` gives the names and the files, if they are not those below `root`.
    """

    def __init__(
        self,
        root: Path,
        files: list[tuple[str, Path]] | None = None,
        *,
        may_be_absent: bool = False,
        only_videos: bool = False,
    ) -> None:
        self.root = root
        self.paths: dict[str, Path] = {}
        self.other_files: list[str] = []
        self._spellings: dict[str, list[str]] = defaultdict(list)
        if files is None:
            files = [] if may_be_absent and not root.exists() else below(root, only_videos=only_videos)
        named = [(unicodedata.normalize("NFC", name), path) for name, path in files]
        for name, path in sorted(named):
            if not has_picture_suffix(name):
                self.other_files.append(name)
                continue
            if name in self.paths or re.search("[\ud800-\udfff]", name):
                raise InputError(f"Rename {path}: its name is not UTF-8, or reads the same as another's.")
            self.paths[name] = path
            loose = PurePosixPath(name.casefold())
            for spelling in {str(loose), str(loose.with_suffix("")), loose.name, loose.stem}:
                self._spellings[spelling].append(name)

    def name_of(self, written: str) -> str:
        """The one picture that is meant. If there is none, a name that no file of the album has."""
        if len(found := self.candidates(written)) > 1:
            raise InputError(
                f"{written} could be {listed(found)}, in {self.root}. Keep one, or name it in full."
            )
        return found[0] if found else written.replace("\\", "/").rpartition("/")[2]

    def candidates(self, written: str) -> list[str]:
        """What a table may mean: its spelling may differ in case, folders, extension or a `#2` after it."""
        if written in self.paths:
            return [written]
        loose = written.replace("\\", "/").casefold()
        converted = [loose.rpartition(".")[0]] if has_picture_suffix(loose) else []
        for text in (loose, re.sub(r"#\d+$", "", loose), *converted):
            if text in self._spellings:
                return self._spellings[text]
            # A longer path may end in a picture's whole name. Its folders never stand for other folders.
            parts = text.split("/")
            for tail in ("/".join(parts[start:]) for start in range(1, len(parts))):
                if found := [name for name in self._spellings.get(tail, []) if name.casefold() == tail]:
                    return found
        return []
