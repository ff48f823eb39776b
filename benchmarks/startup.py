"""How long the small commands take, beside `import numpy`.

python benchmarks/startup.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRIAL = ROOT / "manifests" / "original-trial"
RECORDS = [ROOT / "features" / study / "reference" for study in ("demo", "original-trial")]
COMMANDS = {
    "import numpy": ["-c", "import numpy"],
    "replay verify": ["-m", "replay", "verify", *RECORDS],
    "capsule --help": ["-m", "capsule", "--help"],
    "capsule match": ["-m", "capsule", "match", "--distances", TRIAL / "dino.csv", TRIAL / "elmo.csv"],
}
ROUNDS = 7


def seconds(arguments: list, folder: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rounds = [[seconds(arguments, folder) for arguments in COMMANDS.values()] for _ in range(ROUNDS)]
    for name, times in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        print(f"{name:16}{statistics.median(times):.2f} s")
