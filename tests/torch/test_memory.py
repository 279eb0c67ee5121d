"""When the pool's memory goes back to the device."""

import ctypes
import gc

import pytest
import torch
from torch import nn

import graphtree.torch
from graphtree.torch import _native, _outputs, _steps, statistics

pytestmark = [
    pytest.mark.usefixtures("saved_in"),
    pytest.mark.parametrize("saved_in", ["loans"], indirect=True),
]


def settle(device):
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).to(device)
    step, x = torch.compile(model, backend="graphtree"), torch.ones(4, 8, device=device)
    for _ in range(4):
        step(x).sum().backward()
    assert statistics().nodes and statistics().pool_bytes and not statistics().allocated_bytes
    return model, lambda: step(x)


def test_deleting_a_model_frees_its_recordings(device):
    kept = settle(device)
    del kept
    gc.collect()
    assert (statistics().nodes, statistics().pool_bytes) == (0, 0)


def test_a_reset_frees_all_but_what_a_backward_still_needs(device):
    model, forward = settle(device)
    model.zero_grad()
    forward().sum().backward()
    expected, waiting = model[0].weight.grad, forward()
    model.zero_grad()
    torch.compiler.reset()
    assert statistics().nodes == 0 and statistics().live_bytes and not graphtree.torch.report()
    waiting.sum().backward()
    assert torch.equal(model[0].weight.grad, expected)
    graphtree.torch.empty_cache()
    assert (statistics().nodes, statistics().pool_bytes) == (0, 0)


@pytest.mark.only_on("cpu")
def test_weights_can_be_swapped_on_every_step(compare):
    def program(compiled, device):
        model, found = nn.Linear(8, 8, device=device), []
        step = compiled(model)
        with torch.no_grad():
            for _ in range(10):
                found.append(step(torch.randn(4, 8)))
                torch.utils.swap_tensors(model.bias, nn.Parameter(torch.randn(8)))
        return found

    assert compare(program)[0].replays == 7


@pytest.mark.only_on("cuda")
def test_the_pool_gives_way_when_pytorch_runs_out(device):
    _, forward = settle(device)
    expected = forward().tolist()
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 40, dtype=torch.uint8, device=device)
    assert statistics().pool_bytes == 0
    assert [forward().tolist() for _ in range(3)] == [expected] * 3
    assert statistics().nodes


@pytest.mark.only_on("cuda")
def test_a_tensor_may_die_during_a_capture(compare, monkeypatch):
    """Another thread may drop one at any time. It leaves PyTorch a segment to give back."""
    held, call = [], _steps.Step.call
    monkeypatch.setattr(_steps.Step, "call", lambda *args: held.pop() is None or call(*args))

    def program(compiled, device):
        held[:] = [torch.empty(10 << 20, dtype=torch.uint8, device=device) for _ in range(8)]
        step = compiled(torch.mm)
        return [step(*torch.randn(2, 8, 8).cuda()) for _ in range(3)]

    (graph,) = compare(program)
    assert (graph.lifted_ops, graph.reasons) == (1, ()) and len(held) < 8


@pytest.mark.only_on("cuda")
def test_a_stream_of_another_library_is_used_only_while_it_is_current(device):
    driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    torch.ones(1, device=device)
    graphtree.torch.empty_cache()
    before = statistics().pool_bytes
    assert driver.cuStreamCreate(ctypes.byref(handle), 1) == 0
    stream = torch.cuda.ExternalStream(handle.value)
    with torch.cuda.stream(stream):
        kept = settle(device)
    graphtree.torch.empty_cache()
    assert statistics().pool_bytes > before
    with torch.cuda.stream(stream):
        graphtree.torch.empty_cache()
    assert kept and statistics().pool_bytes == before


@pytest.mark.only_on("cuda")
def test_results_that_are_made_directly_are_ordinary_and_are_freed(device):
    torch.cuda.init()
    before = torch.cuda.memory_allocated()
    for dtype in torch.bool, torch.int64, torch.bfloat16, torch.float32, torch.complex128:
        assert _outputs.can_make_directly(dtype, 0)
        made = _native.Blank(((3, 1, 5), (1, 7, 3), dtype), 0, True)()
        assert (made.dtype, made.shape, made.stride(), made.is_cuda) == (dtype, (3, 1, 5), (1, 7, 3), True)
        assert made.resize_(1000).untyped_storage().nbytes() == 1000 * dtype.itemsize
    with torch.inference_mode():
        made = _native.Blank(((), (), torch.float32), 0, True)()
    assert made.is_inference()
    del made
    assert torch.cuda.memory_allocated() == before
    with pytest.raises(torch.OutOfMemoryError):
        _native.Blank(((1 << 40,), (1,), torch.uint8), 0, True)()
