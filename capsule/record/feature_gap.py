"""How far two records' features are apart."""

from typing import NamedTuple

import numpy as np

from capsule.record.reading import Record
from capsule.study.items import Array
from capsule.study.manifest import SIDES, Side

VALUES_AT_ONCE = 1 << 22


class FeatureGap(NamedTuple):
    """`state` is identical, different, other ids, other shape, only in A or only in B."""

    state: str
    largest_difference: float | None = None  # Of any one value.
    least_cosine: float | None = None  # Of a row with its counterpart.

    def __str__(self) -> str:
        if self.state != "different":
            return self.state
        return f"largest difference {self.largest_difference:.2g}, least cosine {self.least_cosine:.7f}"


def feature_gaps(a: Record, b: Record) -> dict[str, FeatureGap]:
    """Views go by name, unless each record has only one on that side."""
    gaps = {}
    for side in SIDES:
        ours, theirs = _views(a, side), _views(b, side)
        if len(ours) == len(theirs) == 1:
            gaps[f"{side}/{' and '.join(ours | theirs)}"] = _gap(a, b, side, *ours, *theirs)
            continue
        for name in ours | theirs:
            alone = "only in B" if name not in ours else "only in A" if name not in theirs else None
            gaps[f"{side}/{name}"] = FeatureGap(alone) if alone else _gap(a, b, side, name, name)
    return gaps


def _views(record: Record, side: Side) -> dict[str, bool]:
    """Each view, and whether it is projected on eigenvectors."""
    with record.expecting_form():
        pooled = {name: view.get("sets", {}) for name, view in record.manifest[side].items()}
        return {name: "width" in sets or "discriminant" in sets for name, sets in pooled.items()}


def _gap(a: Record, b: Record, side: Side, our_name: str, their_name: str) -> FeatureGap:
    ours, theirs = a.view(side, our_name), b.view(side, their_name)
    if ours.shape != theirs.shape:
        return FeatureGap("other shape")
    if a.ids(side) != b.ids(side):
        return FeatureGap("other ids")
    if np.array_equal(ours, theirs):
        return FeatureGap("identical", 0.0, 1.0)
    if _views(a, side)[our_name]:  # Each machine chooses an eigenvector's sign in its own way.
        theirs = np.where(np.einsum("ij,ij->j", ours, theirs) < 0, -theirs, theirs)
    blocks = min(len(ours), 1 + ours.size // VALUES_AT_ONCE)
    differences, cosines = zip(
        *map(_extremes, *(np.array_split(own, blocks) for own in (ours, theirs))), strict=True
    )
    return FeatureGap("different", max(differences), min(cosines))


def _extremes(ours: Array, theirs: Array) -> tuple[float, float]:
    with np.errstate(over="ignore"):
        difference = np.nan_to_num(np.abs(ours.astype(np.float64) - theirs).max())
    cosines = np.einsum("ij,ij->i", _directions(ours), _directions(theirs))
    cosines[(ours == theirs).all(axis=1)] = 1  # Also for two rows of zeros.
    return float(difference), float(cosines.min().clip(-1, 1))


def _directions(rows: Array) -> Array:
    """Unit rows, at any scale. A row of zeros stays one."""
    sizes = np.abs(rows).max(axis=1, keepdims=True).astype(np.float64)
    scaled = rows / np.where(sizes > 0, sizes, 1)
    return scaled / np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1)
