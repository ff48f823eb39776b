"""Filling the feature cache with some batches, in this process or in a worker."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from capsule.device import Device
from capsule.encoders import text_features
from capsule.encoders.batches import Batch
from capsule.encoders.extra import needs_extra
from capsule.encoders.feature import Feature, Outcome
from capsule.encoders.feature_cache import FeatureCache
from capsule.encoders.picture import HASHED_VIDEOS, HashedVideo
from capsule.encoders.recipe import Recipe
from capsule.terminal import progress

# A batch, and the encoders that have yet to see it.
Wanted = list[tuple[Batch, list[str]]]


class Extraction(NamedTuple):
    recipes: Mapping[str, Recipe]
    device: Device
    micro_batch_size: int | None
    hashed_videos: set[HashedVideo]

    def caches(self) -> dict[str, FeatureCache]:
        return {name: FeatureCache(r, self.device, self.micro_batch_size) for name, r in self.recipes.items()}

    def fill(self, shard: Wanted) -> None:
        HASHED_VIDEOS.update(self.hashed_videos)
        with needs_extra():
            caches = self.caches()
            # A worker that died, or another run, may have done some since the shard was made.
            wanted = [
                (batch, left)
                for batch, names in shard
                if (left := [name for name in names if batch.key not in caches[name]])
            ]
            with progress("Encoding", sum(len(b.members) * len(names) for b, names in wanted)) as advance:
                for name, batch, outcomes in self._compute(wanted):
                    caches[name].put(batch, list(map(_unit, outcomes)))
                    advance(len(outcomes))

    def _compute(self, wanted: Wanted) -> Iterator[tuple[str, Batch, list[Outcome]]]:
        needed = {name for _, names in wanted for name in names}
        recipes: dict[str, Any] = {name: recipe for name, recipe in self.recipes.items() if name in needed}
        if any(recipe.modality == "image" for recipe in recipes.values()):
            from capsule.encoders import picture_features

            yield from picture_features.compute(recipes, wanted, self.device, self.micro_batch_size)
            return
        for name, recipe in recipes.items():
            encode = text_features.load(name, recipe, self.device, self.micro_batch_size)
            for batch in (batch for batch, names in wanted if name in names):
                texts = list(map(str, batch.members))
                problems = {t: problem for t in texts if (problem := text_features.problem_with(t, [recipe]))}
                found = {**problems, **dict(encode([text for text in texts if text not in problems]))}
                yield name, batch, [found[text] for text in texts]
            del encode  # Before the next model loads.


def _unit(outcome: Outcome) -> Outcome:
    """v / ||v||, with the norm taken in float64."""
    if isinstance(outcome, str):
        return outcome
    length = np.linalg.norm(outcome.vector.astype(np.float64))
    if not 0 < length < np.inf:
        return "its vector is zero or not finite"
    return Feature((outcome.vector / length).astype(np.float32), outcome.note)
