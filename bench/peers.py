"""Times other runtimes on graphtree-bench's workloads, from Python, on one thread. Prints JSON.

  chain  256 dependent ops on 16 elements, alternating add(x, w) and mul(x, w)
  mlp    32 layers of linear(64x64) with bias, then relu, at batch 1
  one    a single add on 16 elements

Each result is checked against NumPy. A figure is the nanoseconds a call took in the fastest sample.
"""

import argparse
import gc
import json
import os
import platform
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

# The libraries read these as they load.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[np.float32]
Call = Callable[[], Any]

CHAIN_OPS, CHAIN_WIDTH = 256, 16
MLP_LAYERS, MLP_WIDTH = 32, 64
SETTLING_CALLS = 20


@dataclass(frozen=True)
class Workload:
    ops: int
    inputs: dict[str, Array]
    layers: list[tuple[Array, Array]]
    expected: Array


def elementwise(ops: int) -> Workload:
    random = np.random.default_rng(0)
    x = random.uniform(0.5, 1.0, CHAIN_WIDTH).astype(np.float32)
    w = random.uniform(0.99, 1.0, CHAIN_WIDTH).astype(np.float32)  # No overflow, and no subnormals.
    value = x
    for op in range(ops):
        value = value * w if op % 2 else value + w
    return Workload(ops, {"x": x, "w": w}, [], value)


def mlp() -> Workload:
    random = np.random.default_rng(0)
    x = random.normal(size=(1, MLP_WIDTH)).astype(np.float32)
    value, layers = x, []
    for _ in range(MLP_LAYERS):
        weight = random.normal(0, (2 / MLP_WIDTH) ** 0.5, (MLP_WIDTH, MLP_WIDTH)).astype(np.float32)
        bias = random.normal(0, 0.1, MLP_WIDTH).astype(np.float32)
        value = np.maximum(value @ weight.T + bias, 0)
        layers.append((weight, bias))
    return Workload(2 * MLP_LAYERS, {"x": x}, layers, value)


