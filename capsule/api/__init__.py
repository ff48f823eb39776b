"""The Python API that is the same for every analysis. Each room adds its own, and the commands call both."""

from capsule.api.result import Location, Result, load
from capsule.api.running import Given, Rows, run_study

__all__ = ["Given", "Location", "Result", "Rows", "load", "run_study"]
