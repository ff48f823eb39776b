"""The libraries that only encoders need are an optional part of the installation."""

from collections.abc import Iterator
from contextlib import contextmanager

from capsule.errors import SetupError


@contextmanager
def needs_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"Encoders need {error.name}, which is not installed: pip install 'rosetta-capsule[encoders]'"
        ) from error
