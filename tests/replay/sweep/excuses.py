"""The forgeries that replay may accept, because every reported number stays true of the forged record.

Each reason is a row of the table in docs/what-replay-proves.md. Each pattern is matched against the start of
"<kind>: <file> <place>: <how>". Any other forgery that is accepted is a hole.
"""

import re

EXCUSES = {
    "It only describes": [
        r".*: environment.json .*: (?!file)",
        r".*: manifest.json (title|credit|match/search|match/effort|map/effort): (nudged|replaced)",
        r".*: manifest.json items/thumbnails: flipped",  # It allows thumbnails, and calls for none.
        r"overlap: manifest.json overlap/.*/columns",
        r"chronology: chronology/summary.json training/",  # Always shown as unchecked.
    ],
    "It names or pins a file that the record does not hold": [
        r".*: items.lock.json files/.*/(sha256|size): (nudged|replaced)",
        r"map, near-copies and known pairs: manifest.json map/split/pairs: nudged",
        r".*: items.lock.json files/[^/]*/?[^/]*: replaced by a peer",
        r".*: manifest.json (./\w/(features|distances)|items/table|overlap/.*/file|map/labels/\d): ",
        r"map, unpaired: manifest.json map/pairs: nudged",
    ],
    "It is within the format's margin": [
        r"(match|chronology|deposit).*: results.json cells/\d/diagnostics/(?!threshold)\w+: nudged finely",
        r"(map|design).*: results.json cells/\d/(objectives/\w+|gate/objective): nudged finely",
        r"(map|design).*: results.json .*/grading/groups_pearson: nudged finely",
    ],
    "The setting is not used in this record": [
        r"(map, (?!search)|design).*: manifest.json map/search/",
        r"map, search.*: manifest.json map/search/clusters/1: duplicated",  # There are two trials.
        r"map, unpaired: manifest.json map/(nulls|margin): (nudged|replaced)",
        r"design, probe.*: manifest.json map/(method|clusters|restarts|batch|steps|design/bootstrap): ",
        r"design.*: manifest.json map/design/sets: given another key",
        r"design, near-copies: manifest.json map/design/bootstrap: ",
        r"match, conditions: manifest.json match/factors: given another key",
        r"overlap: manifest.json paired: flipped",
    ],
    "The new setting gives the same numbers": [
        r"(map|design), (?!near-copies).*: manifest.json map/near_copies: replaced by ignore",
        r"map, near-copies.*: manifest.json map/decision/margin: nudged",  # A null is the figure to beat.
        r"design, near-copies: manifest.json map/design/seed: nudged",  # It only orders the graded pairs.
        r"(match|deposit).*: manifest.json match/exhaustive_up_to: nudged",
        r"match, conditions: manifest.json match/conditions/few/omit/0: duplicated",
        r"(map, (?!paper)|design).*: manifest.json map/batch: ",  # It still exceeds the rows.
        r"map, unpaired: manifest.json map/steps: ",  # The chain had settled.
        r"design, selection.*: manifest.json map/design/bootstrap: nudged",
        r"design, selection.*: manifest.json map/design/selection/parts/fit/rows: nudged",  # Groups have 5.
        r"design, selection.*: manifest.json map/design/decision/(margin|closes): (nudged|replaced)",
        r"design, selection.*: manifest.json map/design/decision/(paired|controls)/0: duplicated",
        r"design, probe.*: manifest.json map/design/sets/seen/within: ",  # Every test row is within.
    ],
    "The manifest claims less, or something else that is also true": [
        r"design, selection.*: manifest.json map/design/(sets/fit/size|(fits/blind|scores/test)/apart): ",
    ],
    "No number depends on that entry of the items": [
        r"(match|map), unpaired: items.json ./id",
        r"overlap: items.json (x/id/[013]|y/id/[234]|tables/mapping/4)",  # In no list.
        r"design, selection.*: items.json tables/population/(group|id)/",  # Rows that are not selected.
        r"overlap: items.json tables/(sources|splits/val)/\d: swapped",  # The lists keep their order.
        r"map, near-copies and holdout 0: items.json ./id/1: swapped",  # Neither pair takes part.
        r"design, probe.*: items.json tables/population/(source|classes)",
    ],
    "The witness is another valid one": [
        r".*: witnesses/.*-prices.npy",
        r"map, search.*: witnesses/a__b/round0-kept.npy",  # Both trials reach one optimum.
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
