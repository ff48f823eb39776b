from functools import cache

import pytest
from threadpoolctl import threadpool_limits

from tests.replay.forging import copy_record
from tests.replay.mapping import write_records
from tests.replay.studies import run_study
from tests.replay.writing import write_plain


@pytest.fixture(scope="session")
def honest(tmp_path_factory):
    """An honest record of six cells. Tests only read it."""
    return write_plain(tmp_path_factory.mktemp("honest") / "record")


@pytest.fixture
def record(honest, tmp_path):
    """A copy of the honest record, for a test to damage."""
    return copy_record(honest, tmp_path / "record")


@pytest.fixture(scope="session")
def produced(tmp_path_factory):
    """The capsule's record of one of `studies.STUDIES`, made on first use. Tests only read it."""
    return cache(lambda name: run_study(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def map_records(tmp_path_factory):
    """Honest `map` records by name. Tests only read them."""
    return write_records(tmp_path_factory.mktemp("maps"))


@pytest.fixture
def map_record(map_records, tmp_path):
    """A copy of the one that has every kind of witness, for a test to damage."""
    return copy_record(map_records["search"], tmp_path / "record")


@pytest.fixture(scope="module")
def one_thread():
    """On a busy machine, BLAS threads spend far longer waiting for one another than computing."""
    with threadpool_limits(1):
        yield
