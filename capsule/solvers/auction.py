"""Linear assignment by Bertsekas's auction, with prices that certify the answer.

A row bids for the column with the highest score less price. It keeps a short list of candidates and a
`floor`, the best value outside that list. Prices only rise, so the floor stays an upper bound, and the
row's dense scores are read again only when its list sinks below it. The result is that of a dense
auction: every row ends within `2 * EPSILON` of its best value, so the total is within that a row of optimal.

With more columns than rows, the certificate also needs the columns left over to be the cheapest. An imagined
bidder, to whom all columns are worth the same, buys as many of the cheapest as must be left over. When nobody
outbids it any more, its price is taken as zero, which costs a row one more epsilon at most.

Dense scores are cached up to a fixed budget and recomputed beyond it, so memory is linear in the rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from capsule.parallel import blocks, each

Indices32 = NDArray[np.int32]
Scores = NDArray[np.float32]

# These suit scores between -1 and 1.
EPSILON = 2e-4
RECTANGULAR_EPSILON = 1.5e-4  # Three of these stay under the format's 5e-4, as two of the other do.
FIRST_EPSILON = 0.04
SCALING = 6.0
CANDIDATES = 32
CACHED_SCORES = 2**27
LANES = 128
OPENED_AT_ONCE = 2**21  # scores


class PricedAssignment(NamedTuple):
    """Each row's column, and the taken columns' prices from left to right: both (n,). Others cost nothing."""

    columns: Indices32
    prices: Scores


class _Market(NamedTuple):
    prices: Scores
    column_of: Indices32  # -1 for a row without one
    row_of: Indices32
    candidates: Indices32
    counts: Indices32  # of the candidates
    scores: Scores  # of the candidates
    floor: Scores
    held: Scores  # each row's score for its own column


def assign(
    scores_of: Callable[[Indices32], Scores],
    size: int,
    warm: PricedAssignment | None = None,
    *,
    spare: int = 0,
) -> PricedAssignment:
    """The one-to-one p that maximises sum_i S[i, p(i)], for S of shape (size, size + spare).

    `scores_of(rows)` gives those rows of S.
    `warm` is the answer for the same rows and columns under similar scores. It only saves time.
    """
    width, last_epsilon = size + spare, RECTANGULAR_EPSILON if spare else EPSILON
    market = _Market(
        prices=np.zeros(width, np.float32),
        column_of=np.full(size, -1, np.int32) if warm is None else warm.columns.copy(),
        row_of=np.full(width, -1, np.int32),
        candidates=np.empty((size, CANDIDATES), np.int32),
        counts=np.empty(size, np.int32),
        scores=np.empty((size, CANDIDATES), np.float32),
        floor=np.empty(size, np.float32),
        held=np.zeros(size, np.float32),
    )
    if warm is not None:
        market.prices[np.sort(warm.columns)] = warm.prices
    capacity = max(1, CACHED_SCORES // width)
    slot_of = np.empty(size, np.int32)

    def load(rows: Indices32) -> Scores:
        slot_of[:] = -1
        slot_of[rows] = np.arange(len(rows))
        return np.ascontiguousarray(scores_of(rows))

    for first in range(0, size, capacity):
        rows = np.arange(first, min(first + capacity, size), dtype=np.int32)
        dense = None  # frees the last block before the next is made
        dense = load(rows)
        _open_all(market, dense, rows)

    epsilon = FIRST_EPSILON if warm is None else float(_regrets(market).mean())
    while True:
        epsilon = max(epsilon, last_epsilon)
        market.column_of[_regrets(market) > 2 * epsilon] = -1
        market.row_of[:] = -1
        placed = np.flatnonzero(market.column_of >= 0)
        market.row_of[market.column_of[placed]] = placed
        while True:
            while len(waiting := _bid(market, dense, slot_of, np.float32(epsilon))):
                dense = None
                dense = load(waiting[:capacity])
            if not (spare and _buy_cheapest(market, spare, np.float32(epsilon))):
                break
        if epsilon == last_epsilon:
            taken = market.row_of >= 0
            zero = market.prices[~taken].max() if spare else market.prices.min()
            return PricedAssignment(market.column_of, (market.prices[taken] - zero).clip(0))
        epsilon /= SCALING


def _buy_cheapest(market: _Market, spare: int, epsilon: np.float32) -> bool:
    """The imagined bidder's turn. It passes if no column left over costs epsilon more than a taken one."""
    prices, taken = market.prices, market.row_of >= 0
    if prices[~taken].max() <= prices[taken].min() + epsilon:
        return False
    level = np.partition(prices, spare)[spare]
    # Among equal prices it takes those that no row holds, and then the first, whatever the partition did.
    tied = np.flatnonzero(prices == level)
    tied = tied[np.argsort(taken[tied], kind="stable")]
    bought = np.concatenate([np.flatnonzero(prices < level), tied])[:spare]
    outbid = market.row_of[bought]
    market.column_of[outbid[outbid >= 0]] = -1
    market.row_of[bought], prices[bought] = -1, level + epsilon
    return True


