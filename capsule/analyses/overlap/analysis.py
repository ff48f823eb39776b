"""What a run needs of the `overlap` analysis."""

from capsule.analyses.overlap import cell, headlines, items, wording
from capsule.study.analysis import Analysis

ANALYSIS = Analysis(
    gather=items.gather,
    preview=items.preview,
    check_items=cell.check_items,
    check_view=cell.check_view,
    run_cell=cell.run_cell,
    summarise=cell.summarise,
    lists=cell.lists,
    table=wording.table,
    verdict=wording.verdict,
    claims=headlines.claims,
    figures=headlines.figures,
)
