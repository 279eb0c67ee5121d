"""Every private name of PyTorch that the backend uses. Importing this module checks them all."""

import contextlib
import ctypes
import importlib
import inspect
import operator
import os
import pathlib
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

TESTED_VERSIONS = "2.11 and 2.16"
_missing: list[str] = []


def _find(module: str, name: str, *, needs_cuda: bool = False, takes: str | None = None) -> Any:
    if needs_cuda and torch.version.cuda is None:
        return None
    try:
        found = operator.attrgetter(name)(importlib.import_module(module))
    except (AttributeError, ImportError):
        _missing.append(f"{module}.{name}")
        return None
    if takes and takes not in inspect.signature(found).parameters:
        _missing.append(f"{module}.{name}({takes})")
    return found


def _from_c(name: str) -> Any:
    return _find("torch._C", name, needs_cuda=name.startswith("_cuda_"))


TENSOR_TYPES = torch.Tensor, torch.nn.Parameter
OutOfMemoryError = _find("torch", "OutOfMemoryError")
OpOverload = _find("torch._ops", "OpOverload")
OpOverloadPacket = _find("torch._ops", "OpOverloadPacket")
exchange_api = _find("torch", "Tensor.__dlpack_c_exchange_api__")
empty_on_cpu = _from_c("_dynamo.guards._empty_strided_cpu")
empty_on_cuda = _from_c("_dynamo.guards._empty_strided_cuda")
reinterpret = _from_c("_dynamo.guards._reinterpret_tensor")
inference_mode = torch.inference_mode
count_dispatch_modes = _from_c("_len_torch_dispatch_stack")
current_device = _from_c("_cuda_getDevice")
is_capturing = _from_c("_cuda_isCurrentStreamCapturing")
raw_stream = _from_c("_cuda_getCurrentRawStream")
watch_out_of_memory = _from_c("_cuda_attach_out_of_memory_observer")
clear_blas_workspaces = _from_c("_cuda_clearCublasWorkspaces")
empty_cache = _from_c("_cuda_emptyCache")
custom_allocator = _from_c("_cuda_customAllocator")
begin_pool = _from_c("_cuda_beginAllocateCurrentThreadToPool")
end_pool = _from_c("_cuda_endAllocateToPool")
release_pool = _from_c("_cuda_releasePool")
saved_tensor_hooks = _from_c("_autograd._top_saved_tensors_default_hooks")
without_dispatch_modes = _find("torch.utils._python_dispatch", "_disable_current_modes")
MemPool = _find("torch.cuda", "MemPool", needs_cuda=True, takes="no_split")

_dispatch_mode_at = _from_c("_get_dispatch_stack_at")
_dispatch_keys = _from_c("_dispatch_keys")
_KeySet, _Key = _from_c("DispatchKeySet"), _from_c("DispatchKey")
_find("torch._C", "DispatchKeySet.raw_repr")
_find("torch", "Tensor._use_count")
_memory_statistics = _from_c("_cuda_memoryStats")
_precision = _from_c("_get_fp32_precision_getter")
_InductorBackend = _find("torch", "_TorchCompileInductorWrapper")
_compile_fx = _find("torch._inductor.compile_fx", "compile_fx", takes="inner_compile")
_compile_inner = _find("torch._inductor.compile_fx", "compile_fx_inner")
_realign_inputs = _find("torch._inductor.output_code", "maybe_realign_inputs", takes="inputs_to_check")
_CompiledGraph = _find("torch._inductor.output_code", "CompiledFxGraph")
_BoxedBool = _find("torch._inductor.utils", "BoxedBool")
_Autotuner = _find("torch._inductor.runtime.triton_heuristics", "CachingAutotuner")
_triton_cache = _find("torch._inductor.runtime.cache_dir_utils", "triton_cache_dir")
_CacheEntry = _find("torch._functorch._aot_autograd.aot_autograd_result", "GenericAOTAutogradResult")
_find("torch._functorch._aot_autograd.aot_autograd_result", "GenericAOTAutogradResult.wrap_post_compile")
_find("torch._inductor", "config.allow_buffer_reuse")

_aten = ctypes.CDLL(torch._C.__file__)


def _from_cpp(symbol: str) -> int:
    if not hasattr(_aten, symbol):
        _missing.append(symbol)
    return ctypes.cast(getattr(_aten, symbol, 0), ctypes.c_void_p).value or 0