def _open_all(market: _Market, dense: Scores, rows: Indices32) -> None:
    height = max(1, OPENED_AT_ONCE // dense.shape[1])
    each(lambda block: _open(market, dense[block], rows[block]), blocks(len(rows), height))


@numba.njit(cache=True, nogil=True)
def _list_candidates(market: _Market, row: int, dense: Scores) -> None:
    """Deal the columns into lanes, and find each lane's two best values in one pass that vectorises.

    The best runner-up is the floor, and the winners that reach it are the candidates.
    """
    prices = market.prices
    winners, runners_up = np.full(LANES, -np.inf, np.float32), np.full(LANES, -np.inf, np.float32)
    zero = np.float32(0)  # Adding it keeps the compiler from using masked stores, which are slow.
    for first in range(0, len(dense), LANES):
        scores, costs = dense[first : first + LANES], prices[first : first + LANES]
        for lane in range(len(scores)):
            value, winner = scores[lane] - costs[lane], winners[lane]
            runners_up[lane] = max(runners_up[lane], min(value, winner)) + zero
            winners[lane] = max(value, winner) + zero
    floor, best_lane, count = runners_up.max(), int(winners.argmax()), 0
    for offset in range(LANES):
        lane = (best_lane + offset) % LANES
        if winners[lane] < floor or lane >= len(dense):
            continue
        if count == CANDIDATES:
            floor = winners[lane]
            continue
        column = lane
        while dense[column] - prices[column] < winners[lane]:
            column += LANES
        market.candidates[row, count], market.scores[row, count] = column, dense[column]
        count += 1
    market.counts[row], market.floor[row] = count, floor


@numba.njit(cache=True, nogil=True)
def _open(market: _Market, dense: Scores, rows: Indices32) -> None:
    for slot, row in enumerate(rows):
        _list_candidates(market, row, dense[slot])
        if market.column_of[row] >= 0:
            market.held[row] = dense[slot, market.column_of[row]]


@numba.njit(cache=True, nogil=True, inline="always")
def _top_two(market: _Market, row: int) -> tuple[int, np.float32, np.float32]:
    """The best candidate's place, its value, and a bound on the value of any other column."""
    place, best, second = 0, np.float32(-np.inf), market.floor[row]
    for k in range(market.counts[row]):
        value = market.scores[row, k] - market.prices[np.uint32(market.candidates[row, k])]
        second = max(second, min(value, best))
        place = k if value > best else place
        best = max(best, value)
    return place, best, second


@numba.njit(cache=True, nogil=True)
def _regrets(market: _Market) -> Scores:
    """A bound on how far each row's column is from its best."""
    regrets = np.zeros(len(market.column_of), np.float32)
    for row, column in enumerate(market.column_of):
        if column >= 0:
            _, best, second = _top_two(market, row)
            regrets[row] = max(best, second) - (market.held[row] - market.prices[column])
    return regrets


@numba.njit(cache=True, nogil=True)
def _bid(market: _Market, dense: Scores, slot_of: Indices32, epsilon: np.float32) -> Indices32:
    """Bid until every row is placed or needs dense scores that are not cached. Return those rows."""
    for first in range(len(slot_of)):
        row = first if market.column_of[first] < 0 else -1
        while row >= 0:
            place, best, second = _top_two(market, row)
            if best < second - epsilon / 2:
                if slot_of[row] < 0:
                    break
                _list_candidates(market, row, dense[slot_of[row]])
                place, best, second = _top_two(market, row)
            column = market.candidates[row, place]
            market.prices[column] += min(best - second, np.float32(1)) + epsilon
            outbid = market.row_of[column]
            market.row_of[column], market.column_of[row] = row, column
            market.held[row] = market.scores[row, place]
            if outbid >= 0:
                market.column_of[outbid] = -1
            row = outbid
    return np.flatnonzero(market.column_of < 0).astype(np.int32)
