"""Tabu search for the symmetric quadratic assignment problem.

Maximise  sum_ij a[i, j] b[p(i), p(j)] + sum_i linear[i, p(i)]  over permutations p. All three matrices
are (n, n), and a and b are symmetric.

Effort is counted in steps, and each run depends only on its own draws, so a seed gives one answer on
any number of threads. The kernel releases the interpreter lock: `parallel.each` spreads runs over cores.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from capsule import draws
from capsule.solvers.arrays import Assignment, Matrix

# A gain below this share of the largest term is rounding, and does not count as progress.
ROUNDING = 1e-12
# A walk that finds nothing better for this many steps a row restarts near the best state.
PATIENCE = 10


def objective(a: Matrix, b: Matrix, permutation: Assignment, linear: Matrix | None = None) -> float:
    total = (a * b[np.ix_(permutation, permutation)]).sum()
    return float(total if linear is None else total + linear[np.arange(len(a)), permutation].sum())


def search(
    a: Matrix,
    b: Matrix,
    *,
    steps: int,
    seed: int,
    run: int = 0,
    linear: Matrix | None = None,
    start: Assignment | None = None,
) -> Assignment:
    """The best permutation met in `steps` swaps of O(n^2) each. No single swap improves it."""
    size = len(a)
    start = draws.shuffle(seed, "tabu-start", run, size) if start is None else start
    if size < 2:
        return start
    linear = np.zeros((size, size)) if linear is None else linear
    a, b, linear = (np.ascontiguousarray(matrix, dtype=np.float64) for matrix in (a, b, linear))
    rounding = ROUNDING * size * (np.abs(a).max() * np.abs(b).max() + np.abs(linear).max())
    state = draws.words(seed, "tabu-walk", run, 1).copy()
    return _walk(a, b, linear, np.array(start, dtype=np.intp), steps, rounding, state)


@numba.njit(cache=True, nogil=True)
def _below(state: NDArray[np.uint64], limit: int) -> int:
    """Knuth's linear congruential generator; its high bits are good enough to vary a walk."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.intp(state[0] >> np.uint64(33)) % limit  # type: ignore[return-value]


@numba.njit(cache=True, nogil=True)
def _swap(a: Matrix, b: Matrix, slope: Matrix, state: Assignment, u: int, v: int) -> None:
    """Exchange the partners of u and v. `slope` changes by a matrix of rank one."""
    old, new = state[u], state[v]
    for i in range(len(a)):
        weight = 2 * (a[u, i] - a[v, i])
        for k in range(len(a)):
            slope[i, k] += weight * (b[new, k] - b[old, k])
    state[u], state[v] = new, old


@numba.njit(cache=True, nogil=True)
def _slope(a: Matrix, b: Matrix, linear: Matrix, state: Assignment) -> Matrix:
    """linear + 2 a b[p]: at [i, k], the slope in giving row i partner k. Loops: BLAS varies by machine."""
    slope = linear.copy()
    for i in range(len(a)):
        for j in range(len(a)):
            weight, partner = 2 * a[i, j], state[j]
            for k in range(len(a)):
                slope[i, k] += weight * b[partner, k]
    return slope


@numba.njit(cache=True, nogil=True)
def _curvature(a: Matrix) -> Matrix:
    """a[i, i] + a[j, j] - 2 a[i, j]: the product of two of these is a swap's second-order term."""
    curvature = -2 * a
    for i in range(len(a)):
        for j in range(len(a)):
            curvature[i, j] += a[i, i] + a[j, j]
    return curvature


@numba.njit(cache=True, nogil=True)
def _walk(
    a: Matrix,
    b: Matrix,
    linear: Matrix,
    state: Assignment,
    steps: int,
    rounding: float,
    random: NDArray[np.uint64],
) -> Assignment:
    size = len(a)
    curve_a, curve_b = _curvature(a), _curvature(b)
    slope = _slope(a, b, linear, state)
    barred_until = np.zeros((size, size), dtype=np.int64)
    held = np.empty(size)
    best = state.copy()
    # Values are relative to the start. A `walk` is the stretch since the last restart.
    value = best_value = walk_value = 0.0
    step = last_progress = 0
    at_best = True
    # Going on while at the best state leaves it a local optimum.
    while step < steps or at_best:
        step += 1
        for i in range(size):
            held[i] = slope[i, state[i]]
        gain, u, v = -np.inf, 0, 1
        aspiration = walk_value - value + rounding
        for i in range(size - 1):
            k = np.uintp(state[i])  # unsigned indices spare a test for negative ones
            for j in range(np.uintp(i + 1), np.uintp(size)):
                m = np.uintp(state[j])
                change = slope[i, m] + slope[j, k] - held[i] - held[j] + curve_a[i, j] * curve_b[k, m]
                if change > gain and (
                    change > aspiration or barred_until[i, m] < step or barred_until[j, k] < step
                ):
                    gain, u, v = change, i, np.intp(j)  # type: ignore[assignment]
        at_best = False
        if gain > -np.inf:
            barred_until[u, state[u]] = step + 1 + _below(random, size)
            barred_until[v, state[v]] = step + 1 + _below(random, size)
            _swap(a, b, slope, state, u, v)
            value += gain
        if value > walk_value + rounding:
            walk_value, last_progress = value, step
        if value > best_value + rounding:
            best_value, at_best = value, True
            best[:] = state
        elif step - last_progress > PATIENCE * size:
            state[:] = best
            slope = _slope(a, b, linear, state)
            value = best_value
            for _ in range(size // 3 + _below(random, size)):
                i, j = _below(random, size), _below(random, size)
                k, m = state[i], state[j]
                value += slope[i, m] + slope[j, k] - slope[i, k] - slope[j, m] + curve_a[i, j] * curve_b[k, m]
                _swap(a, b, slope, state, i, j)
            barred_until[:] = 0
            walk_value, last_progress = min(value, best_value), step
    return best
