"""Where the project's own studies, records, docs and locks lie, and which files they are.

A checkout also holds its user's studies, runs and notes, so wheels and deposits take only what is named here.
The build hook runs this file on its own, so it imports nothing of the package.
"""

import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import Path

PACKAGES = Path(__file__).parents[1]
# In a wheel the rest lies beside the packages. Inside `capsule/` it would change the hash of the code.
WHEEL_FOLDER = "rosetta_capsule_data"
ROOT = PACKAGES / WHEEL_FOLDER if (PACKAGES / WHEEL_FOLDER).is_dir() else PACKAGES

CODE = (
    "capsule/**/*.py",
    "capsule/**/*.toml",
    "capsule/py.typed",
    *(f"capsule/*/templates/**/*.{suffix}" for suffix in ("html", "css", "js", "svg", "jinja")),
    "replay/**/*.py",
)
BUILD_FILES = (
    ".dockerignore",
    "Dockerfile",
    "Dockerfile.replay",
    "LICENSE",
    "README.md",
    "hatch_build.py",
    "pyproject.toml",
    *(f"requirements/{lock}.txt" for lock in ("base", "capsule", "replay")),
)


def code() -> list[str]:
    """Paths from `PACKAGES`."""
    return sorted({path.relative_to(PACKAGES).as_posix() for glob in CODE for path in PACKAGES.glob(glob)})


def companions() -> list[str]:
    """Paths from `ROOT`: what builds the code, the formats, and whatever in docs/ their links lead to."""
    names = [*BUILD_FILES, *(f"docs/{page.name}" for page in ROOT.glob("docs/[a-z]*-format.md"))]
    for name in names:  # Grows as links are found.
        text = (ROOT / name).read_text(encoding="utf-8") if name.endswith(".md") else ""
        for link in re.findall(r"\]\(([\w./-]+)[#)]", text):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link))
            if target.startswith("docs/") and target not in names and (ROOT / target).is_file():
                names.append(target)
    return sorted(names)


def studies() -> list[str]:
    """Paths from `ROOT`: the studies and reference records that .dockerignore admits to the images."""
    rules = (ROOT / ".dockerignore").read_text(encoding="utf-8").splitlines()
    folders = [rule[1:] for rule in rules if rule.startswith(("!manifests/", "!features/"))]
    withheld = ["*/.*", "*/__pycache__/*", *(rule for rule in rules if rule.startswith("manifests/"))]
    files = (path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file())
    names = (path.relative_to(ROOT).as_posix() for path in files)
    return sorted(name for name in names if not any(fnmatchcase(name, rule) for rule in withheld))
