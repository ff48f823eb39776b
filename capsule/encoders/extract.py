"""Items to unit vectors, computing only what the feature cache lacks. Nothing here uses the network."""

import reprlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from capsule.device import Device
from capsule.encoders import text_features
from capsule.encoders.batches import Batch, Member, MembersByItem, batches_of, content, shards_of
from capsule.encoders.cache import cache_folder, check_cached
from capsule.encoders.extra import needs_extra
from capsule.encoders.feature_cache import FeatureCache, cached_contents
from capsule.encoders.picture import HASHED_VIDEOS, Picture
from capsule.encoders.recipe import Recipe
from capsule.encoders.shards import Extraction, Wanted
from capsule.errors import InputError, SetupError
from capsule.storage import key_of, write_atomically
from capsule.terminal import printable, say

MOST_LINES = 50

_brief = reprlib.Repr()
_brief.maxstring = 60


class ShardRunner(Protocol):
    def shards(self, batches: int) -> int: ...

    def map_or_raise(self, work: Callable[[Wanted], None], tasks: Mapping[str, Wanted]) -> object: ...


def check_items(recipes: Mapping[str, Recipe], items: MembersByItem) -> list[str]:
    """Lines that tell every problem with every item. No model is loaded."""
    _require_one_modality(recipes, items)
    chosen: list[Any] = list(recipes.values())
    members = [member for group in items.values() for member in group]
    problems: dict[Member, str | None] = {}
    with needs_extra():
        if pictures := [member for member in members if isinstance(member, Picture)]:
            from capsule.encoders import picture_features

            batches = batches_of(items)
            cached = [set().union(*cached_contents(recipe, batches)) for recipe in chosen]
            encoded = set.intersection(*cached or [set()])
            problems.update(picture_features.check(chosen, pictures, encoded).items())
        problems |= {
            text: text_features.problem_with(text, chosen) for text in members if isinstance(text, str)
        }
    empty = [f"Item {item!r} has no picture or text." for item, group in items.items() if not group]
    found = [
        f"Item {item!r}: {problems[m]}" for item, group in items.items() for m in group if problems.get(m)
    ]
    return _shortened(empty + list(dict.fromkeys(found)))


def extract(
    recipes: Mapping[str, Recipe],
    items: MembersByItem,
    device: Device,
    *,
    micro_batch_size: int | None = None,
    workers: ShardRunner | None = None,
) -> dict[str, np.ndarray]:
    """For each recipe, an (items, width) float32 array in the items' order.

    Row i is s / ||s||, where s = sum of f(m) / ||f(m)|| over item i's members m, and f is the encoder.
    """
    _require_one_modality(recipes, items)
    if not items or not all(items.values()):
        raise InputError("There must be at least one item, and each needs a picture or a text.")
    batches, extraction = batches_of(items), Extraction(recipes, device, micro_batch_size, HASHED_VIDEOS)
    with needs_extra():
        caches = extraction.caches()
    lacking = _lacking(recipes, caches, batches)
    if wanted := [batch for batch, _ in lacking.values()]:
        shards = shards_of(wanted, workers.shards(len(wanted)) if workers else 1)
        tasks = [[lacking[batch.key] for batch in shard] for shard in shards]
        if workers:
            workers.map_or_raise(
                extraction.fill, {f"shard {n} of {len(tasks)}": t for n, t in enumerate(tasks, 1)}
            )
        else:
            extraction.fill(*tasks)
    return _rows(extraction.caches(), batches, items)  # Anew, to see what was just written.


def _require_one_modality(recipes: Mapping[str, Recipe], items: MembersByItem) -> None:
    for kind in {
        "text" if isinstance(member, str) else "image" for group in items.values() for member in group
    }:
        for name, recipe in recipes.items():
            if recipe.modality != kind:
                raise InputError(
                    f"{name} encodes {recipe.modality}s, but was given {kind}s. "
                    "Choose another encoder for that side."
                )


