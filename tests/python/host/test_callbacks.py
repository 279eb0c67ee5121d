"""Native commands, and callbacks that come at awkward times."""

import ctypes
import gc
import weakref

import pytest

import graphtree as gt


def scale_into(native_stream, out, x, factor):
    ctypes.c_float.from_address(out).value = ctypes.c_float.from_address(x).value * factor


@pytest.mark.parametrize("capturable", [True, False])
def test_a_native_command_replays_with_a_parameter(stream, capturable):
    command = gt.NativeCommand(scale_into, capturable=capturable)

    @gt.function(parameters="factor")
    def scale(x, factor):
        out = gt.empty(1)
        command(gt.writes(out), gt.reads(x + 1), gt.scalar(factor, gt.float64))
        return out

    assert [scale(gt.ones(1), factor).item() for factor in (1, 2.5, 3, -0.25)] == [2, 5, 6, -0.5]
    assert stream.statistics().replays == 3


def test_a_tape_keeps_its_callback_and_then_lets_go(stream):
    def callback(native_stream, x):
        pass

    watch, commands = weakref.ref(callback), [gt.NativeCommand(callback)]
    function = gt.function(lambda x: commands.pop()(x))
    function(gt.ones(1))
    del callback
    assert watch() is not None
    del function
    stream.synchronize()
    assert watch() is None


def test_its_exception_reaches_the_caller_from_a_replay():
    errors = []

    @gt.NativeCommand
    def command(native_stream, x):
        if errors:
            raise errors[0]

    function, x = gt.function(lambda x: command(x)), gt.ones(1)
    for _ in range(3):
        function(x)
    errors.append(OSError("mine"))
    with pytest.raises(OSError, match="mine") as caught:
        function(x)
    assert caught.value is errors.pop()
    function(x)


def test_it_cannot_call_the_library():
    x = gt.ones(1)
    with pytest.raises(gt.InvalidStateError, match="native command"):
        gt.NativeCommand(lambda native_stream: x + 1)()


def test_a_stream_that_dies_in_a_callback_is_closed_afterwards():
    streams = [gt.Stream(lazy=True)]
    ran = []
    with streams[0]:
        gt.NativeCommand(lambda native_stream: ran.append("deferred"))()
    gt.NativeCommand(lambda native_stream: (streams.clear(), gc.collect(), ran.append("callback")))()
    assert ran == ["callback", "deferred"]


def test_exit_with_pending_work_and_busy_daemons(run_python):
    program = """
        import threading
        import numpy as np
        import graphtree as gt

        def spin(started):
            with gt.Stream("meta"):
                function, x = gt.function(lambda x: x + 1), gt.ones(1)
                while True:
                    function(x)
                    started.set()

        started = threading.Event()
        threading.Thread(target=spin, args=[started], daemon=True).start()
        started.wait()
        imported = gt.from_dlpack(np.ones(4, np.float32))
        exported = np.from_dlpack(imported + 1)
        cycle = [imported, exported]
        cycle.append(cycle)
        with gt.Stream(lazy=True) as lazy:
            gt.NativeCommand(lambda native_stream, x: print("flushed"))(gt.ones(1))
        print("leaving")
    """
    assert run_python(program) == "leaving\nflushed\n"


@pytest.mark.parametrize("setting", [{"GRAPHTREE_REPLAY": "0"}, {"GRAPHTREE_VERIFY": "1"}], ids=str)
def test_other_modes_give_the_same_values(run_python, setting):
    program = """
        import graphtree as gt

        nothing = gt.NativeCommand(lambda *arguments: None)

        @gt.function(parameters="by", donate="x")
        def advance(x, by):
            nothing(x, gt.scalar(by, gt.int64), 1.5)
            return x + by, x * gt.tensor([2.0])

        x = gt.zeros(1)
        for by in range(5):
            x, doubled = advance(x, by)
        print(x.item(), doubled.item())
    """
    assert run_python(program, **setting) == "10.0 12.0\n"
