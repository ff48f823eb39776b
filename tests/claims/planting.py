"""Ways to plant a bug at a public interface. Each gives a function that returns a context manager."""

import sys
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import pytest


def wrapped(function, wrapper):
    """Calls go to `wrapper(function, *arguments)`, from each module or class of the capsule that has it."""

    def bugged(*arguments, **options):
        return wrapper(function, *arguments, **options)

    @contextmanager
    def bug():
        modules = [module for name, module in sys.modules.items() if name.partition(".")[0] == "capsule"]
        classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
        holders = [
            (holder, name)
            for holder in (*modules, *classes)
            for name, value in vars(holder).items()
            if value is function
        ]
        assert holders, f"nothing holds {function.__qualname__}"
        with pytest.MonkeyPatch.context() as patches:
            for holder, name in holders:
                patches.setattr(holder, name, bugged)
            yield

    return bug


def returning(function, change):
    """It returns `change(its result)`."""
    return wrapped(function, lambda real, *arguments, **options: change(real(*arguments, **options)))


def during(function, bug):
    """The bug is there only while `function` runs, so other callers of the same code are sound."""

    def wrapper(real, *arguments, **options):
        with bug():
            return real(*arguments, **options)

    return wrapped(function, wrapper)


def constant(module, name, value):
    return lambda: patch.object(module, name, value)


def registered(registry, names, change):
    """Each named entry gets the fields in `change(entry)`."""
    return lambda: patch.dict(
        registry(), {name: replace(registry()[name], **change(registry()[name])) for name in names}
    )