_get_context = _from_cpp("_ZN2at13globalContextEv")
_get_precision = _from_cpp("_ZNK2at7Context16float32PrecisionENS_14Float32BackendENS_9Float32OpE")
_CUDA, _OPS, _PRECISIONS = 1, {"conv": 1, "rnn": 2, "matmul": 3}, {"none": 0, "ieee": 1, "tf32": 2}
_SWITCHES = (
    "userEnabledCuDNN",
    "benchmarkCuDNN",
    "deterministicCuDNN",
    "deterministicAlgorithms",
    "linalgPreferredBackend",
    "allowFP16ReductionCuBLAS",
    "allowBF16ReductionCuBLAS",
    "allowFP16AccumulationCuBLAS",
)
aten_settings = [
    *((_get_precision, _CUDA, op) for op in _OPS.values()),
    *((_from_cpp(f"_ZNK2at7Context{len(name)}{name}Ev"), 0, 0) for name in _SWITCHES),
    (_from_cpp("_ZN2at7Context20blasPreferredBackendEv"), 0, 0),
]
"""The functions of `aten_context` that give the state by which ATen chooses its kernels, with their arguments."""

if not _missing:
    aten_context = ctypes.CFUNCTYPE(ctypes.c_void_p)(_get_context)()
    _read = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_int)(_get_precision)
    if any(_read(aten_context, _CUDA, _OPS[op]) != _PRECISIONS.get(_precision("cuda", op)) for op in _OPS):
        _missing.append("the known numbers of at::Float32Op")

if _missing:
    raise ImportError(
        f"graphtree's backend does not know torch {torch.__version__}, which lacks {', '.join(_missing)}. "
        f"It is tested with torch {TESTED_VERSIONS}: use one of those, or backend='inductor'."
    )


