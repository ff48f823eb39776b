"""An overlap is spelt alike in both formats."""

from capsule.analyses.overlap.manifest import OverlapManifest
from capsule.study.manifest import Json

pinned_settings = OverlapManifest.recorded_settings


def manifest(stored: Json) -> Json:
    return stored


def results(manifest: Json, stored: Json) -> Json:
    return stored


with_released_keys = results
