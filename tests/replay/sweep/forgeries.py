"""Every small forgery of a record's files, generated from their content alone."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from replay.sources import IN_BAG, SUMS
from tests.replay.forging import places, replaced

# A word is replaced by each other word of its group.
WORDS = [
    group.split("|")
    for group in (
        "done|failed",
        "deeper|tied|shallower",
        "beats|partial|fails",
        "recovered|mixed|not recovered|unscored|withheld",
        "recovered|recovered up to ties|mostly recovered|the search fell short|not recovered",
        "both work|only paired works|neither works|investigate|described",
        "overlap|none found",
        "paper|challenger|search",
        "cosine|euclidean|other",
        "strong|spectral",
        "blind|procrustes|ridge|random|probe",
        "unpaired|training|scored",
        "nulls|bootstrap",
        "apart|ignore",
        "none|groups|items",
        "geometry|sizes",
        "fit|test",
        "group|class|source",
        "x|y",
        "foscttm|recall@1|class_hit@1",
        "locked|documented|unknown",
        "before-capture|before-features|exploratory",
    )
]
FINE, COARSE = 3e-9, 1e-5  # A coarse nudge is past every margin of the format, and a fine one past most.
ENTRIES = 4  # How many entries are tried in an array, and in a column of items.json.


@dataclass(frozen=True)
class Forgery:
    path: str
    place: tuple
    how: str
    changes: Callable[[], dict]  # Made on demand, as a sample needs few.

    def __str__(self):
        return f"{self.path.removeprefix(IN_BAG)} {'/'.join(map(str, self.place))}: {self.how}"


def forgeries(files, random):
    for path, content in files.items():
        if path.endswith(SUMS):
            continue
        copy = PurePosixPath(path).with_stem("copy").as_posix()
        yield Forgery(path, (), "file dropped", partial(dict, {path: None}))
        yield Forgery(path, (), "file duplicated", partial(dict, {copy: content}))
        if path.endswith(".json"):
            yield from _of_json(files, path, random)
            continue
        variants = _arrays(files, path, random) if path.endswith(".npy") else _texts(content)
        for place, how, forged in variants:
            if forged != content:
                yield Forgery(path, place, how, partial(dict, {path: forged}))


def _of_json(files, path, random):
    honest = json.loads(files[path])
    found = list(places(honest))
    for trail, old in [((), honest), *found]:
        is_column = path.endswith("items.json") and trail and type(trail[-1]) is int
        if is_column and trail[-1] >= ENTRIES and random.random() > 0.1:
            continue
        if path.endswith("environment.json") and len(trail) > 1:
            continue
        alike = slice(-1) if trail and type(trail[-1]) is int else slice(-1, None)  # One list, or one key.
        peers = [value for other, value in found if other[alike] == trail[alike]]
        for key, how, new in _edits(old, peers):
            if json.dumps(new) != json.dumps(old):
                changes = partial(_json_changes, files, path, honest, trail, old, new)
                yield Forgery(path, (*trail, *key), how, changes)
    if path.endswith("results.json"):  # A number that is reported twice must not only agree with itself.
        numbers = [(trail, old) for trail, old in found if type(old) in (int, float)]
        for value in dict.fromkeys(repr(old) for _, old in numbers):
            trails = [trail for trail, old in numbers if repr(old) == value]
            if len(trails) > 1:
                changes = partial(_everywhere, path, honest, trails, json.loads(value))
                yield Forgery(path, trails[0], "nudged everywhere", changes)


def _edits(old, peers):
    """The key within `old` that an edit concerns, if any; its name; and what takes the place of `old`."""
    yield (), "made null", None
    yield (), "retyped", {bool: int, int: float, float: str}.get(type(old), lambda value: [value])(old)
    distinct = (peer for peer in peers if type(peer) is type(old) and _rounded(peer) != _rounded(old))
    yield (), "replaced by a peer", next(distinct, old)
    if type(old) is bool:
        yield (), "flipped", not old
    elif type(old) is int:
        yield from (((), "nudged", old + step) for step in (1, -1))
    elif type(old) is float:
        yield (), "nudged finely", old + FINE * max(1, abs(old))
        yield (), "nudged", old - COARSE * max(1, abs(old))
    elif type(old) is str:
        yield (), "nudged", old[:-1] + ("e" if old.endswith("f") else "f")
        yield from (((), f"replaced by {word}", word) for group in WORDS if old in group for word in group)
    elif old is None:
        yield from (((), "filled in", value) for value in (0, 0.5))
    elif type(old) is list:
        yield (), "reversed", old[::-1]
        for index, (first, second) in enumerate(pairwise(old[: ENTRIES + 1])):
            if _rounded(first) != _rounded(second):
                yield (index,), "swapped with the next", [*old[:index], second, first, *old[index + 2 :]]
        for index in {0, len(old) - 1} if old else ():
            yield (index,), "dropped", old[:index] + old[index + 1 :]
            yield (index,), "duplicated", old[: index + 1] + old[index:]
    else:
        yield (), "given another key", old | {"z": next(iter(old.values()), 0)}
        for key in old:
            yield (key,), "dropped", {other: old[other] for other in old if other != key}


def _rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 4))


def _json_changes(files, path, honest, trail, old, new):
    changes = {path: json.dumps(replaced(honest, trail, new)).encode()}
    if path.endswith("manifest.json"):  # The items' lock follows an input that is renamed or gone.
        lock_path = path.replace("manifest", "items.lock")
        lock = json.loads(files[lock_path])
        for name in list(lock["files"]):
            if json.dumps(name).encode() in files[path] and json.dumps(name).encode() not in changes[path]:
                gone = lock["files"].pop(name)
                lock["files"] |= {new: gone} if old == name and type(new) is str else {}
                changes[lock_path] = json.dumps(lock).encode()
    return changes


def _everywhere(path, value, trails, old):
    for trail in trails:
        value = replaced(value, trail, old + (1 if type(old) is int else COARSE * max(1, abs(old))))
    return {path: json.dumps(value).encode()}


def _arrays(files, path, random):
    old = np.load(io.BytesIO(files[path]))
    whole = old.dtype.kind != "f"
    variants = [
        ((), "zeroed", 0 * old),
        ((), "reversed", old[::-1]),
        ((), "last row dropped", old[:-1]),
        ((), "last row duplicated", np.concatenate([old, old[-1:]])),
        ((), "given another axis", old[None]),
        ((), "retyped", old.astype(np.float64 if whole else np.float16)),
    ]
    witness = "witnesses/" in path
    for index in random.permutation(old.size)[: ENTRIES * witness].tolist():
        nudged, swapped, other = old.copy(), old.copy(), (index + 1) % old.size
        nudged.flat[index] += 1 if whole else 0.5 if "prices" in path else COARSE
        swapped.flat[[index, other]] = old.flat[[other, index]]
        variants += [((index,), "nudged", nudged), ((index,), "swapped with the next", swapped)]
    for place, how, array in variants:
        np.save(stream := io.BytesIO(), np.ascontiguousarray(array))
        yield place, how, stream.getvalue()
    header = files[path].partition(b"\n")[0]
    for other, content in files.items():
        if content.startswith(header):
            yield (), f"replaced by {other}", content


def _texts(content):
    lines = content.splitlines(keepends=True)
    yield (), "extended", content + b"more\n"
    yield (), "reversed", b"".join(lines[::-1])
    for number, line in enumerate(lines[:ENTRIES]):
        middle = len(line) // 2
        nudged = line[:middle] + bytes([line[middle] ^ 1]) + line[middle + 1 :]
        for how, new in (("nudged", nudged), ("dropped", b""), ("duplicated", 2 * line)):
            yield (number,), how, b"".join([*lines[:number], new, *lines[number + 1 :]])
