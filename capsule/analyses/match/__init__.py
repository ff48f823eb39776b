"""The `match` analysis: assign n things to n things by their distances alone."""

from capsule.analyses.match.cell import run_cell
from capsule.analyses.match.checks import check_items, check_view
from capsule.analyses.match.findings import changes, summarise, table, verdict

__all__ = ["USES_GPU", "changes", "check_items", "check_view", "run_cell", "summarise", "table", "verdict"]

USES_GPU = False
