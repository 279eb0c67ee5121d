"""What PyTorch's users do, each compared bit for bit with Inductor alone."""

import copy
import faulthandler
import sys
import threading

import pytest
import torch
import torch.utils.checkpoint
from torch import nn

import graphtree.torch
from graphtree.torch import _native, _private


def small_model(device, dropout=0.0):
    return nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Dropout(dropout), nn.Linear(8, 8), nn.Tanh()).to(
        device
    )


def batch(device, **settings):
    return torch.randn(4, 8, device=device, **settings)


def gradients(model):
    found = [each.grad for each in model.parameters()]
    model.zero_grad()
    return found


def test_dropout_and_reseeding(compare):
    def program(compiled, device):
        model, found = small_model(device, 0.5), []
        step = compiled(model)
        for seed in 1, 2, None, 1, None, 2:
            if seed:
                torch.manual_seed(seed)
            found += [step(batch(device)), torch.rand(2, device=device)]
            found[-2].sum().backward()
            found += gradients(model)
        return found

    compare(program)


def test_a_second_backward_and_one_that_never_comes(compare, saved_in):
    def program(compiled, device):
        model, found = small_model(device), []
        step = compiled(model)
        for _ in range(5):
            first, abandoned = step(batch(device)).sum(), step(batch(device))
            first.backward(retain_graph=True)
            step(batch(device)).sum().backward()  # It must not reuse the activations that `first` keeps.
            first.backward()
            found += [abandoned, *gradients(model)]
        return found

    with torch._functorch.config.patch(donated_buffer=False):
        compare(program)


@pytest.mark.parametrize("is_inside", [True, False])
def test_activation_checkpointing(compare, is_inside):
    def program(compiled, device):
        model, found = small_model(device, 0.25), []

        def checkpointed(function):
            return lambda x: torch.utils.checkpoint.checkpoint(function, x, use_reentrant=False)

        step = compiled(checkpointed(model)) if is_inside else checkpointed(compiled(model))
        for _ in range(5):
            step(batch(device)).square().sum().backward()
            found += gradients(model)
        compiled.keep(model)
        return found

    # Later releases draw a checkpoint's random numbers through an op that sets the generator.
    for graph in compare(program, everything_replays=not is_inside or torch.__version__ < "2.12"):
        assert graph.replays and all("random" in each.text for each in graph.reasons), str(graph)


def test_reloaded_weights_and_several_models(compare):
    def program(compiled, device):
        models, found = [small_model(device) for _ in range(2)], []
        steps = [compiled(each) for each in models]
        with torch.inference_mode():
            for round_number in range(9):
                found += [each(batch(device)) for each in steps]
                with torch.inference_mode(False):
                    if round_number in (2, 4):
                        models[0].load_state_dict(small_model(device).state_dict(), assign=round_number == 4)
                    if round_number == 6:
                        models[1][0].weight.data = torch.randn(8, 8, device=device)
        return found

    compare(program)


def test_a_compiled_optimizer_shares_the_pool(compare, device):
    def program(compiled, device):
        model = small_model(device)
        optimizer = torch.optim.Adam(model.parameters(), lr=torch.tensor(0.01))
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        forward, update = compiled(model), compiled(optimizer.step)
        for _ in range(6):
            forward(batch(device)).sum().backward()
            update()
            schedule.step()
            optimizer.zero_grad()
        return list(model.parameters())

    report = compare(program, everything_replays=False)
    assert [each.name.split()[0] for each in report if each.replays] == ["forward", "backward", "inference"]


def test_convolution_and_batch_norm(compare):
    def program(compiled, device):
        layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 2, 1), nn.Sigmoid()
        model, found = nn.Sequential(*layers).to(device), []
        step = compiled(model)
        for _ in range(5):
            x = torch.randn(2, 2, 5, 5, device=device, requires_grad=True)
            step(x).sum().backward()
            found += [x.grad, *gradients(model)]
        return found + list(model.buffers())

    compare(program)


def test_a_gradient_is_never_left_in_the_pool(compare, saved_in):
    def program(compiled, device):
        step, found = compiled(lambda x, w: (x @ w).sin() @ w), []
        add = compiled(lambda x, b, w: torch.addmm(b, x, w).sin() @ w)
        for _ in range(5):
            x, w = batch(device), torch.randn(8, 8, device=device)
            b = batch(device, requires_grad=True)
            found += torch.autograd.grad(add(x, b, w).sum(), b)
            found.append(step(x, w))
            assert found[-2].untyped_storage().resizable() and not _native.is_lent(found[-2].data_ptr())
        return found

    compare(program)


def test_one_gradient_for_two_inputs_stays_one_tensor(compare, saved_in):
    def program(compiled, device):
        step, found = compiled(lambda a, b: (a + b).sin().exp()), []
        for _ in range(4):
            inputs = batch(device, requires_grad=True), batch(device, requires_grad=True)
            found += torch.autograd.grad(step(*inputs), inputs, batch(device))
            found[-2].add_(1)
        return found

    compare(program)


