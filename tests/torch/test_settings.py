"""ATen chooses its kernels by global settings, so a recording serves only the settings that it was made under."""

import pytest
import torch

from graphtree.torch import _native

cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
ATTRIBUTES = [
    (cudnn, "enabled", not cudnn.enabled),
    (cudnn, "benchmark", True),
    (cudnn, "deterministic", True),
    (cudnn.conv, "fp32_precision", "ieee"),
    (cudnn.rnn, "fp32_precision", "ieee"),
    (matmul, "fp32_precision", "tf32"),
    (matmul, "allow_fp16_reduced_precision_reduction", False),
    (matmul, "allow_bf16_reduced_precision_reduction", False),
    (matmul, "allow_fp16_accumulation", True),
]
FUNCTIONS = [
    (torch.use_deterministic_algorithms, True, False),
    (torch.backends.cuda.preferred_blas_library, "cublaslt", "default"),
    (torch.backends.cuda.preferred_linalg_library, "cusolver", "default"),
]


class Keys(_native.Dispatcher):
    def miss(self, key, stream, arguments):
        return key


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("calls_libraries", [True, False])
def test_each_setting_is_in_the_key_of_a_graph_that_calls_libraries(calls_libraries):
    key_of = Keys(-1, calls_libraries=calls_libraries, hides_results=False)
    keys = [key_of([])]
    for owner, name, value in ATTRIBUTES:
        usual = getattr(owner, name)
        setattr(owner, name, value)
        keys.append(key_of([]))
        setattr(owner, name, usual)
    for choose, value, usual in FUNCTIONS:
        choose(value)
        keys.append(key_of([]))
        choose(usual)
    assert len(set(keys)) == (len(keys) if calls_libraries else 1)
    assert key_of([]) == keys[0]