def _noting_results(function: Callable[..., Any], results: list[Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        results.append(function(*args, **kwargs))
        return results[-1]

    return call


def compile_with_inductor(
    graph: Any, inputs: Any, mode: str | None, options: dict[str, Any], adopt: Callable[["Compiled"], object]
) -> Any:
    """Compiles as Inductor's own backend would, and shows `adopt` each graph that comes of it."""

    def compile_inner(module: Any, *args: Any, **kwargs: Any) -> Any:
        descriptions = module.graph.output_node().meta.get("desc") or ()
        compiled = _compile_inner(module, *args, **kwargs)
        if isinstance(compiled, _CompiledGraph):
            kinds = [type(each).__name__ for each in descriptions]
            adopt(Compiled(compiled, [kind.startswith("SavedForBackwards") for kind in kinds]))
        return compiled

    def open_entry(entry: Any, *args: Any, **kwargs: Any) -> Any:
        """A hit in AOTAutograd's cache never reaches compile_inner. It loads the forward and the backward at once."""
        loaded: list[Any] = []
        with contextlib.ExitStack() as stack:
            for part in filter(None, (entry.compiled_fw, entry.compiled_bw)):
                stack.enter_context(mock.patch.object(part, "load", _noting_results(part.load, loaded)))
            result = open_plainly(entry, *args, **kwargs)
        for each in loaded:
            if isinstance(each, _CompiledGraph):
                count = len(each.output_strides or ())
                saved = (entry.num_fw_outs_saved_for_bw or 0) if each is loaded[0] else 0
                adopt(Compiled(each, [index >= count - saved for index in range(count)]))
        return result

    # The planner shares memory better than the wrapper can, and the wrapper's reuse would order every branch.
    patches = {"allow_buffer_reuse": False} | _InductorBackend(mode, options, None).config
    patches["triton.cudagraphs"] = False
    open_plainly = _CacheEntry.wrap_post_compile
    with mock.patch.object(
        _CacheEntry, "wrap_post_compile", open_entry
    ):  # Dynamo compiles one graph at a time.
        return _compile_fx(graph, inputs, inner_compile=compile_inner, config_patches=patches)


class Compiled:
    """One graph that Inductor has compiled."""

    def __init__(self, compiled: Any, is_saved: list[bool]) -> None:
        self._compiled = compiled
        self.is_saved = is_saved
        """For each output, whether only the backward pass will see it. It is empty if that is not known."""
        is_backward, is_inference = map(compiled.fx_kwargs.get, ("is_backward", "is_inference"))
        self.kind = "backward" if is_backward else "inference" if is_inference else "forward"
        self.source: str = getattr(compiled, "source_code", "")
        self.device_types = set(compiled.device_types)
        self.device_indices = set(compiled.device_idxs)
        self.call = compiled.current_callable
        if inspect.isfunction(self.call) and self.call.__name__ != "call":  # It aligns the inputs first.
            self.call = inspect.getclosurevars(self.call).nonlocals.get("model", self.call)

    def replace_call(self, call: Callable[[list[Any]], Any]) -> None:
        compiled = self._compiled
        compiled.current_callable = call
        _realign_inputs(_BoxedBool(False), compiled, compiled.inputs_to_check, compiled.mutated_input_idxs)


def make_sample() -> Any:
    return empty_on_cpu((1,), (1,), torch.float32)


def find_cuda_maker() -> tuple[int, int, int, int] | None:
    """The members of new_tensor.h's `tensor_maker`. They only save time, so a release may lack them."""
    symbols = (
        "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE",
        "_Z16THPVariable_WrapON2at10TensorBaseE",
        "_ZN2at4cuda22getCUDADeviceAllocatorEv",
    )
    if not all(hasattr(_aten, each) for each in symbols):
        return None
    make, wrap, get_allocator = map(_from_cpp, symbols)
    return make, wrap, ctypes.CFUNCTYPE(ctypes.c_void_p)(get_allocator)(), _KeySet(_Key.CUDA).raw_repr()


def describe_new(tensor: Any) -> tuple[Any, ...]:
    """All that could tell two new tensors apart, except their memory."""
    layout = tensor.dtype, tensor.shape, tensor.stride(), tensor.untyped_storage().nbytes()
    return type(tensor), tensor.device, *layout, _dispatch_keys(tensor).raw_repr(), tensor._use_count()


def handle_of(value: Any) -> int:
    """The address of the C++ part of a tensor or a storage, or 0 if that is not known."""
    return getattr(value, "_cdata", 0)


def is_watched() -> bool:
    """Whether a dispatch mode wants to see each op. PyTorch's own check of a first call's custom ops does not."""
    modes = [type(_dispatch_mode_at(index)).__name__ for index in range(count_dispatch_modes())]
    return any(each != "_AnalyzeCustomOpInputOutputMode" for each in modes)


def has_saved_tensor_hooks() -> bool:
    return saved_tensor_hooks(True) is not None


def count_allocations(device: int) -> int:
    return int(_memory_statistics(device)["allocation"]["all"]["allocated"])


def schemas_of(function: Any) -> list[Any]:
    """Each form that an op may take. It is empty for what is no op."""
    return [each._schema for each in overloads_of(function)]


def overloads_of(function: Any) -> list[Any]:
    if isinstance(function, OpOverloadPacket):
        return [getattr(function, name) for name in function.overloads()]
    return [function] if isinstance(function, OpOverload) else []


def is_triton_kernel(kernel: Any) -> bool:
    return type(kernel) is _Autotuner


def triton_arguments(kernel: Any) -> list[tuple[str, str]]:
    """The name and type of each leading argument of `run`. It is empty for a kernel that a user wrote."""
    if kernel.custom_kernel:
        return []
    mutated = kernel.mutated_arg_names
    signature = kernel.triton_meta["signature"].items()
    return [
        (f"in_out_{name}" if name in mutated and "out_" not in name else name, kind)
        for name, kind in signature
    ]


def triton_code(kernel: Any, device: int) -> bytes | None:
    """The PTX of exactly what the kernel launches, now that it has run. It is None if that is not known."""
    folder = getattr(kernel.launchers[0], "cache_hash", None) if len(kernel.launchers) == 1 else None
    path = os.path.join(_triton_cache(device), folder or "")
    names = [each for each in os.listdir(path) if each.endswith(".ptx")] if os.path.isdir(path) else []
    return pathlib.Path(path, names[0]).read_bytes() if folder and len(names) == 1 else None


def cpp_kernel_address(kernel: Any) -> int | None:
    """The C function behind the Python binding of one of Inductor's C++ kernels."""
    path = getattr(getattr(kernel, "__self__", None), "__file__", None)
    function = getattr(ctypes.CDLL(path), "kernel", None) if path else None
    return function and ctypes.cast(function, ctypes.c_void_p).value
