"""What a run needs of the `map` analysis."""

from capsule.analyses.align import cell, checks, headlines, items, summary, wording
from capsule.study.analysis import Analysis

ANALYSIS = Analysis(
    uses_gpu=True,
    gather=items.gather,
    preview=items.preview,
    check_items=checks.check_items,
    check_view=checks.check_view,
    run_cell=cell.run_cell,
    score_cell=cell.score_cell,
    summarise=summary.summarise,
    table=wording.table,
    verdict=wording.verdict,
    claims=headlines.claims,
    figures=headlines.figures,
)
