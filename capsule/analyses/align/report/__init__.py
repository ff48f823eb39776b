"""The report of a `map` record."""

from capsule.analyses.align.report.evidence import evidence
from capsule.analyses.align.report.finding import finding

__all__ = ["evidence", "finding"]
