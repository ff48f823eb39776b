"""Damage records at random, under caps on memory and time.

    python -m tests.replay.fuzz [--cases N] [--seed N] [--records FOLDER]

A case fails if it passes a cap, is a fault in the replayer, or agrees although what is reported has changed.
"""

import argparse
import io
import json
import re
import resource
import signal
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from replay.sources import BAG_TEXTS
from replay.verify import verify
from tests.replay.amplifying import AMPLIFIERS
from tests.replay.forging import places, replaced
from tests.replay.sweep.sealing import sealed, verify_files
from tests.replay.sweep.specimens import specimens_in

MEMORY, SECONDS = 256 << 20, 5  # Beyond what the process holds already; of CPU time for each case.
HOURS = 2 / 3600  # A damaged setting may ask for days. Replay must give up by itself, well within the cap.
TOKENS = [
    *rb"""[ ] { } ( ) , : " ' \ \ud800 \u0000 - . e999 e-999 NaN null true None 0 -1 ../ |O <U9""".split(),
    *(b"\0", b"\xff", b"\n", b"\r", b"9" * 19, b"9" * 5_000, b"[" * 5_000, b"(" * 300, b"\xef\xbb\xbf"),
]
EXTREMES = [0, -1, 2, 13, 250, 999, 10**4, 10**5, 2**31, 2**63 - 1, 2**63, 10**300, -0.0, 5e-324, 1e308]
EXTREMES += ["", "\ud800", "{0}", "x" * 10**4, [], {}, [[]], [None], {"": {}}, None, True]


class OutOfTimeError(BaseException):
    """Not an Exception, so that the replayer cannot catch it."""


def damaged(content, random, within=None):
    """One to three edits of bytes, the first `within` if that is given."""
    for _ in range(random.randint(1, 3)):
        start = random.randrange(min(len(content), within or len(content)) + 1)
        end, source = start + random.choice([0, 1, 1, 2, 8, 64]), random.randrange(len(content) + 1)
        token = random.choice(TOKENS)
        new = random.choice([b"", token, token, random.randbytes(end - start), content[source : source + 20]])
        content = content[:start] + new + (content[end:] if random.random() < 0.95 else b"")
    return content


def close(found, honest):
    if isinstance(honest, dict):
        return found.keys() == honest.keys() and all(close(found[key], honest[key]) for key in honest)
    if isinstance(honest, list):
        return len(found) == len(honest) and all(map(close, found, honest))
    return abs(found - honest) <= 1e-5 * max(1, abs(honest)) if type(honest) is float else found == honest


def pick(files, random, ending):
    return random.choice([path for path in files if path.endswith(ending)])


def resealed(files, path, content):
    """The outcome, and whether the record may agree. Inputs may change as long as the results follow."""
    outcome = verify_files(sealed(files, {path: content}))
    if outcome.error is None and path.endswith(".npy"):
        found, honest = (np.load(io.BytesIO(version)) for version in (content, files[path]))
        free = re.search("features/|prices|kept", path)
        return outcome, found.shape == honest.shape and (free or np.allclose(found, honest, 0, 1e-6))
    if outcome.error is None and path.endswith("results.json"):
        return outcome, close(json.loads(content), json.loads(files[path]))
    return outcome, True


def any_file(files, random, scratch):
    """No hash is recomputed. The record may agree only if the edits happened to change nothing."""
    content = damaged(files[path := pick(files, random, "")], random)
    return verify_files(files | {path: content}), content == files[path]


def json_bytes(files, random, scratch):
    return resealed(files, path := pick(files, random, ".json"), damaged(files[path], random))


def json_values(files, random, scratch):
    value = json.loads(files[path := pick(files, random, ("manifest.json", "items.json", "results.json"))])
    trail, _ = random.choice(list(places(value)))
    return resealed(files, path, json.dumps(replaced(value, trail, random.choice(EXTREMES))).encode())


def npy_bytes(files, random, scratch):
    content = files[path := pick(files, random, ".npy")]
    if random.random() < 0.5:
        return resealed(files, path, damaged(content, random, within=random.choice([80, None])))
    header, _, values = content[10:].partition(b"\n")  # With its length put right, a header gets further.
    header = damaged(header.rstrip(), random) + b"\n"
    return resealed(files, path, content[:8] + len(header).to_bytes(2, "little") + header + values)


