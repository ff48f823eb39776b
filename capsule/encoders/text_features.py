"""Texts to features. A micro-batch holds texts of one length, so no padding can reach a vector."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from capsule.device import Device
from capsule.encoders.batches import MICRO_BATCH_SIZE
from capsule.encoders.feature import Feature, Outcome, join_notes
from capsule.encoders.loading import loading
from capsule.encoders.recipe import ElmoRecipe, SentenceRecipe, TextRecipe, WordVectorRecipe
from capsule.encoders.words import split

TextOutcomes = Iterator[tuple[str, Outcome]]
TextEncoder = Callable[[Sequence[str]], TextOutcomes]


def problem_with(text: str, recipes: Collection[TextRecipe]) -> str | None:
    """What can be told without a model."""
    if not text.strip():
        return "its text is empty"
    for recipe in recipes:
        if not isinstance(recipe, SentenceRecipe) and not split(text, recipe.words)[0]:
            return f"the {recipe.words} text rule finds no word in {text!r}"
    return None


def load(name: str, recipe: TextRecipe, device: Device, micro_batch_size: int | None) -> TextEncoder:
    if isinstance(recipe, WordVectorRecipe):
        from capsule.encoders import word_vectors

        return word_vectors.load(name, recipe)
    size = micro_batch_size or MICRO_BATCH_SIZE["text", device]
    with loading(name, recipe) as folder:
        if isinstance(recipe, ElmoRecipe):
            from capsule.encoders.elmo import Elmo

            options, weights = (folder / file.name for file in recipe.files)
            return partial(_elmo, Elmo(options, weights, device), recipe, size)
        from capsule.encoders import sentences

        return partial(_sentences, sentences.load(folder, recipe, device), recipe, size)


def _by_length(
    forward: Callable[[Sequence[str]], Any], lengths: Mapping[str, int], size: int
) -> Iterator[tuple[str, np.ndarray]]:
    from capsule.encoders.runtime import MicroBatcher

    groups = defaultdict(list)
    for text, length in lengths.items():
        groups[length].append(text)
    run = MicroBatcher(forward, size)
    # Shortest first, so that only the long texts pay for a micro-batch that has had to shrink.
    for _, group in sorted(groups.items()):
        for start in range(0, len(group), size):
            micro_batch = group[start : start + size]
            yield from zip(micro_batch, run(micro_batch), strict=True)


def _sentences(model: Any, recipe: SentenceRecipe, size: int, texts: Sequence[str]) -> TextOutcomes:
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

    def forward(micro_batch: Sequence[str]) -> Any:
        return model.encode(
            list(micro_batch),
            prompt=recipe.prompt,
            batch_size=size,
            convert_to_tensor=True,
            show_progress_bar=False,
        )

    for text, vector in _by_length(forward, lengths, size):
        yield text, Feature(vector, join_notes(*notes[text]))


def _elmo(model: Any, recipe: ElmoRecipe, size: int, texts: Sequence[str]) -> TextOutcomes:
    def forward(micro_batch: Sequence[str]) -> Any:
        return model.top_layer([split(text, recipe.words)[0] for text in micro_batch]).mean(dim=1)

    lengths = {text: len(split(text, recipe.words)[0]) for text in texts}
    for text, vector in _by_length(forward, lengths, size):
        words, note = split(text, recipe.words)
        cut = [
            f"{word!r} was cut to {model.longest_word} bytes"
            for word in words
            if len(word.encode()) > model.longest_word
        ]
        yield text, Feature(vector, join_notes(note, *cut))
