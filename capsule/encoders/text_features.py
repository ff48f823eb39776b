"""Texts to features. A batch holds texts of one length, so no padding can reach a vector."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from capsule.device import Device
from capsule.encoders.feature_cache import Feature
from capsule.encoders.loading import loading
from capsule.encoders.recipe import ElmoRecipe, SentenceRecipe, TextRecipe, WordVectorRecipe
from capsule.encoders.words import split

BATCH_SIZE = {"cpu": 64, "cuda": 256}

# Each text with its feature, or with the reason why it can have none.
Outcomes = Iterator[tuple[str, Feature | str]]


def problem_with(text: str, recipes: Collection[TextRecipe]) -> str | None:
    """What can be told without a model."""
    if not text.strip():
        return "its text is empty"
    for recipe in recipes:
        if not isinstance(recipe, SentenceRecipe) and not split(text, recipe.words)[0]:
            return f"the {recipe.words} text rule finds no word in {text!r}"
    return None


def compute(
    name: str, recipe: TextRecipe, texts: Sequence[str], device: Device, batch_size: int | None
) -> Outcomes:
    if isinstance(recipe, WordVectorRecipe):
        from capsule.encoders import word_vectors

        return word_vectors.encode(name, recipe, texts)
    if isinstance(recipe, ElmoRecipe):
        return _elmo(name, recipe, texts, device, batch_size or BATCH_SIZE[device])
    return _sentences(name, recipe, texts, device, batch_size or BATCH_SIZE[device])


def _by_length(
    forward: Callable[[Sequence[str]], Any], lengths: Mapping[str, int], size: int
) -> Iterator[tuple[str, np.ndarray]]:
    from capsule.encoders.runtime import Batched

    groups = defaultdict(list)
    for text, length in lengths.items():
        groups[length].append(text)
    run = Batched(forward, size)
    # Shortest first, so that only the long texts pay for a batch that has had to shrink.
    for _, group in sorted(groups.items()):
        for start in range(0, len(group), size):
            batch = group[start : start + size]
            yield from zip(batch, run(batch), strict=True)


def _sentences(
    name: str, recipe: SentenceRecipe, texts: Sequence[str], device: Device, size: int
) -> Outcomes:
    from capsule.encoders import sentences

    with loading(name, recipe) as folder:
        model = sentences.load(folder, recipe, device)
    tokenizer, lengths, notes = model.tokenizer, {}, defaultdict(list)
    for text in texts:
        own = tokenizer(text, add_special_tokens=False)["input_ids"]
        unknown = own.count(tokenizer.unk_token_id)
        if unknown == len(own):
            yield text, "none of its characters is in the vocabulary"
            continue
        if unknown:
            notes[text].append(f"not in the vocabulary: {unknown} of its {len(own)} tokens")
        length = len(tokenizer(recipe.prompt + text)["input_ids"])
        if length > recipe.max_tokens:
            notes[text].append(f"only the first {recipe.max_tokens} of its {length} tokens were read")
        lengths[text] = min(length, recipe.max_tokens)

    def forward(batch: Sequence[str]) -> Any:
        return model.encode(
            list(batch),
            prompt=recipe.prompt,
            batch_size=size,
            convert_to_tensor=True,
            show_progress_bar=False,
        )

    for text, vector in _by_length(forward, lengths, size):
        yield text, Feature(vector, "; ".join(notes[text]))


def _elmo(name: str, recipe: ElmoRecipe, texts: Sequence[str], device: Device, size: int) -> Outcomes:
    from capsule.encoders.elmo import Elmo

    with loading(name, recipe) as folder:
        options, weights = (folder / file.name for file in recipe.files)
        model = Elmo(options, weights, device)

    def forward(batch: Sequence[str]) -> Any:
        return model.top_layer([split(text, recipe.words)[0] for text in batch]).mean(dim=1)

    lengths = {text: len(split(text, recipe.words)[0]) for text in texts}
    for text, vector in _by_length(forward, lengths, size):
        words, note = split(text, recipe.words)
        cut = [
            f"{word!r} was cut to {model.longest_word} bytes"
            for word in words
            if len(word.encode()) > model.longest_word
        ]
        yield text, Feature(vector, "; ".join(filter(None, [note, *cut])))
