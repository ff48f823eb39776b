import zipfile

import pytest

from capsule.deposit import archive, invenio
from capsule.deposit.citation import from_options
from capsule.deposit.contents import Contents, SavedImage
from capsule.record.reading import Record
from tests.deposit.support import CITED, TRIAL, saved_image
from tests.replay.forging import copy_record


@pytest.fixture(autouse=True)
def no_live_service(monkeypatch):
    """No test here can name the real servers, or use its runner's tokens."""
    for name in ("ZENODO", "SANDBOX"):
        variable = getattr(invenio, name).token_variable
        monkeypatch.setattr(invenio, name, invenio.Server("unset", variable))
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def record(tmp_path):
    return copy_record(TRIAL, tmp_path / "record")


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """A deposit with every option given."""
    folder = tmp_path_factory.mktemp("made")
    image = SavedImage.saved_at(saved_image(folder / "replay.tar"))
    archive.write(Contents(Record(TRIAL), from_options(**CITED), (image,)), folder / "deposit.zip")
    return folder / "deposit.zip"


@pytest.fixture
def bag(made, tmp_path):
    with zipfile.ZipFile(made) as opened:
        opened.extractall(tmp_path / "unpacked")
    (folder,) = (tmp_path / "unpacked").iterdir()
    return folder
