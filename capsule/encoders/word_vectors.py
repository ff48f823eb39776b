"""A text as the mean of its known words' vectors: (1 / n) sum_i E[w_i], for E of (vocabulary, width)."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

from capsule.encoders.feature import Feature, Outcome, join_notes
from capsule.encoders.loading import loading
from capsule.encoders.recipe import VectorFormat, WordVectorRecipe
from capsule.encoders.words import split


class _WholeRows(KeyedVectors):
    """gensim would spread a lone number over a whole row, or read the digits of a text file as binary."""

    def add_vector(self, key: str, vector: Sequence[float] | np.ndarray) -> int:
        if len(vector) != self.vector_size:
            raise ValueError(
                f"the row of {key!r} has {len(vector)} numbers, and the first has {self.vector_size}"
            )
        if isinstance(vector, np.ndarray) and not vector.tobytes().strip(b"0123456789.+-eE "):
            raise ValueError("its numbers are written as text")
        return super().add_vector(key, vector)


def _read(path: Path, file_format: VectorFormat) -> KeyedVectors:
    try:
        # word2vec's own tool cuts long words in the middle of a character.
        return _WholeRows.load_word2vec_format(
            str(path),
            unicode_errors="replace",
            binary=file_format == "word2vec-binary",
            no_header=file_format == "glove",
        )
    except (EOFError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path.name} is not in {file_format} format: {error}. Only word2vec starts with two counts."
        ) from error


def load(name: str, recipe: WordVectorRecipe) -> Callable[[Sequence[str]], Iterator[tuple[str, Outcome]]]:
    with loading(name, recipe) as folder:
        return partial(_encode, _read(folder / recipe.files[0].name, recipe.format), recipe)


def _encode(
    vectors: KeyedVectors, recipe: WordVectorRecipe, texts: Sequence[str]
) -> Iterator[tuple[str, Outcome]]:
    for text in texts:
        words, note = split(text, recipe.words)
        words = [word if word in vectors else word.lower() for word in words]
        # Sorted, so that word order cannot change even the rounding.
        known = sorted(word for word in words if word in vectors)
        if not known:
            yield text, "none of its words is in the vocabulary"
            continue
        if unknown := [word for word in words if word not in vectors]:
            note = join_notes(note, f"not in the vocabulary, so left out: {', '.join(unknown)}")
        yield text, Feature(vectors[known].mean(axis=0, dtype=np.float64), note)
