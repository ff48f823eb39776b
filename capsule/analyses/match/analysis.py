"""What a run needs of the `match` analysis."""

from capsule.analyses.match import headlines, wording
from capsule.analyses.match.cell import run_cell
from capsule.analyses.match.checks import check_items, check_view
from capsule.analyses.match.summary import summarise
from capsule.study.analysis import Analysis

ANALYSIS = Analysis(
    check_items=check_items,
    check_view=check_view,
    run_cell=run_cell,
    summarise=summarise,
    table=wording.table,
    verdict=wording.verdict,
    claims=headlines.claims,
    figures=headlines.figures,
)
