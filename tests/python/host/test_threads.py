"""Threads may share streams and tensors, and wait without the GIL."""

import ctypes
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphtree as gt

THREADS, ROUNDS = 4, 300


@pytest.fixture
def in_threads():
    def run(work):
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(work, range(THREADS)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield run
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("lazy", [False, True])
def test_threads_share_one_stream(in_threads, lazy):
    shared = gt.Stream(lazy=lazy)
    total = gt.zeros(1, device=shared)

    @gt.function(donate="x")
    def advance(x, key):
        gt.nn.accumulate(total, x[:1] * 0 + 1)
        return x + 1

    def work(index):
        x = gt.zeros(index + 1, device=shared)
        for i in range(ROUNDS):
            x = advance(x, i % 7) * 1
            if i % 50 == 0:
                shared.step()
        return x.tolist()

    assert in_threads(work) == [[ROUNDS] * (index + 1) for index in range(THREADS)]
    assert total.item() == THREADS * ROUNDS


def test_lazy_streams_read_each_others_deferred_results(in_threads):
    latest = [gt.ones(4)] * THREADS

    def work(index):
        with gt.Stream(lazy=True, max_deferred=16):
            for _ in range(ROUNDS):
                latest[index] = latest[index - 1] * latest[index] * 1
            return latest[index].tolist()

    assert in_threads(work) == [[1] * 4] * THREADS


def test_another_thread_may_drop_a_bodys_tensor():
    @gt.function
    def work(x):
        handed = [x + 1]
        result = handed[0] * 2
        dropper = threading.Thread(target=handed.clear)
        dropper.start()
        dropper.join()
        return result

    assert [work(gt.ones(1)).item() for _ in range(3)] == [4] * 3


def test_the_gil_is_released_while_a_call_waits():
    """The kernel is libc's `pause`, so the call returns only if another thread runs Python meanwhile."""
    kernel = gt.Kernel(ctypes.CDLL(None).pause, "pause", "c")
    function, done, waiter = gt.function(lambda: kernel()), threading.Event(), threading.get_ident()

    def interrupt():
        while not done.wait(0.01):
            signal.pthread_kill(waiter, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, lambda number, frame: None)
    thread = threading.Thread(target=interrupt)
    thread.start()
    for _ in range(3):
        function()
    done.set()
    thread.join()
    signal.signal(signal.SIGUSR1, previous)
    assert gt.current_stream().statistics().replays == 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_is_not_blocked_by_its_parents_threads():
    inside, finish, busy = threading.Event(), threading.Event(), gt.Stream()

    def hold():
        with busy:
            gt.function(lambda: inside.set() or finish.wait() and None)()

    thread = threading.Thread(target=hold)
    thread.start()
    inside.wait()
    child = os.fork()
    if child == 0:
        status = 1
        try:
            with pytest.raises(gt.InvalidStateError, match="closed"):
                busy.step()
            status = int((gt.ones(1) + 1).item() != 2)
        finally:
            os._exit(status)
    finish.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
