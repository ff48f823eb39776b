"""Registries that are filled by adding a file."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any


def collected(package: str, table: str) -> dict[str, Any]:
    """The union of the dictionaries named `table` in a package's modules."""
    found: dict[str, Any] = {}
    for module in iter_modules(import_module(package).__path__):
        entries = getattr(import_module(f"{package}.{module.name}"), table)
        if taken := found.keys() & entries.keys():
            raise ImportError(f"{package}.{module.name} registers {', '.join(sorted(taken))} a second time.")
        found |= entries
    return found
