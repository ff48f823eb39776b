"""Rosetta Capsule: test whether two encoders can be aligned without pairs. `docs/python.md` is the guide.

This package produces records. The checker is the separate `replay` package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capsule.analyses.align.api import AlignResult, align, retrieval_metrics
    from capsule.analyses.align.estimator import Rosetta
    from capsule.analyses.align.fitted import FittedMap
    from capsule.analyses.match.api import MatchResult, match
    from capsule.analyses.overlap.api import OverlapResult, overlap
    from capsule.api import Result, load, run_study
    from capsule.api.rerun_result import Rerun
    from capsule.api.reviewing import compare, rerun
    from capsule.errors import CapsuleError
    from capsule.record.comparison import RecordComparison

__version__ = "0.1.0.dev0"
__all__ = [
    "AlignResult",
    "CapsuleError",
    "FittedMap",
    "MatchResult",
    "OverlapResult",
    "RecordComparison",
    "Rerun",
    "Result",
    "Rosetta",
    "align",
    "compare",
    "load",
    "match",
    "overlap",
    "rerun",
    "retrieval_metrics",
    "run_study",
]
_HOMES = {
    "analyses.align.api": ("AlignResult", "align", "retrieval_metrics"),
    "analyses.align.estimator": ("Rosetta",),
    "analyses.align.fitted": ("FittedMap",),
    "analyses.match.api": ("MatchResult", "match"),
    "analyses.overlap.api": ("OverlapResult", "overlap"),
    "api": ("Result", "load", "run_study"),
    "api.rerun_result": ("Rerun",),
    "api.reviewing": ("compare", "rerun"),
    "errors": ("CapsuleError",),
    "record.comparison": ("RecordComparison",),
}


def __getattr__(name: str) -> Any:
    """Each is loaded when it is asked for, so that a command starts quickly."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
