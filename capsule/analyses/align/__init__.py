"""The `map` analysis, which `capsule align` runs: one experiment, as `docs/map-format.md` defines it.

manifest     `[map]`, and the experiment that it expands to
experiment   row sets x fits x scores x metrics, and a decision rule
rows/        the row sets: a split that each seed draws, or a design's
aligners/    a file for each function from bare arrays to a map; `wasserstein/` is the blind ones' machinery
metrics/     a file for each function from a query's ranks to a number; `ranks` counts them
fitting      gives each fit its rows; `scoring` ranks under its map; `cell` does both
summary      means, intervals and effects; `decision` has the rules
wording      the table and the verdict; `report/` is the page
"""
