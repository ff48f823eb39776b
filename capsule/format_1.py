"""The one adapter for format 1, as `docs/format-1.md` describes it. An analysis's own part is in its room."""

from typing import Any

from capsule import registry

Json = dict[str, Any]


def manifest(stored: Json) -> Json:
    """A record's manifest, in format 2."""
    return registry.module(stored["analysis"], "format_1").manifest(stored) | {"format": 2}


def results(upgraded_manifest: Json, stored: Json) -> Json:
    """A record's results, in format 2."""
    room = registry.module(stored["analysis"], "format_1")
    return room.results(upgraded_manifest, stored) | {"format": 2}


def pinned_manifest(study: Any) -> Json:
    """A `Manifest` as a protocol lock of format 1 pins it."""
    settings = registry.module(study.analysis, "format_1").pinned_settings(study)
    return study.as_recorded() | {"format": 1, study.analysis: settings}


def with_released_keys(manifest: Json, results: Json) -> Json:
    """Results of format 2, beside which stand the keys that scripts read from format 1's `--json`."""
    return registry.module(results["analysis"], "format_1").with_released_keys(manifest, results)
