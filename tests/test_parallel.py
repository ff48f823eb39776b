"""The one pool: that it uses its threads at any depth, stops promptly, and leaves BLAS as it found it."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from capsule.parallel import allowed_threads, each, fixed_threads, repeatable
from capsule.solvers import arrays

PATIENCE = 30


@pytest.fixture
def three_threads():
    with fixed_threads(3):
        yield
        assert allowed_threads() == 3


def test_nested_tasks_keep_their_order_and_blas_has_one_thread(three_threads):
    found = each(lambda i: each(lambda j: (i, j, allowed_threads()), range(i)), range(7))
    assert found == [[(i, j, 1) for j in range(i)] for i in range(7)]


@pytest.mark.parametrize("outer", [[3], [3, 0], [0, 0, 0, 3]])
def test_idle_threads_help_a_nested_call(three_threads, outer):
    together = threading.Barrier(3, timeout=PATIENCE)
    each(lambda count: each(lambda _: together.wait(), range(count)), outer)


def test_tasks_that_are_not_spread_stay_on_the_callers_thread(three_threads):
    assert set(each(lambda _: threading.get_ident(), range(9), spread=False)) == {threading.get_ident()}


def test_the_error_is_that_of_the_first_failing_task(three_threads):
    def fail(number):
        time.sleep(0.05 * (number == 0))
        raise IndexError(number)

    with pytest.raises(IndexError, match="0"):
        each(fail, range(9))


def test_an_interruption_does_not_wait_for_long_tasks(three_threads):
    deadline = time.monotonic() + PATIENCE

    def long(number):
        if number:
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        while time.monotonic() < deadline:
            each(time.sleep, [0.001])

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        each(long, range(2))
    signal.signal(signal.SIGUSR1, before)
    assert time.monotonic() < deadline


def test_blas_is_held_until_the_last_of_two_callers_is_done():
    before, begun, first_done = allowed_threads(), threading.Event(), threading.Event()

    @repeatable()
    def second():
        begun.set()
        first_done.wait(PATIENCE)
        return allowed_threads()

    with ThreadPoolExecutor(1) as other:
        with repeatable():
            found = other.submit(second)
            begun.wait(PATIENCE)
        first_done.set()
        assert found.result() == 1
        assert allowed_threads() == before
        assert each(lambda _: allowed_threads(), [0]) == [1]


@pytest.mark.parametrize("shape", [(1_031, 9, 517), (1, 3, 2_049), (0, 4, 5), (4, 0, 5)])
def test_a_product_in_tiles_is_the_product(three_threads, monkeypatch, shape):
    monkeypatch.setattr(arrays, "SMALL_PRODUCT", 16)
    random = np.random.default_rng(0)
    left, right = (random.integers(9, size=size).astype(np.float32) for size in (shape[:2], shape[1:]))
    np.testing.assert_array_equal(arrays.product(left, right), left @ right, strict=True)