@pytest.mark.only_on("cpu")
def test_a_call_in_the_middle_of_another_runs_plainly():
    step, x, inner = torch.compile(lambda x: x @ x, backend="graphtree"), torch.randn(8, 8), []
    expected, _, _ = step(x), step(x), step(x)

    def interrupt(frame, event, argument):  # A signal handler could run at the same places.
        if event == "call" and "graphtree" in frame.f_code.co_filename:
            inner.append(step(x))

    sys.setprofile(interrupt)
    try:
        outer = step(x)
    finally:
        sys.setprofile(None)
    assert all(torch.equal(each, expected) for each in (outer, *inner))
    assert "in the middle of another" in str(graphtree.torch.report())


def test_cpu_scalars_are_parameters(compare, device):
    def program(compiled, device):
        step = compiled(lambda x, scale: x * scale + 1)
        return [step(batch(device), torch.tensor(0.5 + i)) for i in range(7)]

    assert compare(program)[0].replays == 6


def test_arguments_that_come_to_overlap_or_be_misaligned(compare):
    def program(compiled, device):
        step, data = compiled(lambda a, b: (a @ b.T).relu() + a.sum()), torch.randn(200, device=device)
        starts = [
            (0, 0),
            (0, 64),
            (64, 0),
            (0, 16),
            (16, 0),
            (1, 64),
            (1, 64),
            (1, 64),
            (1, 1),
            (0, 0),
            (4, 132),
        ]
        return [step(*[data[each : each + 32].view(4, 8) for each in pair]) for pair in starts]

    compare(program)


def test_a_misaligned_gradient(compare):
    def program(compiled, device):
        step, data = compiled(lambda x: (x @ x.T).sin()), torch.randn(40, device=device)
        x = batch(device, requires_grad=True)
        return [
            torch.autograd.grad(step(x), x, data[at : at + 16].view(4, 4))[0] for at in (0, 0, 1, 1, 1, 5, 0)
        ]

    compare(program)


def test_empty_tensors(compare):
    def function(x, none):
        return none @ x, (none.T @ none + x).sin(), torch.cat([x[8:], x @ x]).cos(), x[8:]

    def program(compiled, device):
        step, none = compiled(function), torch.empty(0, 8, device=device)
        return [each for _ in range(4) for each in step(torch.randn(8, 8, device=device), none)]

    compare(program)


calls = []


@torch.library.custom_op("graphtree_test::count", mutates_args=())
def count(x: torch.Tensor) -> torch.Tensor:
    calls.append(x.clone())
    return x + len(calls)


count.register_fake(torch.empty_like)


def test_only_a_custom_op_is_left_out(compare):
    def function(x):
        y = (x @ x.T).sin()
        z = count(y)  # The report names this line.
        return (z @ y).cos()

    def program(compiled, device):
        calls.clear()
        step = compiled(function)
        return [step(batch(device)) for _ in range(5)] + calls

    (graph,) = compare(program, everything_replays=False)
    assert (graph.parts, graph.outside_ops, graph.replays) == (2, 1, 8)
    (reason,) = graph.reasons
    assert "graphtree_test.count" in reason.text and "custom op" in reason.text
    assert reason.location == f"{__file__}:{function.__code__.co_firstlineno + 2}"


def test_values_read_on_the_host_and_work_on_it(compare):
    def function(x):
        y = (x * 2).sin()
        chosen = torch.nonzero(y > 0).sum() + y.cpu().sum().to(x.device)
        return torch.cond(chosen > 60, torch.cos, torch.exp, (y,)) @ y.T

    def program(compiled, device):
        step = compiled(function, fullgraph=True)
        return [step(batch(device)) for _ in range(8)]

    (graph,) = compare(program, everything_replays=False)
    assert any("nonzero" in each.text for each in graph.reasons), str(graph)


def test_a_decoder_with_a_static_cache(compare):
    def program(compiled, device):
        table, cache = torch.randn(11, 8, device=device), torch.zeros(12, 8, device=device)

        def decode(token, position):
            x = table[token]
            cache.index_copy_(0, position, x)
            scores = (x @ cache.T).masked_fill(torch.arange(12, device=device) > position, -torch.inf)
            return ((scores.softmax(-1) @ cache).sin() @ table.T).argmax(-1), position + 1

        step, found = compiled(decode), []
        state = torch.tensor([3], device=device), torch.tensor([0], device=device)
        for _ in range(10):
            state = step(*state)
            found += state
        return [*found, cache]

    assert compare(program)[0].replays == 9


