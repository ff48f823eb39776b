"""A text as the mean of its known words' vectors."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

from capsule.encoders.feature_cache import Feature
from capsule.encoders.loading import loading
from capsule.encoders.recipe import VectorFormat, WordVectorRecipe
from capsule.encoders.words import split


def _read(path: Path, layout: VectorFormat) -> KeyedVectors:
    try:
        vectors = KeyedVectors.load_word2vec_format(
            str(path), binary=layout == "word2vec-binary", no_header=layout == "glove"
        )
    except (EOFError, ValueError) as error:
        raise ValueError(f"{path.name} is not in {layout} format ({error})") from error
    if vectors.vector_size < 2:
        raise ValueError(f'{path.name} starts with a header line, so it needs format = "word2vec"')
    return vectors


def encode(name: str, recipe: WordVectorRecipe, texts: Sequence[str]) -> Iterator[tuple[str, Feature | str]]:
    with loading(name, recipe) as folder:
        vectors = _read(folder / recipe.files[0].name, recipe.format)
    for text in texts:
        words, note = split(text, recipe.words)
        words = [word if word in vectors else word.lower() for word in words]
        # Sorted, so that word order cannot change even the rounding.
        known = sorted(word for word in words if word in vectors)
        if not known:
            yield text, "none of its words is in the vocabulary"
            continue
        if unknown := [word for word in words if word not in vectors]:
            note += f"{'; ' if note else ''}not in the vocabulary, so left out: {', '.join(unknown)}"
        yield text, Feature(vectors[known].mean(axis=0, dtype=np.float64), note)
