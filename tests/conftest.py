import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def skip_unless_in_ci(reason):
    """Our CI has everything, so there a missing thing is a failure."""
    (pytest.fail if os.environ.get("CAPSULE_CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        skip_unless_in_ci("the real test data is not at ../shared/data")
    return folder
