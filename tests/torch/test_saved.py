"""Saved activations, which lie in the pool or in spares, and which a user can still reach through a grad_fn."""

import gc

import pytest
import torch
from torch import nn

import graphtree.torch
from graphtree.torch import _native, statistics

only_spares = pytest.mark.parametrize("saved_in", ["spares"], indirect=True)


def make_model(device):
    return nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 2)).to(device)


def activations(result):
    return [each for each in result.grad_fn.saved_tensors if each.shape == (4, 8) and not each.eq(1).all()]


def addresses(result):
    return [each.data_ptr() for each in activations(result)]


def settle(device):
    model = make_model(device)
    step, x = torch.compile(model, backend="graphtree"), torch.ones(4, 8, device=device)
    for _ in range(3):
        step(x).sum().backward()
    return lambda: step(x)


@only_spares
def test_a_spare_serves_each_call_that_finds_it_idle(device, saved_in):
    forward = settle(device)
    usual = addresses(forward())
    assert len(usual) == 2 and all(map(_native.is_lent, usual))
    waiting = forward()
    assert addresses(waiting) == usual and not statistics().live_bytes
    assert not any(map(_native.is_lent, addresses(forward())))
    waiting.sum().backward()
    assert addresses(forward()) == usual


@only_spares
@pytest.mark.parametrize("way", ["deletion", "empty_cache", "reset"])
def test_spares_go_with_the_recordings(device, saved_in, way):
    kept = [settle(device)]
    usual = addresses(kept[0]())
    {"deletion": kept.clear, "empty_cache": graphtree.torch.empty_cache, "reset": torch.compiler.reset}[way]()
    gc.collect()
    assert usual and not any(map(_native.is_lent, usual))


HOLDS = [
    (lambda tensor: tensor, lambda held, like: held),
    (lambda tensor: tensor[1:], lambda held, like: held),
    (torch.Tensor.detach, lambda held, like: held),
    (torch.Tensor.untyped_storage, lambda held, like: like.new_empty(0).set_(held)),
    (torch.utils.dlpack.to_dlpack, lambda held, like: torch.from_dlpack(held)),
]
"""Each pair is a way to keep a tensor's memory, and the way to read it again."""


def test_one_that_the_user_holds_is_never_overwritten(device, saved_in):
    step, x = torch.compile(make_model(device), backend="graphtree"), torch.ones(4, 8, device=device)
    for _ in range(3):
        step(x)
    for hold, read in HOLDS:
        tensor = activations(step(x))[0]
        held, expected = hold(tensor), read(hold(tensor), x).clone()
        assert _native.is_lent(tensor.data_ptr())
        del tensor
        step(x + 1)
        assert torch.equal(read(held, x), expected)
        del held


CHANGES = {
    "data": lambda tensor: setattr(tensor, "data", torch.zeros_like(tensor)),
    "freed": lambda tensor: tensor.untyped_storage().resize_(0),
    "grown": lambda tensor: tensor.resize_(64, 8),
    "transposed": torch.Tensor.t_,
}


@only_spares
@pytest.mark.parametrize("change", CHANGES)
def test_a_spare_that_the_user_has_changed_is_left_alone(compare, saved_in, change):
    def program(compiled, device):
        model, found = make_model(device), []
        step = compiled(model)
        for number in range(6):
            if number == 3:
                CHANGES[change](activations(step(torch.ones(4, 8, device=device)))[0])
            found += torch.autograd.grad(step(torch.randn(4, 8, device=device)).sum(), model.parameters())
        return found

    compare(program)


def test_a_compilation_from_the_cache_replays_and_hides_them(device, saved_in):
    counts, found = torch._dynamo.utils.counters["aot_autograd"], []
    for _ in range(2):
        torch.compiler.reset()
        torch.manual_seed(0)
        hits = counts["autograd_cache_hit"]
        forward = settle(device)
        found.append(forward())
        assert [each.replays for each in graphtree.torch.report()] == [3, 2]
        assert all(map(_native.is_lent, addresses(found[-1]))) and not _native.is_lent(found[-1].data_ptr())
    assert counts["autograd_cache_hit"] == hits + 1 and torch.equal(*found)
