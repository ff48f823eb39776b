"""What a deposit encloses builds, from the unpacked archive and by its README's own commands."""

import os
import re
import shlex
import subprocess
import sys
import uuid
from contextlib import ExitStack

import pytest

from capsule.record.reading import Record
from dev import base_image
from host import images
from tests.conftest import assert_replays
from tests.deposit.support import DIGEST, TRIAL


def command(bag, words):
    """The README's one line that has these words."""
    scripts = re.findall(r"```sh\n(.*?)```", (bag / "README.md").read_text(), re.DOTALL)
    (line,) = [line for line in "".join(scripts).splitlines() if words in line]
    return line


def shell(line, bag, **variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(["sh", "-c", line], cwd=bag, env=own | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_source_installs_and_reruns_the_record(bag, tmp_path):
    """The libraries and the build tools are this Python's, so that nothing is downloaded."""
    site, python = tmp_path / "site", shlex.quote(sys.executable)
    assert (bag / command(bag, "pip install -r").split()[-1]).is_file()
    install = command(bag, "--no-deps").replace("../rerun-env/bin/python", python)
    shell(f"{install} --no-index --no-build-isolation --target {shlex.quote(str(site))}", bag)

    where = shell(f"{python} -P -c 'import capsule; print(capsule.__file__)'", bag, PYTHONPATH=str(site))
    assert where.startswith(str(site))
    (tmp_path / "unpacked/rerun-env").symlink_to(site)
    assert "Confirmed" in shell(command(bag, "capsule rerun"), bag, PYTHONPATH=str(site))
    assert Record(TRIAL).results_digest in (bag / "README.md").read_text()
    assert (bag / "data/source/docs/rerun.md").is_file()
    assert_replays(bag)  # Nothing was left in it.


@pytest.fixture
def tag(docker):
    yield (name := f"deposit-test-{uuid.uuid4().hex}")
    subprocess.run(["docker", "rmi", "--no-prune", name], capture_output=True)


def test_the_replay_image_builds_and_checks_the_deposit(bag, tag):
    base = images.base()
    with ExitStack() as stack:
        options = stack.enter_context(base_image.build_options("replay")) if base == base_image.NAME else []
        build = command(bag, "docker build").replace("deposit-replay", tag)
        shell(f"{build} --build-arg BASE={base} {shlex.join(options)}", bag)
    assert DIGEST in shell(command(bag, "docker run").replace("deposit-replay", tag), bag)


def test_the_capsule_image_finds_all_that_it_copies(bag, tag):
    """Only the stage without torch is built."""
    source = bag / "data/source"
    shell(f"docker build --target source --build-arg BASE={images.base()} -t {tag} .", source)
    copied = re.findall(r"^COPY (?:--from=(source) )?(\S+) ", (source / "Dockerfile").read_text(), re.M)
    paths = [path if stage else f"/source/{path}" for stage, path in copied]
    assert "/source/requirements/capsule.txt" in paths
    shell(f"docker run --rm --network none {tag} ls {shlex.join(paths)} /opt/capsule/capsule/cli", source)
