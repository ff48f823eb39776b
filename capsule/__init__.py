"""Rosetta Capsule: the producer of records. The checker is the separate `replay` package."""

__version__ = "0.1.0.dev0"


def __getattr__(name: str) -> type:
    """`capsule.Rosetta` loads scikit-learn and numba, so only when it is asked for."""
    if name == "Rosetta":
        from capsule.analyses.align.estimator import Rosetta

        return Rosetta
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
