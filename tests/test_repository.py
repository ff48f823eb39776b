"""Rules about the repository as a whole."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict

import pytest
from packaging.requirements import Requirement

from host.venv import LOCKS, lock_file
from tests.conftest import ROOT, skip_unless_in_ci

PACKAGES = ("capsule", "replay")
# Words that meant something only here. The field has its own.
DIALECT = re.compile(r"pose[sd]?|posing|undertakers?|insist(s|ed|ing)?|(un)?luck(y|ier|iest)?")


def nodes_of(package):
    for path in sorted((ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            yield path.relative_to(ROOT).as_posix(), node


def imported_by(package):
    nodes = [node for _, node in nodes_of(package)]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


def git(*arguments):
    if not (ROOT / ".git").exists():
        skip_unless_in_ci("this is not a Git checkout")
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout


def test_the_replayer_and_the_capsule_share_no_code():
    assert imported_by("replay") - sys.stdlib_module_names <= {"numpy", "replay"}
    assert "replay" not in imported_by("capsule")


@pytest.mark.parametrize("package", PACKAGES)
def test_no_two_classes_of_a_package_share_a_name(package):
    homes = defaultdict(list)
    for path, node in nodes_of(package):
        if isinstance(node, ast.ClassDef):
            homes[node.name].append(path)
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


@pytest.mark.parametrize("package", PACKAGES)
def test_the_source_has_no_private_words(package):
    """In prose, or as part of a name in snake_case or CamelCase."""
    found = {
        (path.relative_to(ROOT).as_posix(), word)
        for suffix in ("py", "html", "jinja", "css")
        for path in (ROOT / package).rglob(f"*.{suffix}")
        for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path.read_text())
        if DIALECT.fullmatch(word.lower())
    }
    assert not found


def pins(lock):
    return set(re.findall(r"^([\w.-]+)==(\S+)", lock_file(lock).read_text(), re.MULTILINE))


@pytest.mark.parametrize("lock", LOCKS)
def test_each_dependency_is_pinned_by_version_and_hash_and_no_address(lock):
    for line in lock_file(lock).read_text().replace("\\\n", "").splitlines():
        assert re.fullmatch(r"[\w.-]+==[^:]+(--hash=sha256:[0-9a-f]{64} *)+", line)
    assert pins(lock) <= pins("dev")


def test_the_locks_hold_what_the_project_asks_for():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {"base": project["dependencies"], "capsule": project["optional-dependencies"]["encoders"]}
    for lock, requirements in wanted.items():
        assert {Requirement(text).name for text in requirements} <= dict(pins(lock)).keys()
    assert pins("base") <= pins("capsule")
    assert "torch" not in dict(pins("base")) and dict(pins("replay")).keys() == {"numpy"}


def test_git_rewrites_no_line_ends():
    attributes = git("ls-files", "--eol").splitlines()
    assert attributes and all(line.split()[2] == "attr/-text" for line in attributes)


def test_the_images_admit_exactly_the_committed_records_and_studies():
    admitted = re.findall(
        r"^!((?:features|manifests)/.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE
    )
    committed = git("ls-files", "features/*/SHA256SUMS", "manifests/*/study.toml").split()
    assert sorted(admitted) == sorted(path.rpartition("/")[0] for path in committed)
