"""Building the two images."""

from __future__ import annotations

import hashlib
import subprocess
import sys
from contextlib import ExitStack

from dev import base_image
from host import venv
from host.shell import ROOT, probe, say

OFFICIAL_BASE = "python:3.11-slim-bookworm"

# By lock: the image's tag, its Dockerfile, and the folders that it copies.
IMAGES = {
    "capsule": ("rosetta-capsule", "Dockerfile", ["capsule", "manifests"]),
    "replay": ("replay", "Dockerfile.replay", ["replay", "features"]),
}


def inspect(image: str, template: str = "{{.Id}}") -> str | None:
    return probe("docker", "image", "inspect", "--format", template, image)


def base() -> str:
    for name in (OFFICIAL_BASE, base_image.NAME):
        if inspect(name):
            return name
    say(f"Pulling {OFFICIAL_BASE}")
    if probe("docker", "pull", OFFICIAL_BASE) is not None:
        return OFFICIAL_BASE
    say(f"It cannot be pulled, so building {base_image.NAME} from Debian's packages")
    base_image.bootstrap(OFFICIAL_BASE)
    return base_image.NAME


def _fingerprint(lock: str, base_name: str) -> str:
    """A hash of all that goes into an image, so that an up-to-date one costs no build and no download."""
    _, dockerfile, folders = IMAGES[lock]
    admitted = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line[:1] == "!"]
    files = [ROOT / dockerfile, venv.lock_file(lock)]
    for entry in admitted:
        if entry.split("/")[0] in folders:
            files += sorted(
                p for p in (ROOT / entry).rglob("*") if p.is_file() and "__pycache__" not in p.parts
            )
    digest = hashlib.sha256(f"{inspect(base_name)}".encode())
    for file in files:
        digest.update(bytes(file.relative_to(ROOT)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def build(lock: str) -> str:
    """Bring an image up to date and return its id, which another build cannot move as it can a tag."""
    tag, dockerfile, _ = IMAGES[lock]
    base_name = base()
    fingerprint = _fingerprint(lock, base_name)
    if inspect(tag, '{{index .Config.Labels "capsule.inputs"}}') != fingerprint:
        command = ["docker", "build", "-f", dockerfile, "-t", tag, "--label", f"capsule.inputs={fingerprint}"]
        command += ["--build-arg", f"BASE={base_name}"]
        with ExitStack() as stack:
            if base_name == base_image.NAME:
                command += stack.enter_context(base_image.build_options(lock))
            say(f"Building the {tag} image")
            subprocess.run([*command, "."], cwd=ROOT, check=True, stdout=sys.stderr)
    return inspect(tag) or sys.exit(
        f"Docker built no image named {tag}. See its output above, or run with DOCKER=no."
    )