def in_torch(load: Workload, device: str) -> tuple[Callable[..., Any], list[Any]]:
    """Plain functions, so that no time goes to a module's attribute look-ups."""
    layers = [[torch.tensor(array, device=device) for array in layer] for layer in load.layers]
    inputs = [torch.tensor(array, device=device) for array in load.inputs.values()]
    # Nothing moves in graphtree-bench either, so PyTorch's graphs are told to copy nothing.
    for tensor in [*inputs, *(tensor for layer in layers for tensor in layer)]:
        torch._dynamo.mark_static_address(tensor)

    def run_mlp(x: Any) -> Any:
        for weight, bias in layers:
            x = torch.relu(torch.nn.functional.linear(x, weight, bias))
        return x

    def run_chain(x: Any, w: Any) -> Any:
        for _ in range(load.ops // 2):
            x = torch.mul(torch.add(x, w), w)
        return x

    def run_one(x: Any, w: Any) -> Any:
        return torch.add(x, w)

    return run_mlp if layers else run_chain if load.ops > 1 else run_one, inputs


def eager(load: Workload, device: str) -> Call:
    function, inputs = in_torch(load, device)
    return partial(function, *inputs)


def compiled(load: Workload, device: str, **options: str) -> Call:
    function, inputs = in_torch(load, device)
    torch.compiler.reset()
    return partial(torch.compile(function, fullgraph=True, **options), *inputs)


def static_runtime(load: Workload, device: str) -> Call:
    """It has no public entry point, and its own graph passes cannot be turned off from Python."""
    function, inputs = in_torch(load, device)
    return partial(torch._C._jit_to_static_module(torch.jit._trace.trace(function, inputs).graph), *inputs)


def onnx_model(load: Workload) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    weights: list[Any] = []
    for op in range(load.ops):
        inputs, outputs = [f"t{op - 1}" if op else "x"], [f"t{op}"]
        if not load.layers:
            nodes.append(helper.make_node("Mul" if op % 2 else "Add", [*inputs, "w"], outputs))
        elif op % 2:
            nodes.append(helper.make_node("Relu", inputs, outputs))
        else:
            names = [f"weight{op}", f"bias{op}"]
            weights += map(numpy_helper.from_array, load.layers[op // 2], names)
            nodes.append(helper.make_node("Gemm", inputs + names, outputs, transB=1))
    ends = [*load.inputs.items(), (f"t{load.ops - 1}", load.expected)]
    *given, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name, x in ends)
    graph = helper.make_graph(nodes, "workload", given, [result], weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


def onnx_runtime(load: Workload, device: str) -> tuple[Call, Call]:
    """Its quickest call, with bound buffers, and what reads the result. Fusion is off."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = ort.InferenceSession(onnx_model(load), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in load.inputs.items():
        binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(array, device))
    result = ort.OrtValue.ortvalue_from_numpy(np.zeros_like(load.expected), device)
    binding.bind_ortvalue_output(f"t{load.ops - 1}", result)
    return partial(session.run_with_iobinding, binding), result.numpy


def fastest_ns(call: Call, device: str, samples: int) -> float:
    """Samples are as long as graphtree-bench's: short, so that some escape other processes."""
    sample_ns = 500_000 if device == "cpu" else 4_000_000

    def sample(calls: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(calls):
            call()
        if device != "cpu":
            torch.cuda.synchronize(device)
        return (time.perf_counter_ns() - start) / calls

    sample(SETTLING_CALLS)
    calls = max(1, int(sample_ns / min(sample(10) for _ in range(5))))
    return min(sample(calls) for _ in range(samples))


def measure(
    prepare: Callable[[Workload, str], Call | tuple[Call, Call]], device: str, samples: int
) -> dict[str, float]:
    times = {}
    for name, load in {"chain": elementwise(CHAIN_OPS), "mlp": mlp(), "one": elementwise(1)}.items():
        prepared = prepare(load, device)
        with torch.inference_mode():
            call = prepared[0] if isinstance(prepared, tuple) else prepared
            times[name] = round(fastest_ns(call, device, samples), 1)
            result = prepared[1]() if isinstance(prepared, tuple) else call().cpu().numpy()
        np.testing.assert_allclose(result, load.expected, rtol=1e-3, atol=1e-4)
        gc.collect()
    return times


CPU_PEERS = {"PyTorch, eager": eager, "PyTorch Static Runtime": static_runtime, "ONNX Runtime": onnx_runtime}
# Inductor, which reduce-overhead uses, also fuses ops. The cudagraphs backend keeps a kernel for each.
GPU_PEERS = {
    "PyTorch, eager": eager,
    "torch.compile, cudagraphs": partial(compiled, backend="cudagraphs"),
    "torch.compile, reduce-overhead": partial(compiled, mode="reduce-overhead"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cpu", help="cpu, or a GPU such as cuda:0")
    parser.add_argument("--samples", type=int, default=300, help="of each case")
    chosen = parser.parse_args()

    warnings.filterwarnings("ignore", message=".*torch.jit.* is deprecated")
    torch.set_num_threads(1)
    torch.set_num_interop_threads(1)
    gc.disable()
    peers: dict[str, Any] = CPU_PEERS if chosen.device == "cpu" else GPU_PEERS
    times = {}
    for name, prepare in peers.items():
        try:
            times[name] = measure(prepare, chosen.device, chosen.samples)
        except AttributeError as error:
            if prepare is not static_runtime:
                raise
            print(f"peers.py: leaving out {name}, which this PyTorch lacks: {error}", file=sys.stderr)
    versions = {"Python": platform.python_version(), "PyTorch": torch.__version__}
    if chosen.device == "cpu":
        versions["ONNX Runtime"] = version("onnxruntime")
    print(json.dumps({"versions": versions, "ns": times}, indent=1))


if __name__ == "__main__":
    main()
