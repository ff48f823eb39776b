"""Items to unit vectors, computing only what the feature cache lacks. Nothing here uses the network."""

import reprlib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from capsule.device import Device
from capsule.encoders import text_features
from capsule.encoders.cache import check_cached
from capsule.encoders.extra import needs_extra
from capsule.encoders.feature_cache import Feature, FeatureCache
from capsule.encoders.picture import Picture
from capsule.encoders.recipe import Recipe
from capsule.errors import InputError
from capsule.terminal import progress, say

Member = Picture | str
Items = Mapping[str, Sequence[Picture] | Sequence[str]]

_brief = reprlib.Repr()
_brief.maxstring = 60


def check_items(recipes: Mapping[str, Recipe], items: Items) -> list[str]:
    """One message for every problem with every item. No model is loaded."""
    _require_one_modality(recipes, items)
    chosen: list[Any] = list(recipes.values())
    members = [member for group in items.values() for member in group]
    problems: dict[Member, str | None] = {}
    with needs_extra():
        if pictures := [member for member in members if isinstance(member, Picture)]:
            from capsule.encoders import picture_features

            problems.update(picture_features.check(chosen, pictures).items())
        problems |= {
            text: text_features.problem_with(text, chosen) for text in members if isinstance(text, str)
        }
    empty = [f"Item {item!r} has no picture or text." for item, group in items.items() if not group]
    found = [
        f"Item {item!r}: {problems[m]}" for item, group in items.items() for m in group if problems.get(m)
    ]
    return empty + list(dict.fromkeys(found))


def extract(
    recipes: Mapping[str, Recipe], items: Items, device: Device, *, batch_size: int | None = None
) -> dict[str, np.ndarray]:
    """For each recipe, float32 unit rows in the items' order.

    An item with several members is the mean of their unit vectors, scaled to unit length again.
    """
    _require_one_modality(recipes, items)
    if not items or not all(items.values()):
        raise InputError("There must be at least one item, and each needs a picture or a text.")
    # The two ways in which Unicode can spell an accent are one text.
    groups: dict[str, list[Member]] = {
        item: [unicodedata.normalize("NFC", m) if isinstance(m, str) else m for m in group]
        for item, group in items.items()
    }
    with needs_extra():
        outcomes = _outcomes(
            recipes, {_content(m): m for group in groups.values() for m in group}, device, batch_size
        )
    return _rows(outcomes, groups)


def _require_one_modality(recipes: Mapping[str, Recipe], items: Items) -> None:
    for kind in {
        "text" if isinstance(member, str) else "image" for group in items.values() for member in group
    }:
        for name, recipe in recipes.items():
            if recipe.modality != kind:
                raise InputError(f"{name} encodes {recipe.modality}s, but was given {kind}s.")


def _content(member: Member) -> str:
    return member if isinstance(member, str) else member.content


def _outcomes(
    recipes: Mapping[str, Recipe], members: Mapping[str, Member], device: Device, batch_size: int | None
) -> dict[str, dict[str, Feature | str]]:
    """By encoder and content: the unit vector, or why there is none."""
    caches = {name: FeatureCache(recipe, device) for name, recipe in recipes.items()}
    outcomes: dict[str, dict[str, Feature | str]] = {}
    wanted: dict[Member, list[str]] = defaultdict(list)
    unfinished = {}
    for name, recipe in recipes.items():
        outcomes[name] = {content: cached for content in members if (cached := caches[name].get(content))}
        for content in members:
            if content not in outcomes[name]:
                unfinished[name] = recipe
                wanted[members[content]].append(name)
        if outcomes[name]:
            say(f"{name}: {len(outcomes[name]):,} of {len(members):,} features are in the cache")
        if name not in unfinished:
            # A run must not succeed or fail according to what happens to be cached.
            for file in recipe.files:
                check_cached(file)
    if not wanted:
        return outcomes
    with progress("Encoding", sum(map(len, wanted.values()))) as advance:
        for name, member, outcome in _compute(unfinished, wanted, device, batch_size):
            if isinstance(outcome, Feature):
                if (vector := _unit(outcome.vector)) is None:
                    outcome = "its vector is zero or not finite"
                else:
                    outcome = Feature(vector, outcome.note)
                    caches[name].put(_content(member), outcome)
            outcomes[name][_content(member)] = outcome
            advance(1)
    return outcomes


def _compute(
    recipes: Mapping[str, Any], wanted: Mapping[Any, list[str]], device: Device, batch_size: int | None
) -> Iterator[tuple[str, Member, Feature | str]]:
    if isinstance(next(iter(wanted)), Picture):
        from capsule.encoders import picture_features

        yield from picture_features.compute(recipes, wanted, device, batch_size)
        return
    for name, recipe in recipes.items():
        texts = []
        for text in (text for text, names in wanted.items() if name in names):
            if problem := text_features.problem_with(text, [recipe]):
                yield name, text, problem
            else:
                texts.append(text)
        for text, outcome in text_features.compute(name, recipe, texts, device, batch_size):
            yield name, text, outcome


def _unit(vector: np.ndarray) -> np.ndarray | None:
    length = np.linalg.norm(vector.astype(np.float64))
    return (vector / length).astype(np.float32) if 0 < length < np.inf else None


def _rows(
    outcomes: Mapping[str, Mapping[str, Feature | str]], groups: Mapping[str, list[Member]]
) -> dict[str, np.ndarray]:
    """Pool each item's members. Tell the user every note, and then every problem at once."""
    rows, problems = defaultdict(list), []
    encoders_of_note: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for item, group in groups.items():
        for name, by_content in outcomes.items():
            vectors = []
            for member in group:
                outcome = by_content[_content(member)]
                place = f"Item {item!r}, {_brief.repr(member) if isinstance(member, str) else member}"
                if isinstance(outcome, str):
                    problems.append(f"{place} ({name}): {outcome}.")
                    continue
                vectors.append(outcome.vector)
                if outcome.note:
                    encoders_of_note[place, outcome.note][name] = None
            if vectors and (row := _unit(np.array(vectors, dtype=np.float64).mean(axis=0))) is not None:
                rows[name].append(row)
            elif vectors:
                problems.append(f"Item {item!r} ({name}): its members' vectors cancel out.")
    for (place, note), names in encoders_of_note.items():
        say(f"{place} ({', '.join(names)}): {note}.")
    if problems:
        raise InputError("\n".join(["Some items cannot be encoded.", *problems]))
    return {name: np.stack(rows[name]) for name in outcomes}
