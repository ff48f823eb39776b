"""python -m tests.replay.sweep [--sample N] [--seed N] [--records FOLDER] [KIND ...]"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from threadpoolctl import threadpool_limits

from tests.replay.sweep import sweep
from tests.replay.sweep.specimens import specimens_in

parser = argparse.ArgumentParser(prog="python -m tests.replay.sweep", description="Try forgeries on replay.")
parser.add_argument("kinds", nargs="*", default=[""], help="the start of a kind's name (default: all)")
parser.add_argument("--sample", type=int, help="how many forgeries of each kind (default: all)")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--records", type=Path, help="a folder that keeps the honest records between runs")
options = parser.parse_args()
specimens = specimens_in(options.records)

LINE = "{:<36}{:>8}{:>8}{:>10}{:>7}"
print(LINE.format("kind", "tried", "caught", "harmless", "holes"))
rows, reasons = [], Counter()
with threadpool_limits(1):
    for kind in (kind for kind in specimens if kind.startswith(tuple(options.kinds))):
        tally = sweep(kind, specimens[kind], options.sample, options.seed)
        rows.append((tally.tried, tally.caught, tally.harmless.total(), len(tally.holes)))
        reasons += tally.harmless
        print(LINE.format(kind, *rows[-1]), *tally.holes, sep="\n  ", flush=True)
print(LINE.format("all", *map(sum, zip(*rows, strict=True))), "\n\nAccepted as harmless:")
for reason, count in reasons.most_common():
    print(f"{count:>6}  {reason}")
sys.exit(any(row[-1] for row in rows))
