"""Descent over swaps, until none lowers the cost.

With centred fields of shape (n, n), the cost falls as sum_ij a[i, j] b[p[i], p[j]] rises. `slope = a @ b[p]`
gives the gain of every swap in constant time. A round takes each row's best swap, makes those that still
gain, and then updates `slope` by one matrix product, which is far faster than a pass over it for each swap.
"""

import numba
import numpy as np

from capsule.analyses.match.maths.fields import Assignment, Matrix


def descend(
    a: Matrix, b: Matrix, start: Assignment, tolerance: float, *, steepest: bool = False
) -> Assignment:
    """No swap lowers the result's cost by more than `tolerance`. `steepest` makes one swap a round."""
    n = len(a)
    # A gain g lowers the cost by 4 g / (n (n - 1)); half is for rounding.
    least = tolerance * n * (n - 1) / 8
    state = np.array(start, dtype=np.intp)
    slope = a @ b[state]
    while True:
        gains, partners = _best_swaps(a, b, slope, state)
        rows = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > least)]
        before = state.copy()
        _make_swaps(a, b, state, rows[:1] if steepest else rows, partners, least)
        moved = np.flatnonzero(state != before)
        if not len(moved):
            return state
        slope += a[:, moved] @ (b[state[moved]] - b[before[moved]])


def best_swap(a: Matrix, b: Matrix, state: Assignment) -> Assignment:
    """The cheapest assignment one swap away, even if it costs more."""
    gains, partners = _best_swaps(a, b, a @ b[state], state)
    row = gains.argmax()
    swapped = state.copy()
    swapped[[row, partners[row]]] = state[[partners[row], row]]
    return swapped


@numba.njit(cache=True, nogil=True)
def _best_swaps(a: Matrix, b: Matrix, slope: Matrix, state: Assignment) -> tuple[Matrix, Assignment]:
    """For each row, the greatest gain of a swap with a later row, and that row."""
    n = len(state)
    gains, partners = np.full(n, -np.inf), np.zeros(n, dtype=np.intp)
    held = np.array([slope[i, state[i]] for i in range(n)])
    for i in range(n):
        k = state[i]
        for j in range(i + 1, n):
            m = state[j]
            gain = slope[i, m] + slope[j, k] - held[i] - held[j] + 2 * a[i, j] * b[k, m]
            if gain > gains[i]:
                gains[i], partners[i] = gain, j
    return gains, partners


@numba.njit(cache=True, nogil=True)
def _make_swaps(
    a: Matrix, b: Matrix, state: Assignment, rows: Assignment, partners: Assignment, least: float
) -> None:
    """Each gain is taken afresh from the fields, since earlier swaps have changed it."""
    for i in rows:
        j = partners[i]
        k, m = state[i], state[j]
        gain = 0.0
        for other in range(len(state)):
            if other != i and other != j:
                gain += (a[i, other] - a[j, other]) * (b[m, state[other]] - b[k, state[other]])
        if gain > least:
            state[i], state[j] = m, k