def npy_values(files, random, scratch):
    array = np.load(io.BytesIO(files[path := pick(files, random, ".npy")]))
    limits = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
    part = random.choice([array, array[:1], array[..., :1], array.reshape(-1)[:1]])
    if array.dtype.kind == "f" and random.random() < 0.5:
        with np.errstate(all="ignore"):
            part *= random.choice([1e-300, 1e-160, 1e-99, 1e-30, 1e30, 1e99, 1e160, 1e300])
    else:
        part[...] = random.choice([0, 1, limits.min, limits.max, getattr(limits, "smallest_subnormal", 2)])
    np.save(stream := io.BytesIO(), array)
    return resealed(files, path, stream.getvalue())


def bag(files, random, scratch):
    content = damaged(files[path := random.choice(BAG_TEXTS)], random)
    outcome, _ = resealed(files, path, content)
    return outcome, content == files[path] or not path.endswith(("bagit.txt", "sha256.txt"))


def archive(files, random, scratch):
    """A zip has fields that nothing reads, such as dates. It may agree only with the honest digests."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w", random.choice([0, zipfile.ZIP_DEFLATED])) as zipped:
        for path, content in files.items():
            zipped.writestr(zipfile.ZipInfo(f"top/{path}"), content, zipped.compression)
    content = stream.getvalue()
    if random.random() < 0.3:
        content = damaged(content, random)
    else:  # Sizes, offsets, flags and methods lie just after a signature.
        signatures = [found.start() for found in re.finditer(b"PK(\1\2|\3\4|\5\6)", content)]
        start = random.choice(random.choice([signatures, signatures, signatures[-1:]])) + random.randrange(48)
        field = random.choice([b"\0" * 4, b"\xff" * 4, b"\xff\x7f", b"\1", random.randbytes(1)])
        content = content[:start] + field + content[start + len(field) :]
    (scratch / "case.zip").write_bytes(content)
    outcome = verify(scratch / "case.zip")
    honest = outcome if outcome.error else verify_files(files)
    return outcome, (outcome.digest, outcome.deposit_digest) == (honest.digest, honest.deposit_digest)


TARGETS = (any_file, json_bytes, json_values, npy_bytes, npy_values, bag, archive)


def run_case(target, files, random, scratch):
    """The exit code, or what went wrong."""
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        outcome, may_agree = target(files, random, scratch)
    except OutOfTimeError:
        return "out of time"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if outcome.error is None:
        return 0 if may_agree else "damage accepted"
    faulty = re.search("fault in the replayer|too little memory|MemoryError", str(outcome.error))
    return str(outcome.error) if faulty else outcome.exit_code


def set_caps():
    def stop(*_):
        raise OutOfTimeError

    signal.signal(signal.SIGPROF, stop)
    np.ones((300, 300)) @ np.ones((300, 300))  # BLAS maps its buffers on first use.
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + MEMORY, held + MEMORY))
    warnings.simplefilter("error", RuntimeWarning)  # A reviewer should never see one.


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.replay.fuzz", description="Fuzz replay's readers.")
    parser.add_argument("--cases", type=int, default=3_000, help="for each target (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--records", type=Path, help="a folder that keeps the honest records between runs")
    options, failed, line = parser.parse_args(), False, "{:<14}{:>8}{:>11}{:>17}{:>10}{:>8}"
    specimens = specimens_in(options.records)
    print(line.format("target", "cases", "disagrees", "could not check", "harmless", "failed"))
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        set_caps()
        for target in TARGETS:
            ends, failures = Counter(), []
            for case in range(options.cases):
                random = Random(f"{options.seed} {target.__name__} {case}")
                deposit = target is bag or (target is archive and case % 2)
                kind = "deposit" if deposit else random.choice(list(specimens))
                with patch("tests.replay.sweep.sealing.verify", partial(verify, hours=HOURS)):
                    end = run_case(target, specimens[kind].files, random, Path(scratch))
                ends[end] += 1
                failures += [f"case {case}, {kind}: {end}"] * isinstance(end, str)
            counts = options.cases, ends[1], ends[2], ends[0], len(failures)
            print(line.format(target.__name__, *counts), *failures, sep="\n  ", flush=True)
            failed |= bool(failures)
        for target, kind in AMPLIFIERS.items():
            end = run_case(target, specimens[kind].files, None, None)
            print(f"{target.__name__}: {'disagrees' if end == 1 else end}")
            failed |= end != 1
    sys.exit(failed)


if __name__ == "__main__":
    main()