def _lacking(
    recipes: Mapping[str, Recipe], caches: Mapping[str, FeatureCache], batches: Sequence[Batch]
) -> dict[str, tuple[Batch, list[str]]]:
    """By key, what the cache lacks of each batch, and the encoders that have yet to see it."""
    lacking: dict[str, tuple[Batch, list[str]]] = {}
    total, missing = sum(len(batch.members) for batch in batches), Counter[str]()
    for batch in batches:
        for name, cache in caches.items():
            if left := [m for m, found in zip(batch.members, cache.get(batch), strict=True) if found is None]:
                rest = Batch.of(left)
                lacking.setdefault(rest.key, (rest, []))[1].append(name)
                missing[name] += len(left)
    for name in caches:
        if cached := total - missing[name]:
            say(f"{name}: {cached:,} of {total:,} features are in the cache")
        if not missing[name]:
            # A run must not succeed or fail according to what happens to be cached.
            for file in recipes[name].files:
                check_cached(file)
    return lacking


def _rows(
    caches: Mapping[str, FeatureCache], batches: Sequence[Batch], items: MembersByItem
) -> dict[str, np.ndarray]:
    """Pool each item's members. Tell the user every note, and then every problem at once."""
    rows_of = defaultdict(list)
    for row, group in enumerate(items.values()):
        for member in group:
            rows_of[content(member)].append(row)
    arrays, notes, problems = {}, {}, {}
    problem_lines: list[str] = []
    for name, cache in caches.items():
        arrays[name], notes[name], problems[name] = _pooled(cache, batches, rows_of, len(items))
    encoders_of_note: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for row, (item, group) in enumerate(items.items()):
        for name in caches:
            known = len(problem_lines)
            for member in group if notes[name] or problems[name] else ():
                if problem := problems[name].get(content(member)):
                    problem_lines.append(f"{_subject(item, member)} ({name}): {problem}.")
                elif note := notes[name].get(content(member)):
                    encoders_of_note[_subject(item, member), note][name] = None
            if len(problem_lines) == known and not arrays[name][row].any():
                problem_lines.append(f"Item {item!r} ({name}): its members' vectors cancel out.")
    lines = [
        f"{subject} ({', '.join(names)}): {note}." for (subject, note), names in encoders_of_note.items()
    ]
    for line in _shortened(lines):
        say(line)
    if problem_lines:
        raise InputError(
            "\n".join(
                [
                    "Some items cannot be encoded. Replace or remove them, and lock again:",
                    *_shortened(problem_lines),
                ]
            )
        )
    return arrays


def _shortened(lines: list[str]) -> list[str]:
    """Too many for a terminal go to a file. Its path is from the cache, which a container sees elsewhere."""
    if len(lines) <= MOST_LINES:
        return lines
    name = f"features/messages/{key_of(lines)[:16]}.txt"
    write_atomically(cache_folder() / name, "".join(f"{printable(line)}\n" for line in lines).encode())
    return [*lines[:MOST_LINES], f"And {len(lines) - MOST_LINES:,} more. All are in {name}, in the cache."]


def _subject(item: str, member: Member) -> str:
    return f"Item {item!r}, {_brief.repr(member) if isinstance(member, str) else member}"


def _pooled(
    cache: FeatureCache, batches: Sequence[Batch], rows_of: Mapping[str, list[int]], count: int
) -> tuple[np.ndarray, dict[str, str], dict[str, str]]:
    """The (count, width) rows s_i / ||s_i||, and by content the notes and the problems.

    s_i is the sum of the unit vectors of item i's members; a zero sum stays zero. One batch is in memory at
    a time.
    """
    one_member_each = sum(map(len, rows_of.values())) == count
    sums, notes, problems = np.zeros((count, 0)), {}, {}
    for batch in batches:
        for key, outcome in zip(map(content, batch.members), cache.get(batch), strict=True):
            if outcome is None:
                raise SetupError(
                    f"Features that were just computed are not in {cache.folder}. Keep the cache during a "
                    "run, and on a cluster set CAPSULE_CACHE to a folder that every node sees."
                )
            if isinstance(outcome, str):
                problems[key] = outcome
                continue
            if outcome.note:
                notes[key] = outcome.note
            if not sums.size:
                sums = np.zeros((count, len(outcome.vector)), np.float32 if one_member_each else np.float64)
            for row in rows_of[key]:
                sums[row] += outcome.vector
    lengths = np.sqrt(np.einsum("ij,ij->i", sums, sums, dtype=np.float64))
    sums /= np.where(lengths > 0, lengths, 1)[:, None]
    return sums.astype(np.float32, copy=False), notes, problems
