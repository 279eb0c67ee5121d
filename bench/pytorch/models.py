"""Runs whole models under graphtree, under PyTorch's own graph trees, and as one graph captured by hand.

    python bench/pytorch/models.py [--rounds N] [WORKLOAD]...
    SIMCUDA_SKIP_KERNELS=1 scripts/simulated python bench/pytorch/models.py [--rounds N] [WORKLOAD]...

It needs torchvision and transformers. Each way has a process of its own. Over the simulated driver it reports
rungs, depths, memory and the time to the first replay, and on a GPU the speed too.
"""

import argparse
import ctypes
import gc
import json
import os
import statistics
import subprocess
import sys
import time
from typing import Any
from unittest import mock

import torch
import workloads
from torch._inductor.output_code import CompiledFxGraph

import graphtree.torch
from graphtree.torch import _graph, _lanes

IS_SIMULATED = "SIMCUDA_SKIP_KERNELS" in os.environ
FIRST_STEPS = 3  # In the third, both backends launch a graph that they have built.
SETTLING_STEPS, TIMED_STEPS = 4 if IS_SIMULATED else 30, 50
WAYS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "trees": ({"mode": "reduce-overhead"}, {}),
    "graphtree": ({"backend": "graphtree"}, {}),
    "line": ({"backend": "graphtree"}, {"GRAPHTREE_PARALLEL": "0"}),
    "early": ({"backend": "graphtree"}, {"GRAPHTREE_EARLY_LAUNCH": "1"}),
    "by hand": ({}, {}),
}
"""Each has the arguments of torch.compile, and environment variables."""
Figures = dict[str, Any]


def seconds_to_first_replay(step: workloads.Step) -> float:
    """The thread's time inside compiled graphs, and in graphtree's reading of them.

    That leaves Inductor's compiling out, but not its tuning of kernels, so the figure needs a second round.
    """
    spent = []

    def timed(owner: type, name: str) -> Any:
        function = getattr(owner, name)

        def run(*args: Any) -> Any:
            gc.disable()  # A collection of all that the compiler has made would otherwise fall to either.
            start = time.thread_time()
            result = function(*args)
            spent.append(time.thread_time() - start)
            gc.enable()
            return result

        return mock.patch.object(owner, name, run)

    with timed(CompiledFxGraph, "__call__"), timed(_graph.Graph, "__init__"):
        for _ in range(FIRST_STEPS):
            step()
    return sum(spent)


def captured_by_hand(step: workloads.Step) -> workloads.Step:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return lambda: graph.replay()


def seconds_for_a_step(step: workloads.Step) -> float:
    rounds = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(TIMED_STEPS):
            step()
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / TIMED_STEPS)
    return statistics.median(rounds)


def recordings() -> Figures:
    report, nodes = graphtree.torch.report(), [node for lane in _lanes.all_lanes() for node in lane.nodes()]
    latest = {node["name"]: node for node in sorted(nodes, key=lambda node: node["replays"])}.values()
    ops = "lifted_ops", "recaptured_ops", "direct_ops", "outside_ops"
    return {
        "ops": [sum(getattr(each, name) for each in report) for name in ops],
        "reasons": [str(reason) for each in report for reason in each.reasons],
        **{name: sum(node[name] for node in latest) for name in ("commands", "order_depth", "true_depth")},
        **{name: max(node[name] for node in latest) for name in ("written_bytes", "serial_bytes")},
    }


def measure(workload: str, way: str) -> Figures:
    work = workloads.ALL[workload](lambda function: torch.compile(function, **WAYS[way][0]))

    def step() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        work()

    with torch.cuda.stream(torch.cuda.Stream() if way == "by hand" else None):
        start = time.perf_counter()
        figures: Figures = {"first": seconds_to_first_replay(step)}
        figures["start"] = time.perf_counter() - start
        for _ in range(SETTLING_STEPS):
            step()
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    figures["held"] = total - free
    if IS_SIMULATED:
        peak = ctypes.CDLL("libcuda.so.1").simcuda_peak_device_bytes
        peak.restype = ctypes.c_uint64
        figures["peak"] = peak(0)
    else:
        figures["step"] = seconds_for_a_step(captured_by_hand(step) if way == "by hand" else step)
    return figures | (recordings() if way == "graphtree" else {})


def measure_apart(workload: str, way: str) -> Figures:
    command, variables = [sys.executable, __file__, "--way", way, workload], os.environ | WAYS[way][1]
    output = subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE, text=True).stdout
    figures: Figures = json.loads(output.splitlines()[-1])
    return figures


def show(workload: str, round_count: int) -> None:
    ways = ("trees", "graphtree") if IS_SIMULATED else WAYS
    rounds = [{way: measure_apart(workload, way) for way in ways} for _ in range(round_count)]
    found = rounds[-1]
    ours, theirs = found["graphtree"], found["trees"]
    shares = ", ".join(f"{count / sum(ours['ops']):.1%}" for count in ours["ops"])
    print(f"{workload}, {'SIMULATED' if IS_SIMULATED else torch.cuda.get_device_name()}")
    print(
        f"  {sum(ours['ops'])} ops; on rungs 1, 2 and 3, and outside: {shares}", *ours["reasons"], sep="\n  "
    )
    print(
        f"  depth: {ours['commands']} as a line, {ours['order_depth']} wide, {ours['true_depth']} by true edges"
    )
    print(f"  bytes: {ours['written_bytes'] / ours['serial_bytes']:.2f}x the serial plan's")
    for name, text in (
        ("first", "to the first replay"),
        ("start", "the same, with all of the compiler's work"),
    ):
        our_time, their_time = (min(each[way][name] for each in rounds) for way in ("graphtree", "trees"))
        print(
            f"  {text}: {our_time:.3f} s, which is {our_time / their_time:.2f}x the trees' {their_time:.3f} s"
        )
    for name, text in ("held", "settled memory"), ("peak", "peak memory"):
        if name in ours:
            print(f"  {text}: {ours[name] / 2**20:.0f} MiB, and {theirs[name] / 2**20:.0f} MiB for the trees")
    for way, each in found.items():
        if "step" in each:
            speed = found["by hand"]["step"] / each["step"]
            print(f"  {way}: {each['step'] * 1e6:.0f} µs a step, {speed:.2f}x the speed of a graph by hand")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(workloads.ALL))
    parser.add_argument("--way", choices=WAYS, help="measure that way alone, here, and print JSON")
    parser.add_argument(
        "--rounds", type=int, default=1, help="how many times to start each way; the quickest start counts"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for workload in arguments.workloads or workloads.ALL:
        if workload not in workloads.ALL:
            parser.error(f"there is no workload '{workload}'")
        if arguments.way:
            print(json.dumps(measure(workload, arguments.way)))
        else:
            show(workload, arguments.rounds)


if __name__ == "__main__":
    main()
