"""The analyses that a manifest can name. Nothing else outside `capsule/analyses/` knows one by name.

Each has a room there, whose modules are loaded only when they are needed:

    manifest   MANIFEST, its subclass of `study.manifest.Manifest`
    analysis   ANALYSIS, a `study.analysis.Analysis`: how it is run, and told in words
    report     `finding` and `evidence`, its part of the page
    api        RESULT, its subclass of `api.Result`, and its Python functions
    command    COMMANDS
    format_1   `manifest`, `results`, `pinned_settings` and `with_released_keys`, if that format had it
"""

from importlib import import_module
from types import ModuleType

ROOMS = {"match": "match", "map": "align", "overlap": "overlap"}


def module(analysis: str, name: str) -> ModuleType:
    return import_module(f"capsule.analyses.{ROOMS[analysis]}.{name}")