def test_threads(compare, saved_in):
    def program(compiled, device):
        model, x = small_model(device), batch(device)
        models, found = [copy.deepcopy(model) for _ in range(3)], {}
        steps = [compiled(each) for each in models]
        steps[0](x).sum().backward()

        def work(index):
            for _ in range(12):
                steps[index](x + index).sum().backward()
            found[index] = gradients(models[index])

        threads = [threading.Thread(target=work, args=[index]) for index in range(3)]
        for each in threads:
            each.start()
        for each in threads:
            each.join()
        return [each for index in range(3) for each in found[index]]

    compare(program)


@pytest.mark.only_on("cuda")
def test_a_thread_may_watch_memory_while_another_records(compare):
    """It holds the GIL while it waits for the allocator's lock."""

    def program(compiled, device):
        model = nn.Sequential(*(nn.Conv1d(size, size + 1, 1, bias=False) for size in range(4, 16)))
        step, x, is_done = compiled(model.to(device)), batch(device), threading.Event()
        first, interval = step(x), sys.getswitchinterval()

        def watch():
            while not is_done.is_set():
                _private.count_allocations(0)

        other = threading.Thread(target=watch)
        faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
        sys.setswitchinterval(1e-4)
        other.start()
        try:
            return [first, step(x)]
        finally:
            is_done.set()
            other.join()
            sys.setswitchinterval(interval)
            faulthandler.cancel_dump_traceback_later()

    compare(program, everything_replays=False)


@pytest.mark.only_on("cuda")
def test_other_streams_and_the_users_own_graph(compare):
    def program(compiled, device):
        step, found = compiled(lambda x: (x @ x.T).tanh()), []
        side, x = torch.cuda.Stream(), batch(device)
        for _ in range(5):
            found.append(step(batch(device)))
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                found.append(step(found[-1].repeat(1, 2)))
            torch.cuda.current_stream().wait_stream(side)
            found[-1].record_stream(torch.cuda.current_stream())
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            found.append(step(x))
        x.add_(1)
        graph.replay()
        return found

    assert "being captured" in str(compare(program))


@pytest.mark.only_on("cuda")
def test_a_memory_pool_of_the_users(compare):
    def program(compiled, device):
        step, pool = compiled(lambda x: (x @ x.T).tanh()), torch.cuda.MemPool()
        found = [step(batch(device)) for _ in range(4)]
        other = compiled(lambda x: (x.T @ x).tanh())
        with torch.cuda.use_mem_pool(pool):
            found += [each(batch(device)) for each in (step, other) for _ in range(4)]
        return [each.cpu() for each in found]

    compare(program, everything_replays=False)


@pytest.mark.only_on("cpu")
def test_an_error_in_a_kernel_is_inductors_own():
    step = torch.compile(lambda table, index: table[index] * 2, backend="graphtree")
    table = torch.randn(4)
    for _ in range(4):
        step(table, torch.tensor([1, 2]))
    with pytest.raises(RuntimeError, match="index out of bounds"):
        step(table, torch.tensor([1, 9]))
    assert torch.equal(step(table, torch.tensor([3, 0])), table[[3, 0]] * 2)
    assert graphtree.torch.report()[0].replays == 4


@pytest.mark.only_on("cpu")
def test_inductors_own_memory_planning(compare):
    def program(compiled, device):
        model = nn.Linear(8, 8, device=device)
        step = compiled(
            lambda x: model(model(x).sin()).cos() @ x + torch.rand_like(x), options={"memory_planning": True}
        )
        with torch.no_grad():
            return [step(torch.randn(8, 8, device=device)) for _ in range(4)]

    compare(program)


@pytest.mark.only_on("cpu")
def test_a_sum_of_products_that_inductor_fuses(compare):
    def program(compiled, device):
        options = {"max_autotune": True, "max_autotune_gemm_backends": "ATEN"}
        step = compiled(lambda a, b, c, d: a @ b + c @ d, options=options)
        return [step(*(torch.randn(8, 8) for _ in range(4))) for _ in range(4)]

    (graph,) = compare(program)
    assert graph.lifted_ops + graph.recaptured_ops + graph.direct_ops == 1


@pytest.mark.only_on("cpu")
def test_a_model_of_pytorchs_own_layers_is_reported_at_its_call():
    step = torch.compile(nn.Sequential(nn.Linear(8, 8, bias=False)), backend="graphtree")
    line = sys._getframe().f_lineno + 1
    step(batch("cpu"))
    assert graphtree.torch.report()[0].location == f"{__file__}:{line}"


def test_modes_and_options_reach_inductor():
    seen = []
    options = {"post_grad_custom_post_pass": seen.append, "fx_graph_cache": False}
    torch.compile(torch.sin, backend="graphtree", options=options)(torch.ones(3))
    assert seen
    with pytest.raises(Exception, match="Unexpected optimization option no_such_option"):
        torch.compile(torch.cos, backend="graphtree", options={"no_such_option": 1})(torch.ones(3))
    assert torch.compile(torch.exp, backend="graphtree", mode="reduce-overhead")(torch.zeros(1)) == 1
