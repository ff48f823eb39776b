"""A base image from Debian's packages, for a machine that reaches no image registry."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dev import wheels
from host.shell import probe, run

NAME = "rosetta-capsule-base:bookworm"


def bootstrap(official: str) -> None:
    if not shutil.which("apt-get"):
        sys.exit(f"That needs apt. Load {official} with `docker load`, or run with DOCKER=no.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # The tool is unpacked here with package lists of its own, so the host's packages stay as they are.
        (folder / "lists" / "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        probe(*apt, "update")  # An unrelated source may fail; the download shows whether ours did.
        run(
            *apt,
            "-o",
            "APT::Sandbox::User=root",
            "download",
            "mmdebstrap",
            "debian-archive-keyring",
            cwd=folder,
        )
        for package in folder.glob("*.deb"):
            run("dpkg-deb", "--extract", package, folder)
        folder.chmod(0o755)  # mmdebstrap reads the keys as another user.
        run(
            "env",
            f"PATH={folder}/usr/bin:{os.environ['PATH']}",  # It calls mmtarfilter, which lies beside it.
            "mmdebstrap",
            "--variant=minbase",
            f"--keyring={folder}/usr/share/keyrings/debian-archive-keyring.gpg",
            "--include=python3,python3-pip,python-is-python3,ca-certificates",
            "--dpkgopt=path-exclude=/usr/share/doc/*",
            # Let pip install as it does in the official image, and leave out the host's name and resolver.
            '--customize-hook=rm -f "$1"/usr/lib/python3.11/EXTERNALLY-MANAGED',
            '--customize-hook=rm -f "$1"/etc/hostname "$1"/etc/resolv.conf',
            "bookworm",
            folder / "base.tar",
        )
        path = "ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
        run("docker", "import", "-c", path, "-c", "ENV LANG=C.UTF-8", folder / "base.tar", NAME)


@contextmanager
def build_options(lock: str) -> Iterator[list[str]]:
    """For `docker build`, which on such a machine reaches no package index either."""
    with wheels.served(lock) as address:
        yield ["--network=host", "--build-arg=PIP_NO_INDEX=1", f"--build-arg=PIP_FIND_LINKS={address}"]
