"""What fits on the device under Inductor alone also fits beside the pool."""

import contextlib
import ctypes
import functools

import pytest
import torch
from torch import nn

import graphtree.torch
from graphtree.torch import _private, statistics

pytestmark = [
    pytest.mark.only_on("cuda"),
    pytest.mark.usefixtures("saved_in"),
    pytest.mark.parametrize("saved_in", ["loans"], indirect=True),
]
MIB = 1 << 20


class WideBackward(torch.autograd.Function):
    """Its backward has a temporary of 8 MiB."""

    @staticmethod
    def forward(ctx, x, wide):
        ctx.save_for_backward(wide)
        return x * 2

    @staticmethod
    def backward(ctx, gradient):
        (wide,) = ctx.saved_tensors
        return wide.t() @ (wide @ gradient), None


class Training:
    def __init__(self, compiled):
        self.weights = first, last = [nn.Parameter(torch.randn(8).cuda()) for _ in range(2)]
        self.wide, self.found = torch.randn(MIB // 4, 4).cuda(), []
        self.forward = compiled(
            lambda x: WideBackward.apply(x * first, self.wide).tanh().cumsum(1).sin() * last
        )
        self.steps(3)

    def steps(self, count, between=lambda: None):
        for _ in range(count):
            result = self.forward(torch.randn(4, 8).cuda())
            between()
            self.found += [result, *torch.autograd.grad(result.sum(), self.weights)]


@contextlib.contextmanager
def room_for(size, *, beside=0):
    """Leaves the simulated device that many bytes, counting those `beside` that are in use but could be freed."""
    driver = ctypes.CDLL("libcuda.so.1")
    if not hasattr(driver, "simcuda_set_memory_limit"):
        pytest.skip("it needs the simulated driver")
    free, total = torch.cuda.mem_get_info()
    driver.simcuda_set_memory_limit(0, ctypes.c_uint64(total - free - beside + size))
    try:
        yield
    finally:
        driver.simcuda_set_memory_limit(0, ctypes.c_uint64(0))


def empty_caches():
    _private.clear_blas_workspaces()
    graphtree.torch.empty_cache()
    torch.cuda.empty_cache()


def pin_a_large_segment():
    """PyTorch can use the rest of it, but cannot give it back."""
    torch.empty(200 * MIB, dtype=torch.uint8, device="cuda")
    return torch.empty(50 * MIB, dtype=torch.uint8, device="cuda")


def test_emptying_pytorchs_cache_frees_the_pool_and_keeps_the_recordings(compare):
    def program(compiled, device):
        training = Training(compiled)
        recordings = statistics().recordings
        for _ in range(2):
            torch.cuda.empty_cache()
            assert statistics().pool_bytes == 0
            training.steps(1, between=torch.cuda.empty_cache)
        assert statistics().recordings == recordings
        return training.found

    assert [each.replays for each in compare(program)] == [4, 4]


def test_a_sleeping_pool_frees_saved_activations_as_they_die(compare):
    def program(compiled, device):
        training = Training(compiled)
        result = training.forward(torch.randn(4, 8).cuda())
        torch.cuda.empty_cache()
        held.append(statistics().live_bytes)
        del result
        assert statistics().pool_bytes == 0
        training.steps(1)
        return training.found

    held = []
    compare(program)
    assert held[-1]


def test_an_allocation_outside_the_graphs_takes_the_pools_memory(compare):
    def program(compiled, device):
        training = Training(compiled)
        empty_caches()
        free = torch.cuda.mem_get_info()[0]
        training.steps(1)
        _private.clear_blas_workspaces()
        with room_for(104 * MIB, beside=free - torch.cuda.mem_get_info()[0]):
            torch.empty(100 * MIB, dtype=torch.uint8, device=device)
        training.steps(1)
        return training.found

    compare(program)


@pytest.mark.parametrize("pool_room", [0, 6 * MIB], ids=["neither", "only_the_forward"])
def test_a_graph_whose_pool_does_not_fit_runs_in_pytorchs_cache(compare, pool_room):
    def program(compiled, device):
        training = Training(compiled)
        empty_caches()
        pinned = pin_a_large_segment()
        with room_for(pool_room):
            training.steps(2)
        del pinned
        training.steps(6)
        return training.found

    forward, backward = compare(program)
    assert ("no room" in str(forward)) == (not pool_room)
    assert "no room" in str(backward) and backward.replays > 2


def test_a_pool_that_no_longer_fits_keeps_what_it_can(compare):
    def program(compiled, device):
        training = Training(compiled)
        torch.cuda.empty_cache()
        with room_for(6 * MIB):
            training.found += [training.forward(torch.randn(4, 8).cuda()) for _ in range(3)]
        training.steps(2)
        return training.found

    assert [(each.replays, each.reasons) for each in compare(program)] == [(7, ()), (4, ())]


def test_gradients_take_the_place_of_saved_activations(compare):
    """Each tensor has 12 MiB. The activations and the gradients do not both fit."""

    def program(compiled, device):
        x = (torch.randn(3 * MIB // 8, 8) / 600).cuda()
        weights = [x.clone().requires_grad_() for _ in range(9)]
        step = compiled(lambda: functools.reduce(lambda last, weight: x @ (last.t() @ weight), weights, x))

        def train():
            step().backward(x)
            found = [each.grad[-1].cpu() for each in weights]
            for each in weights:
                each.grad = None
            return found

        empty_caches()
        with room_for(228 * MIB):
            return train() + train()

    forward, backward = compare(program, everything_replays=False)
    assert forward.replays == 1 and "no room" in str(backward)


def test_a_graph_rests_after_its_results_did_not_fit(compare):
    def program(compiled, device):
        tall, square = torch.randn(3 * MIB // 8, 8).cuda(), torch.randn(8, 8).cuda()
        step = compiled(lambda: tall @ square)
        found = [step()[0].cpu() for _ in range(2)]
        torch.cuda.empty_cache()
        with room_for(0), pytest.raises(torch.OutOfMemoryError):
            step()
        return found + [step()[0].cpu() for _ in range(4)]

    (graph,) = compare(program)
    assert graph.replays == 3 and "3 calls ran without replay, because there was no room" in str(graph)
