"""The forgeries that replay may accept, because every reported number stays true of the forged record.

Each reason is a row of the table in docs/what-replay-proves.md. Each pattern is matched against the start of
"<kind>: <file> <place>: <how>". Any other forgery that is accepted is a hole.
"""

import re

EXCUSES = {
    "It only describes": [
        r".*: environment.json .*: (?!file)",
        r".*: manifest.json (title|credit|match/search|match/effort|map/(solver/)?effort): (nudged|replaced)",
        r".*: manifest.json items/thumbnails: flipped",  # It allows thumbnails, and calls for none.
        r"overlap: manifest.json overlap/.*/columns",
        r"chronology: chronology/summary.json training/",  # Always shown as unchecked.
    ],
    "It names or pins a file that the record does not hold": [
        r".*: items.lock.json files/.*/(sha256|size): (nudged|replaced)",
        r"map, near-copies and known pairs: manifest.json map/split/pairs: nudged",
        r".*: items.lock.json files/[^/]*/?[^/]*: replaced by a peer",
        r".*: manifest.json (./\w+/(features|distances)|items/table|overlap/.*/file): ",
        r"map.*: manifest.json map/(split/)?labels/\d: ",
        r"map, unpaired: manifest.json map/split/pairs: nudged",
    ],
    "It is within the format's margin": [
        r".*format 1, design: results.json cells/\d/chosen: replaced by challenger",  # The two runs tie.
        r".*format 1, design: results.json \S*/random/test/x_to_y/recall@10/interval: reversed",  # Equal.
        r"(match|chronology|deposit).*: results.json cells/\d/diagnostics/(?!threshold)\w+: nudged finely",
        r"(map|design).*: results.json cells/\d+/(.*objectives/\w+|gate/objective): nudged finely",
        r"(map|design).*: results.json .*/grading/groups_pearson: nudged finely",
        # One similarity lies at the edge of a tie, so the cell is then marked borderline.
        r"map, groups alone: results.json cells/0/(gate|fits/blind/scores/scored/x_to_y)/foscttm: nudged",
    ],
    "The setting is not used in this record": [
        r"(map(?!.*search.*: manifest)|design).*: manifest.json map/(solver/)?search/",
        r"map, population: manifest.json map/solver/(clusters|restarts|steps): ",
        r"map, search.*: manifest.json map/solver/search/clusters/1: duplicated",  # There are two trials.
        r"map, format 1, map-unpaired.*: manifest.json map/(nulls|margin): (nudged|replaced)",
        r"design, probe.*: manifest.json map/(solver/\w+|design/bootstrap): ",
        r"design.*: manifest.json map/design/sets: given another key",
        r"design, near-copies: manifest.json map/design/bootstrap: ",
        r"match, conditions: manifest.json match/factors: given another key",
        r"overlap: manifest.json paired: flipped",
        r"(map, (?!classes)|design, (sel|near)).*: manifest.json map/metrics/10: dropped",  # Needs classes,
        r"map, unpaired: manifest.json map/metrics/0: dropped",  # and this needs partners.
        r".*format 1, map-search: manifest.json map/search/clusters/\d+: duplicated",  # Beyond the trials.
        r".*format 1, design-described: manifest.json map/design/(seed|bootstrap): ",
    ],
    "The new setting gives the same numbers": [
        r"(map|design), (?!near-copies).*: manifest.json map/near_copies: replaced by ignore",
        r"map, near-copies.*: manifest.json map/decision/margin: nudged",  # A null is the figure to beat.
        r"map, a curve: manifest.json map/fits/ridge/aligner: replaced by procrustes",  # They rank alike.
        r"design, near-copies: manifest.json map/design/seed: nudged",  # It only orders the graded pairs.
        r"(match|deposit).*: manifest.json match/exhaustive_up_to: nudged",
        r"match, conditions: manifest.json match/conditions/few/omit/0: duplicated",
        r"(map, (?!paper|a longer)|design).*: manifest.json map/(solver/)?batch: ",  # It exceeds the rows.
        r"(map, unpaired|.*format 1).*: manifest.json map/(solver/)?steps: ",  # The chains had settled.
        r"(map|design).*: manifest.json map/metrics(/\d)?: (reversed|swapped)",
        r".*format 1, map-search: manifest.json map/search/batch: ",  # It still exceeds the rows.
        r".*format 1, map-(part|search): manifest.json map/margin: nudged",  # A null is the figure to beat.
        r".*format 1, design: manifest.json map/design/(bootstrap|decision/(margin|closes)): nudged",
        r".*format 1, design: manifest.json map/design/\S*/(by|paired|controls)(/0)?: (reversed|swapped)",
        r"design, selection.*: manifest.json map/design/bootstrap: nudged",
        r"design, selection.*: manifest.json map/design/selection/parts/fit/rows: nudged",  # Groups have 5.
        r"design, selection.*: manifest.json map/decision/(margin|closes): (nudged|replaced)",
        r"design, format 1.*: manifest.json map/design/decision/(paired|controls)/\d: duplicated",
        r"design, probe.*: manifest.json map/design/sets/seen/within: ",  # Every test row is within.
    ],
    "The manifest claims less, or something else that is also true": [
        r"design, selection.*: manifest.json map/(design/sets/fit/size|(fits/blind|scores/test)/apart): ",
        r".*format 1, design: manifest.json map/design/scores/test/apart: ",
        r"map, an unknown aligner: manifest.json map/fits/identity/aligner: nudged",  # Still unknown.
        r"map.*: manifest.json map/fits/pairs-only(-2)?/aligner: nudged",  # Then named as unchecked.
    ],
    "No number depends on that entry of the items": [
        r"(match|map), (unpaired|a longer.*|format 1, map-unpaired-labels): items.json ./id",
        r".*format 1, map-part: items.json ./class/",  # Rows that are not scored.
        r".*format 1, design: items.json tables/population/classes: given another key",
        r".*format 1, design-described: items.json tables/population/(group|classes)",
        r"overlap: items.json (x/id/[013]|y/id/[234]|tables/mapping/4)",  # In no list.
        r"design, selection.*: items.json tables/population/(group|id)/",  # Rows that are not selected.
        r"overlap: items.json tables/(sources|splits/val)/\d: swapped",  # The lists keep their order.
        r"map, near-copies and holdout 0: items.json ./id/1: swapped",  # Neither pair takes part.
        r"design, probe.*: items.json tables/population/(source|classes)",
    ],
    "The witness is another valid one": [
        r".*: witnesses/.*-prices.npy",
        r"map, search.*: witnesses/a__b/round0-kept.npy",  # Both trials reach one optimum.
        r".*format 1.*: witnesses/\S*/round\d-kept.npy \d+: nudged",  # Likewise.
        r"map, groups alone: witnesses/a__b/opening-columns.npy \d+: swapped",  # Still within 1e-3.
        r".*format 1.*: witnesses/\S*(opening|round\d)-columns.npy \d+: swapped",  # Still within 1e-3.
        r".*format 1, design.*: witnesses/\S*/(.-mean).npy : replaced by \S*/\1",  # The fits have one set.
        r".*format 1, design: witnesses/\S*(blind\w*|procrustes)/map.npy : .*(blind\w*|procrustes)/",
        r"map, an unknown aligner: witnesses/a__b/identity.map.npy \d+: nudged",  # It ranks as before.
    ],
    "The signed bytes are unchanged, and the signature verifies": [
        r"chronology: chronology/(stamp.tst|attestation.sig) \d*: (extended|nudged|duplicated)",
    ],
    "It is in the deposit but outside the record": [
        r"deposit: (README.md|bag-info.txt|data/(CITATION.cff|report.html|ro-crate-metadata.json|source/))",
        r"deposit: (tag)?manifest-sha256.txt : reversed",
    ],
}


def excuse(kind, forgery):
    name = f"{kind}: {forgery}"
    return next((why for why in EXCUSES if any(re.match(pattern, name) for pattern in EXCUSES[why])), None)
