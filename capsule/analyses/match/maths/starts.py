"""Starting assignments, from continuous relaxations.

Scores S are (n, n), for item i of x with item j of y. They are float32: only their order matters.
"""

from typing import NamedTuple

import numpy as np

from capsule.analyses.match.maths.fields import Assignment, Matrix, gram
from capsule.solvers.auction import Scores, assign

# Beyond this many items a product of full fields is too slow to repeat, so leading eigenvectors serve.
MOST_ITEMS_AT_FULL_RANK = 1500
LOW_RANK = 192
SINKHORN_PASSES = 6


class Eigenfield(NamedTuple):
    """A field in standard units, and the eigenpairs of its Gram matrix by falling magnitude."""

    field: Scores
    values: Scores
    vectors: Scores

    @classmethod
    def of(cls, centred: Matrix) -> "Eigenfield":
        field = (centred / centred.std()).astype(np.float32)
        values, vectors = np.linalg.eigh(gram(field))
        order = np.argsort(-np.abs(values), kind="stable")[:LOW_RANK]
        return cls(field, values[order], vectors[:, order])

    def points(self, width: int) -> Scores:
        """V sqrt(|values|), of shape (n, width): coordinates, as in classical scaling."""
        return self.vectors[:, :width] * np.sqrt(np.abs(self.values[:width]))


def rounded(scores: Scores) -> Assignment:
    """The p that maximises sum_i S[i, p[i]]."""
    scores = _standardised(scores)
    scores /= max(float(np.abs(scores).max()), 1)
    return assign(lambda rows: scores[rows], len(scores)).columns.astype(np.intp)


def profile_scores(x: Eigenfield, y: Eigenfield) -> Scores:
    """S[i, j] = sort(a[i]) . sort(b[j]): how alike two items' distances are, under no assignment."""
    return np.sort(x.field, axis=1) @ np.sort(y.field, axis=1).T


def spectral_scores(x: Eigenfield, y: Eigenfield, rotation: Scores) -> Scores:
    """S = X R Y', for each side's leading coordinates, (n, k), and a rotation R, (k, k), between them."""
    return x.points(len(rotation)) @ rotation @ y.points(len(rotation)).T


def skew_signs(x: Eigenfield, y: Eigenfield, width: int) -> Scores:
    """An eigenvector's sign is arbitrary. sign(sum u^3 sum v^3) gives each pair u, v the same skew."""
    x_skew, y_skew = ((side.vectors[:, :width] ** 3).sum(axis=0) for side in (x, y))
    return np.where(x_skew * y_skew < 0, -1, 1).astype(np.float32)


def annealed(
    x: Eigenfield, y: Eigenfield, scores: Scores, sharpness: Matrix, rank: int | None = None
) -> Scores:
    """Gold and Rangarajan's graduated assignment: a soft matching that hardens as `sharpness` rises.

    A step rescores the soft matching P by the slope a P b, within `rank` eigenvectors if that is given.
    """
    n = len(scores)
    rank = LOW_RANK if rank is None and n > MOST_ITEMS_AT_FULL_RANK else rank
    u, v = x.vectors[:, :rank], y.vectors[:, :rank]
    weights = np.outer(x.values[:rank], y.values[:rank])
    x_hubs, y_hubs = x.field.sum(axis=1), y.field.sum(axis=1) / n
    scores = _standardised(scores)
    for factor in sharpness.astype(np.float32):
        soft = _doubly_stochastic(factor * scores)
        if rank is None:
            slope = x.field @ soft @ y.field
        else:
            slope = np.column_stack([u @ (weights * (u.T @ soft @ v)), x_hubs]) @ np.vstack([v.T, y_hubs])
        del soft
        scores += _standardised(slope)
        scores /= 2  # Undamped, the matching can swing between two states.
    return scores


def projected(x: Eigenfield, y: Eigenfield, state: Assignment, steps: int) -> tuple[float, Assignment]:
    """p <- rounded(a b[p]), while the agreement sum_ij a[i, j] b[p[i], p[j]] rises. Returns it, and p."""
    best = -np.inf, state
    for step in range(steps + 1):
        slope = x.field @ y.field[state]
        agreement = float(slope[np.arange(len(state)), state].sum(dtype=np.float64))
        if agreement <= best[0]:
            break
        best = agreement, state
        if step < steps:
            state = rounded(slope)
    return best


def _standardised(scores: Scores) -> Scores:
    """Row and column means favour no assignment."""
    scores = scores - scores.mean(axis=0)
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= max(float(np.linalg.norm(scores)) / len(scores), 1e-20)
    return scores


def _doubly_stochastic(logits: Scores) -> Scores:
    """Sinkhorn's scaling, in place. The floor keeps float32 clear of slow subnormal numbers."""
    logits -= logits.max(axis=1, keepdims=True)
    kernel = np.exp(np.maximum(logits, -30, out=logits), out=logits)
    columns: Scores = np.ones(len(kernel), dtype=np.float32)
    for _ in range(SINKHORN_PASSES):
        rows = np.reciprocal(kernel @ columns)
        columns = np.reciprocal(rows @ kernel)
    kernel *= rows[:, None]
    kernel *= columns
    return kernel
