"""TEST_DEVICES lists the devices to test on. For cuda without a GPU, run under scripts/simulated."""

import functools
import os

import pytest
import torch

import graphtree.torch
from graphtree.torch import _outputs

DEFAULT_SPARE_BYTES = _outputs.MOST_SPARE_BYTES


def pytest_generate_tests(metafunc):
    only = metafunc.definition.get_closest_marker("only_on")
    metafunc.parametrize("device", only.args if only else ["cpu", "cuda"])


def pytest_collection_modifyitems(items):
    devices = os.environ.get("TEST_DEVICES", "cpu cuda").split()
    items[:] = [each for each in items if each.callspec.params["device"] in devices]


@pytest.fixture(autouse=True)
def fresh_compiler(device, monkeypatch):
    """Every tensor here is small enough for a spare. A graph gets only one, so that the pool lends the rest."""
    monkeypatch.setattr(_outputs, "MOST_SPARE_BYTES", 512)
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture(params=["loans", "spares"])
def saved_in(request, monkeypatch):
    """Runs a test with all saved activations lent by the pool, and again with all in spares."""
    monkeypatch.setattr(_outputs, "MOST_SPARE_BYTES", DEFAULT_SPARE_BYTES * (request.param == "spares"))
    return request.param


class Compiler:
    """It also keeps models alive, since a model's recordings and their counts go with it."""

    def __init__(self, backend):
        self.compile, self.kept = functools.partial(torch.compile, backend=backend), []

    def __call__(self, function, **settings):
        self.keep(function)
        return self.compile(function, **settings)

    def keep(self, value):
        self.kept.append(value)


def bits(tensor):
    return tensor.detach().contiguous().cpu().reshape(-1).view(torch.uint8)


@pytest.fixture
def compare(device):
    """Runs a program under Inductor alone and under graphtree, requires equal bits, and gives the report."""

    def run(program, everything_replays=True):
        results = []
        for backend in "inductor", "graphtree":
            torch.compiler.reset()
            torch.manual_seed(3)
            compiler = Compiler(backend)
            found = program(compiler, device)
            results.append([(each.shape, each.stride(), each.dtype, bits(each).tolist()) for each in found])
        assert results[0] and results[0] == results[1]
        report = graphtree.torch.report()
        assert any(each.replays for each in report), str(report)
        if everything_replays:
            assert all(each.replays and each.parts == 1 and not each.outside_ops for each in report), str(
                report
            )
        return report

    return run
