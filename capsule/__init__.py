"""Rosetta Capsule: the producer of records. The checker is the separate `replay` package."""

__version__ = "0.1.0.dev0"
