import json

import pytest

from tests.conftest import ROOT
from tests.replay.forging import copy_record

RELEASED = ROOT / "tests/released/format-1"


@pytest.fixture
def released(tmp_path):
    """A copy of a record of format 1, to edit."""
    return lambda name: copy_record(RELEASED / "records" / name, tmp_path / name)


@pytest.fixture
def rerun(capsule):
    """What `capsule rerun --json` prints, once it has exited with `code`."""

    def call(*arguments, code=0):
        done = capsule("rerun", *arguments, "--json")
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout) if code < 2 else done.stderr

    return call
